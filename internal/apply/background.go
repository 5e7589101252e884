package apply

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/status"
)

// turnLength is the longest that background work keeps the lock from a hook, beyond one write.
const turnLength = time.Millisecond

// Run finishes writes, repairs drift and keeps systemd informed, until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer func() {
		workers.Wait()
		w.lock.Lock()
		defer w.lock.Unlock()
		w.watcher.close()
	}()
	workers.Go(func() { w.watcher.run(ctx, w.wake) })
	workers.Go(func() { w.runSystemd(ctx) })
	timer := time.NewTimer(time.Hour)
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		case <-timer.C:
		}
		timer.Reset(w.takeTurn())
	}
}

// takeTurn does a little work, and says when more is due.
func (w *Writer) takeTurn() (next time.Duration) {
	w.lock.Lock()
	defer w.lock.Unlock()
	written, all := w.watcher.take()
	if all {
		written = slices.Collect(maps.Values(w.entries))
	}
	for _, e := range written {
		switch _, waits := w.later[e]; {
		case e.contested():
			if !waits {
				w.retry(e, slowestRepair)
			}
		case time.Now().Before(e.echoUntil):
			e.retryAt, w.later[e] = e.echoUntil, struct{}{}
		default:
			w.check(e)
		}
	}
	next = time.Hour
	for e := range w.later {
		if due := time.Until(e.retryAt); due > 0 {
			next = min(next, due)
		} else {
			w.check(e)
		}
	}
	deadline := time.Now().Add(turnLength)
	if w.Flush(deadline, false); len(w.queue) > 0 {
		return 0
	}
	for ; len(w.checks) > 0; w.checks = w.checks[1:] {
		if time.Now().After(deadline) {
			return 0
		}
		if e := w.checks[0]; !e.dropped {
			e.checking = false
			w.settle(e)
		}
	}
	w.checks = nil
	w.growPartitions()
	return next
}

// check has the background compare an entry's files with its target. Hooks do
// not wait for that, as they do for the queue.
func (w *Writer) check(e *entry) {
	if !e.checking {
		e.checking, w.checks = true, append(w.checks, e)
	}
}

// Sweep checks every cgroup, beneath inotify. It returns the sandboxes whose pause cgroup has gone.
func (w *Writer) Sweep() (ended []string) {
	for _, e := range w.entries {
		if e.Kind == node.KindPause && !e.settled && e.failure == nil && !e.queued {
			if _, err := os.Stat(w.fs.CpusetDir(e.Cgroup.Dir)); err != nil {
				ended = append(ended, e.ID)
			}
		}
		w.check(e)
	}
	signal(w.wake)
	return ended
}

// Describe adds what is known of the host to a report.
func (w *Writer) Describe(report *status.Report) {
	report.Repairs = w.repairs
	for _, e := range w.entries {
		if e.contested() {
			report.Repairs.Contested++
			report.Warnings = append(report.Warnings, fmt.Sprintf("another writer keeps changing the cgroup %s; run `corral doctor` to find it", e.Cgroup.Dir))
		}
		if e.failure != nil {
			report.Repairs.Failing++
			report.Warnings = append(report.Warnings, e.failure.Error())
		}
	}
	if w.systemd.failure != nil {
		report.Warnings = append(report.Warnings, "systemd is not told of changes, so a daemon-reload undoes them until corral repairs it: "+w.systemd.failure.Error())
	}
	slices.Sort(report.Warnings)
	for i := range report.Containers {
		c := &report.Containers[i]
		e := w.container(c.ID)
		if e != nil && w.DryRun {
			c.Current = w.current(e)
		}
		if e == nil || !e.Started || w.DryRun {
			continue
		}
		if e.unisolated != nil {
			c.Warnings = append(c.Warnings, "host processes can run on its CPUs, since its partition failed: "+e.unisolated.Error())
		}
		// A sandboxed runtime may make a cgroup, and run the container elsewhere.
		c.Verified = e.settled && (e.Own.Empty() || !w.fs.Empty(e.levels[len(e.levels)-1]))
		if !c.Verified && (e.levels == nil || e.settled) {
			c.Warnings = append(c.Warnings, "unverified: corral sees no cgroup that it runs in, as with Kata or gVisor, so only the runtime can place it")
		}
		c.Verified = c.Verified && !e.Trimmed
	}
}

// current returns the CPUs that a container really has, as far as can be known.
func (w *Writer) current(e *entry) bitset.Set {
	if !w.find(e) {
		return e.told.CPUs
	}
	dir := e.levels[len(e.levels)-1]
	cpus, _ := w.fs.List(dir, cgroup.CPUs)
	if cpus.Empty() {
		cpus, _ = w.fs.List(dir, cgroup.CPUs+".effective")
	}
	return cpus
}
