package control

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/host/tuning"
	"github.com/corral-nri/corral/internal/report"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/target"
)

// tuneWithin bounds a start's wait for its tuning. The rest of placeWithin is for reading the result.
const tuneWithin = 1200 * time.Millisecond

// checkTunable refuses a new container that requires a tuning which is known not to work.
func (c *Controller) checkTunable(asked *config.Tuning) error {
	if !asked.Required || !c.tunes() {
		return nil
	}
	var lacks []status.Lack
	for key := range asked.Changes().All() {
		cause := tuning.Obstacle(c.options.HostRoot, c.node.Layout().Machine(), key, asked)
		if key == config.KeyScheduler {
			cause = cmp.Or(cause, dropsScheduler(c.runtime))
		}
		if cause != nil {
			lacks = append(lacks, status.Lack{Key: key.String(), Cause: cause.Error()})
		}
	}
	if lacks == nil {
		return nil
	}
	return report.RefusalFor(lacks)
}

// beginTuning has a new container's CPUs tuned while the runtime builds it.
// That pass also stores the affinities of the kernel's threads, which its partition will rewrite.
func (c *Controller) beginTuning(t *target.Target) {
	if t.Tuning.Changes()&(hostKeys|partitionKeys) != 0 {
		c.tuning.hurry()
	}
}

// dropUnusableClass leaves out an RDT class that is known not to work, since the runtime would fail the start.
func (c *Controller) dropUnusableClass(t *target.Target) {
	if t.Tuning.RDTClass == "" || !c.tunes() {
		return
	}
	why := tuning.Obstacle(c.options.HostRoot, c.node.Layout().Machine(), config.KeyRDTClass, &t.Tuning)
	if why != nil {
		t.Tuning.RDTClass = ""
		c.tuning.classless[t.ID] = fmt.Errorf("at its creation, %w", why)
	}
}

// A tunedStart is a start that has tuning to wait for.
type tunedStart struct {
	id     string
	asked  config.Tuning
	passed <-chan struct{} // nil if it needs no pass
}

// startTuning returns nil for a container that has nothing to wait for. Its pass mostly
// finds the work done, and catches what has changed since the creation.
func (c *Controller) startTuning(t target.Target, pid int) *tunedStart {
	if t.Own.Empty() || !c.tunes() {
		return nil
	}
	c.tuning.pids[t.ID] = pid // a reload may give it a scheduler to check
	keys := t.Tuning.Changes()
	if keys == 0 {
		return nil
	}
	start := &tunedStart{id: t.ID, asked: t.Tuning}
	if keys&^partitionKeys != 0 {
		start.passed = c.tuning.hurry()
	}
	return start
}

// awaitTuning waits without the lock. Its error fails a start that lacks a tuning which it requires.
func (c *Controller) awaitTuning(start *tunedStart, began time.Time) error {
	by := began.Add(tuneWithin)
	if start.passed != nil {
		await(start.passed, time.Until(by))
	}
	for {
		var retried <-chan struct{}
		err := c.place(began.Add(placeWithin), func() error {
			p := c.progressOf(start.id, &start.asked)
			if p.retried != nil && time.Now().Before(by) {
				retried = p.retried
				return nil
			}
			return c.refuseUntuned(start.id, p)
		})
		switch {
		case retried != nil:
			await(retried, time.Until(by))
		case err != nil && start.asked.Required:
			return fmt.Errorf("corral cannot tune the container: %w", err)
		default:
			return nil
		}
	}
}

// refuseUntuned records the refusal of a start, if there is to be one. The runtime's stop then ends the grant.
func (c *Controller) refuseUntuned(id string, p *progress) error {
	lacks := slices.Concat(p.Lacks, p.pending)
	spec, podID := c.node.Container(id)
	if !p.Required || len(lacks) == 0 || spec == nil || c.released {
		return nil
	}
	c.Revision.Advance()
	return c.node.RefuseCreation(podID, *spec, report.RefusalFor(lacks), time.Now())
}
