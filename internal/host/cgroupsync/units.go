package cgroupsync

import (
	"context"
	"path/filepath"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/wake"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/systemd"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

const (
	systemdTimeout = 10 * time.Second
	// systemd sends a private connection all its signals, so an idle one is closed.
	systemdIdle  = 2 * time.Second
	systemdRetry = time.Second
)

// copyState is how systemd's copy of a pod's values stands to its files.
type copyState uint8

const (
	// unknown copies are asked for before they are set, since asking has no side effect.
	unknown copyState = iota
	stale
	sent
	current
)

// unitCopy is what systemd has for a cgroup, and writes back on a reload.
// corral sets that of a pod's slice, and only ever reads that of a scope.
type unitCopy struct {
	state copyState
	// These have been given back in the files, and systemd has yet to hear of it.
	quotaReturned bool
	restoredCPUs  *bitset.Set

	knowsRestoredCPUs bool

	scopeCPUs *bitset.Set // nil until known
	askFailed error
}

func (u *unitCopy) owed() bool { return u.quotaReturned || u.restoredCPUs != nil }

func (u *unitCopy) forgetScopeCPUs() {
	u.scopeCPUs = nil
	u.askFailed = nil
}

// unitQueue is the work of the one goroutine that talks to systemd.
type unitQueue struct {
	queue   []*entry
	waiting entrySet
	wake    chan struct{}

	sending *entry
	sent    bitset.Set    // the CPUs in the call that is in flight
	done    chan struct{} // closed when that call has ended, and its cgroup is right again
	failure error
}

func newUnitQueue() unitQueue {
	return unitQueue{waiting: entrySet{}, wake: make(chan struct{}, 1)}
}

func (q *unitQueue) add(e *entry) {
	if _, waits := q.waiting[e]; !waits {
		q.queue = append(q.queue, e)
		q.waiting[e] = struct{}{}
		wake.Signal(q.wake)
	}
}

// properties returns what a pod's slice should have.
func (w *Writer) properties(e *entry) (p systemd.Properties) {
	switch {
	case e.undo.limit != nil:
		p.SetCPUs = true
		p.CPUs = e.podCPUs()
	case e.unit.restoredCPUs != nil:
		p.SetCPUs = true
		p.CPUs = *e.unit.restoredCPUs
	}
	limits := lastingOf(e.want.Knobs)
	p.MemoryMax = uint64(limits.memoryMax)
	switch {
	case e.want.Unthrottled:
		p.QuotaPerSecond = systemd.NoQuota
	case limits.quota > 0:
		p.QuotaPerSecond = perSecond(limits.quota, w.fs.Period(e.want.Cgroup.Dir))
	case e.unit.quotaReturned:
		p.QuotaPerSecond = uint64(e.undo.quota * 1e6 / w.fs.Period(e.want.Cgroup.Dir))
	}
	return p
}

func (w *Writer) tellsSystemdOf(e *entry) bool {
	return e.want.Kind == target.KindPod && e.want.Cgroup.Unit != "" && !systemd.Denied(w.units.failure)
}

// tellSystemd queues a pod whose files are right, if its slice may differ.
func (w *Writer) tellSystemd(e *entry) {
	u := &e.unit
	if !w.tellsSystemdOf(e) {
		u.quotaReturned = false
		u.restoredCPUs = nil
		return
	}
	if u.owed() && u.state != sent {
		u.state = stale
	}
	if (u.state == unknown || u.state == stale) && !w.properties(e).Empty() {
		w.units.add(e)
	}
}

// InFlight returns a channel to wait on, without the lock, if systemd may be about to write
// an outdated cpuset that lets another pod onto a container's grant, or keeps the container off it.
func (w *Writer) InFlight(id string) <-chan struct{} {
	e := w.container(id)
	q := &w.units
	if e == nil || q.sending == nil || q.sent.Empty() {
		return nil
	}
	ownPod := q.sending == w.pod(e.parent)
	if ownPod && !q.sent.Equal(q.sending.podCPUs()) || !ownPod && q.sent.Intersects(e.want.Own.Or(e.want.IdleSiblings)) {
		return q.done
	}
	return nil
}

// A call is one piece of work for systemd. It holds all that is needed without the lock.
type call struct {
	entry      *entry
	fs         cgroup.FS
	cgroup     workload.Cgroup
	properties systemd.Properties // empty to ask for a scope's CPUs
	askFirst   bool
}

func (w *Writer) runSystemd(ctx context.Context) {
	client := systemd.NewClient(filepath.Join(w.hostRoot, systemd.Socket))
	defer client.Close()
	for ctx.Err() == nil {
		var next *call
		w.guard(func() { next = w.nextCall() })
		if next == nil {
			w.awaitCall(ctx, client)
			continue
		}
		scopeCPUs, err := next.make(ctx, client)
		w.guard(func() { w.endCall(next, scopeCPUs, err) })
		if err != nil {
			select {
			case <-time.After(systemdRetry):
			case <-ctx.Done():
			}
		}
	}
}

func (w *Writer) awaitCall(ctx context.Context, client *systemd.Client) {
	idle := time.After(systemdIdle)
	for {
		select {
		case <-idle:
			client.Close()
		case <-w.units.wake:
			return
		case <-ctx.Done():
			return
		}
	}
}

// nextCall takes the values that are current now, not those of when it was queued.
func (w *Writer) nextCall() *call {
	q := &w.units
	for len(q.queue) > 0 {
		e := q.queue[0]
		q.queue = q.queue[1:]
		delete(q.waiting, e)
		if e.dropped || w.mode == observing {
			continue
		}
		// Naming a slice that has gone would make systemd create it again.
		e.files.levels = nil
		if !w.find(e) || systemd.Denied(q.failure) {
			w.settle(e)
			continue
		}
		next := &call{entry: e, fs: w.fs, cgroup: e.want.Cgroup}
		if e.want.Kind == target.KindPod {
			next.properties = w.properties(e)
			next.askFirst = e.unit.state == unknown
			if next.properties.Empty() {
				continue
			}
			e.unit.state = sent
		}
		q.sending = e
		q.sent = next.properties.CPUs
		q.done = make(chan struct{})
		return next
	}
	return nil
}

func (c *call) make(ctx context.Context, client *systemd.Client) (scopeCPUs bitset.Set, err error) {
	ctx, cancel := context.WithTimeout(ctx, systemdTimeout)
	defer cancel()
	if c.properties.Empty() {
		return client.AllowedCPUs(ctx, c.cgroup.Unit)
	}
	if c.askFirst && client.Has(ctx, c.cgroup.Unit, c.properties) {
		return scopeCPUs, nil
	}
	defer c.guardSlice()()
	return scopeCPUs, client.Set(ctx, c.cgroup.Unit, c.properties)
}

// guardSlice returns a function that puts back what systemd resets as it applies
// a slice. The kubelet gives systemd all of a pod's other values as they are.
func (c *call) guardSlice() (restore func()) {
	dir := c.cgroup.Dir
	quota, _ := c.fs.Quota(dir)                        // a file that cannot be read has nothing to put back
	oomGroup, _ := c.fs.Knob(dir, target.KnobOOMGroup) // likewise
	return func() {
		now, _ := c.fs.Quota(dir)
		if now != quota && roundedUp(quota, now, c.fs.Period(dir)) {
			_ = c.fs.SetQuota(dir, quota) // fails if the pod has gone
		}
		if oomGroup != 0 {
			_, _ = c.fs.SetKnob(dir, target.KnobOOMGroup, oomGroup) // likewise
		}
	}
}

func (w *Writer) endCall(c *call, scopeCPUs bitset.Set, err error) {
	q := &w.units
	if err != nil && q.failure == nil {
		logrus.WithError(err).Warn("a call to systemd failed")
	}
	q.failure = err
	q.sending = nil
	defer close(q.done)

	e := c.entry
	u := &e.unit
	switch {
	case e.dropped || w.mode == observing:
		return
	case c.properties.Empty() && err == nil:
		u.scopeCPUs = &scopeCPUs
	case c.properties.Empty():
		u.askFailed = err
	case err != nil:
		u.state = stale
	case u.state == sent && w.properties(e).Equal(c.properties):
		*u = unitCopy{state: current, knowsRestoredCPUs: u.restoredCPUs != nil}
	default:
		u.state = stale
	}
	// systemd has written the files too, with values that may be outdated by now.
	e.files.agreement = unread
	w.shrinkPartitions()
	w.settle(e)
	w.flush(time.Now().Add(turnLength))
}
