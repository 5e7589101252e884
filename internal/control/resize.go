package control

import (
	"cmp"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/apply"
	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/node"
)

// confirmWithin is how long an update may take before corral asks the cgroup whether it happened.
const confirmWithin = 30 * time.Second

type resize struct {
	from node.Resources
	at   time.Time
}

// Change is an update's resources. A zero field leaves that resource as it is.
type Change struct {
	Shares      uint64
	Quota       int64
	MemoryLimit int64
}

// Answer is the reply to an update.
type Answer struct {
	Own apply.Update // empty for a container that has stopped
	// Current means that the runtime's stored copy has Own's values already.
	Current bool
	Others  []apply.Update
}

// Update resizes a container, or refuses and changes nothing.
func (c *Controller) Update(p node.Pod, id string, describe func() Seen, change Change) (Answer, error) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.discover(p, id, describe)
	c.node.Allow(p.ID, c.writer.FS().Allowed(p.Cgroup.Dir))
	from, _ := c.node.Resources(id)
	to := node.Resources{MilliCPU: from.MilliCPU, Quota: cmp.Or(change.Quota, from.Quota), MemoryLimit: max(0, cmp.Or(change.MemoryLimit, from.MemoryLimit))}
	if change.Shares != 0 {
		to.MilliCPU = cgroup.MilliCPU(change.Shares)
	}
	err := c.node.Resize(id, to, now)
	c.takeChanges()
	c.writer.Flush(now.Add(replyWithin), err == nil)
	if err != nil {
		c.Revision.Advance()
		return Answer{}, err
	}
	if _, pending := c.resizes[id]; !pending && to.MilliCPU != from.MilliCPU {
		c.resizes[id] = resize{from, now}
	}
	var answer Answer
	answer.Own, answer.Current = c.writer.Updating(id)
	answer.Others = c.writer.Owed()
	return answer, nil
}

// Updated confirms an update, and corrects what has changed since its answer.
func (c *Controller) Updated(id string) {
	c.event(func() {
		delete(c.resizes, id)
		c.writer.Written(id)
	})
}

// undoFailedResizes finds the updates that failed after corral's answer, of
// which no event tells, by the CPU shares that the cgroup still has.
func (c *Controller) undoFailedResizes(now time.Time) {
	for id, r := range c.resizes {
		if now.Sub(r.at) < confirmWithin {
			continue
		}
		delete(c.resizes, id)
		t, known := c.node.Target(id)
		asked, _ := c.node.Resources(id)
		if !known || t.Cgroup.Dir == "" {
			continue
		}
		cgroups := c.writer.FS()
		levels := cgroups.Levels(t.Cgroup, t.Subgroup)
		shares := cgroups.Shares(levels[len(levels)-1], cgroup.SharesOf(asked.MilliCPU), int(r.from.MilliCPU/1000), &c.formulas)
		if cgroup.MilliCPU(shares) == asked.MilliCPU {
			continue
		}
		if err := c.node.Resize(id, r.from, now); err != nil {
			logrus.WithError(err).Warn("a resize failed in the runtime, and its old size is no longer free")
		}
	}
}
