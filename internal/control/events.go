package control

import (
	"fmt"
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/starter"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// systemdWait bounds an exclusive start's wait for a call to systemd.
const systemdWait = 500 * time.Millisecond

// RunPod confines a new sandbox.
func (c *Controller) RunPod(p *workload.LivePod) { c.changeNow(func() { c.runPod(p) }) }

// StopPod frees a sandbox's grants.
func (c *Controller) StopPod(id string) { c.changeNow(func() { c.node.StopPod(id) }) }

// Remove forgets a container.
func (c *Controller) Remove(podID, id string) { c.changeNow(func() { c.node.Remove(podID, id) }) }

// Creation is the reply to a creation.
type Creation struct {
	target.Target
	Spec      target.Settings // the part of the target that goes in the container's spec
	Variables []request.Variable
	Processes []starter.Process // that replace its command, if any
	Others    []target.Update   // that only the runtime can make
}

// Create places a new container. Its neighbours move, and its CPUs are tuned, while the runtime builds it.
func (c *Controller) Create(p *workload.LivePod, spec workload.LiveContainer) (created Creation, err error) {
	now := time.Now()
	deadline := now.Add(placeWithin)
	err = c.place(deadline, func() error {
		if c.released {
			created.LeftAlone = true
			return nil
		}
		c.runPod(p)
		c.expectHugepages(p.ID, &spec)
		asked := c.inspectContainer(p.ID, &spec)
		launch, err := c.createOrRefuse(p, spec, &asked, now)
		if err != nil {
			c.noteRefusal(deadline)
			return err
		}
		c.startSpan(p.ID)
		changes := c.takeChanges()
		created = Creation{Target: changes.Container(spec.ID), Variables: launch.Variables, Processes: launch.Processes}
		created.Spec, created.Others = c.writer.Create(changes, spec.ID)
		c.beginTuning(&created.Target)
		c.dropUnusableClass(&created.Target)
		return nil
	})
	return created, err
}

// createOrRefuse refuses a container only once the CPUs of pods that have ended unannounced are free.
func (c *Controller) createOrRefuse(
	p *workload.LivePod, spec workload.LiveContainer, asked *config.Tuning, now time.Time,
) (node.Launch, error) {
	if err := c.checkTunable(asked); err != nil {
		return node.Launch{}, c.node.RefuseCreation(p.ID, spec, err, now)
	}
	launch, err := c.node.TryCreate(p, spec, now)
	if err == nil {
		return launch, nil
	}
	ended := c.endedKeepers()
	if len(ended) == 0 {
		return node.Launch{}, c.node.RefuseCreation(p.ID, spec, err, now)
	}
	for _, id := range ended {
		c.node.PauseEnded(id)
	}
	return c.node.Create(p, spec, now)
}

// noteRefusal applies what an event changed before it was refused, and tells the watchers.
func (c *Controller) noteRefusal(deadline time.Time) {
	c.writer.Apply(c.takeChanges(), deadline)
	c.Revision.Advance()
}

// Created confirms a grant, or places a container whose creation corral missed.
func (c *Controller) Created(p *workload.LivePod, id string, describe func() Seen) {
	c.locked(func() {
		if c.stateLost {
			return
		}
		c.discover(p, id, describe)
		c.node.Created(id)
		c.writer.Confirm(id)
		c.writer.Apply(c.takeChanges(), time.Time{}) // the runtime is waiting, so the background writes
	})
}

// Start brings a container's new cgroup and its tuning up to date before its first instruction, or fails.
// pid is that of its first process, or 0.
func (c *Controller) Start(p *workload.LivePod, id string, pid int, describe func() Seen) error {
	now := time.Now()
	deadline := now.Add(placeWithin)
	var inFlight <-chan struct{}
	var tuned *tunedStart
	err := c.place(deadline, func() error {
		c.discover(p, id, describe)
		c.probeIdle(p)
		c.probeNative(id)
		c.probeFormula(id)
		refusal := c.node.Start(id, now)
		if refusal != nil && !c.released {
			c.noteRefusal(deadline)
			return refusal
		}
		changes := c.takeChanges()
		if err := c.writer.Start(changes, id, deadline); err != nil && !c.released {
			return fmt.Errorf("corral cannot place the container: %w", err)
		}
		tuned = c.startTuning(changes.Container(id), pid)
		inFlight = c.writer.InFlight(id)
		return nil
	})
	if inFlight != nil {
		await(inFlight, min(systemdWait, time.Until(deadline)))
	}
	if tuned != nil {
		return c.awaitTuning(tuned, now)
	}
	return err
}

func await(done <-chan struct{}, atMost time.Duration) {
	select {
	case <-done:
	case <-time.After(atMost):
	}
}

// Stop frees a container's CPUs, and returns the updates that only the runtime can make.
func (c *Controller) Stop(id string) (updates []target.Update) {
	deadline := time.Now().Add(replyWithin)
	c.locked(func() {
		c.node.Stop(id)
		delete(c.resizes, id)
		updates = c.writer.Reply(c.takeChanges(), deadline)
	})
	return updates
}
