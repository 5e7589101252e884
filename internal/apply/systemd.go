package apply

import (
	"context"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/systemd"
)

const (
	systemdTimeout = 10 * time.Second
	// systemd sends a private connection all its signals, so an idle one is closed.
	systemdIdle = 2 * time.Second
)

// systemd keeps a copy of each unit's cpuset and quota, and writes it back on a
// daemon-reload. One worker keeps that copy right.
type systemdQueue struct {
	queue   []*entry
	waiting map[*entry]struct{}
	wake    chan struct{}

	sending *entry
	sent    bitset.Set    // the CPUs in the call that is in flight
	done    chan struct{} // closed when that call has ended, and its cgroup is right again
	failure error
}

func (q *systemdQueue) has(e *entry) bool {
	_, waits := q.waiting[e]
	return waits || q.sending == e
}

func (w *Writer) tellSystemd(e *entry) {
	q := &w.systemd
	// On cgroup v1 systemd leaves cpusets alone.
	concerned := e.Unthrottled || e.quotaReturned || w.fs.V2 && !e.CPUs.Empty()
	if _, waits := q.waiting[e]; waits || e.unitKnows || e.Cgroup.Unit == "" || !e.Started || !concerned {
		return
	}
	if q.waiting == nil {
		q.waiting = map[*entry]struct{}{}
	}
	q.queue, q.waiting[e] = append(q.queue, e), struct{}{}
	signal(q.wake)
}

// InFlight returns a channel to wait on, without the lock, if systemd may be
// about to write an outdated cpuset that overlaps a container's grant.
func (w *Writer) InFlight(id string) <-chan struct{} {
	if e, q := w.container(id), &w.systemd; e != nil && q.sending != nil && q.sending != e && q.sent.Intersects(e.Own.Or(e.Idle)) {
		return q.done
	}
	return nil
}

func (w *Writer) runSystemd(ctx context.Context) {
	client := systemd.NewClient(filepath.Join(w.HostRoot, systemd.Socket))
	defer client.Close()
	for ctx.Err() == nil {
		e, unit, properties := w.nextCall()
		if e == nil {
			select {
			case <-w.systemd.wake:
				continue
			case <-time.After(systemdIdle):
			case <-ctx.Done():
			}
			client.Close()
			select {
			case <-w.systemd.wake:
			case <-ctx.Done():
			}
			continue
		}
		call, cancel := context.WithTimeout(ctx, systemdTimeout)
		err := client.SetProperties(call, unit, properties)
		cancel()
		if w.endCall(e, err); err != nil {
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
	}
}

// nextCall takes the values that are current now, not those of when it was queued.
func (w *Writer) nextCall() (*entry, string, systemd.Properties) {
	w.lock.Lock()
	defer w.lock.Unlock()
	q := &w.systemd
	for len(q.queue) > 0 {
		e := q.queue[0]
		q.queue = slices.Delete(q.queue, 0, 1)
		delete(q.waiting, e)
		// Naming a slice that has gone would make systemd create it again.
		if e.levels = nil; e.dropped || !w.find(e) {
			if !e.dropped {
				w.settle(e)
			}
			continue
		}
		p := systemd.Properties{MayMatch: !e.rewritten}
		if w.fs.V2 {
			p.CPUs, p.Mems = e.CPUs, e.Mems
		}
		if e.Unthrottled {
			p.QuotaPerSecond = math.MaxUint64
		} else if e.quotaReturned {
			p.QuotaPerSecond = uint64(e.ownQuota * 1e6 / w.fs.Period(e.Cgroup.Dir))
		}
		e.unitKnows, e.rewritten = true, false // until the target changes again
		q.sending, q.sent, q.done = e, p.CPUs, make(chan struct{})
		return e, e.Cgroup.Unit, p
	}
	return nil, "", systemd.Properties{}
}

func (w *Writer) endCall(e *entry, err error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	q := &w.systemd
	if err != nil && q.failure == nil {
		logrus.WithError(err).Warn("cannot tell systemd of a change; trying again")
	}
	q.failure, q.sending = err, nil
	defer close(q.done)
	if e.dropped {
		return
	}
	// systemd has written the files too, with values that may be outdated by now.
	e.unitKnows = e.unitKnows && err == nil
	e.quotaReturned, e.settled = e.quotaReturned && !e.unitKnows, false
	w.settle(e)
}
