package control

import (
	"context"
	"errors"
	"time"

	"github.com/corral-nri/corral/internal/placed"
)

// BeginRelease makes every container's target all CPUs, its own quota and no real-time
// policy. The next synchronization carries that to the runtime's copies too.
func (c *Controller) BeginRelease() {
	c.change(func() {
		c.released = true
		c.locality.tracker.Suspend()
		c.node.Invalidate(func(*placed.Pod) bool { return true })
		c.writer.Release()
	})
}

// FinishRelease waits for the writes, and undoes the host's tuning.
func (c *Controller) FinishRelease(ctx context.Context) error {
	deadline := time.Now().Add(replyWithin)
	c.locked(func() {
		c.knowsNode = true // even without a runtime, what is stored can be undone
		c.writer.UndoLeftovers()
		c.writer.Apply(c.takeChanges(), deadline)
	})
	var unfinished error
	for !c.idle() && unfinished == nil {
		select {
		case <-ctx.Done():
			unfinished = errors.New("systemd has not taken every change; a daemon-reload may pin some containers again")
		case <-time.After(20 * time.Millisecond):
		}
	}
	c.Round() // which ends the engine's work
	c.engine.mu.Lock()
	problems := append(c.tune(), unfinished, c.engine.groups.Apply(nil, nil))
	c.engine.mu.Unlock()
	if report := c.Report(); report.Repairs.Failing > 0 {
		problems = append(problems, errors.New("some cgroups could not be written: "+report.Warnings[0]))
	}
	c.change(c.writer.Retire)
	return errors.Join(problems...)
}

func (c *Controller) idle() (idle bool) {
	c.locked(func() { idle = c.writer.Idle() })
	return idle
}
