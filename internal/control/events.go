package control

import (
	"os"
	"time"

	"github.com/corral-nri/corral/internal/apply"
	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/node"
)

// inspectPod adds what the host knows of a sandbox.
func (c *Controller) inspectPod(p node.Pod) node.Pod {
	cgroups := c.writer.FS()
	p.Allowed = cgroups.Allowed(p.Cgroup.Dir)
	c.probeIdle(p)
	if p.Pause.Dir != "" && !c.node.KnowsPod(p.ID) {
		// CRI-O mostly runs no pause container.
		if _, err := os.Stat(cgroups.CpusetDir(p.Pause.Dir)); err != nil {
			p.Pause = cgroup.Path{}
		}
	}
	return p
}

// probeIdle asks a pod's cgroup, since on cgroup v2 none may have the cpu controller before the first pod.
func (c *Controller) probeIdle(p node.Pod) {
	if c.node.CanIdle() || p.Cgroup.Dir == "" {
		return
	}
	if _, err := os.Stat(c.writer.FS().KnobFile(p.Cgroup.Dir, cgroup.KnobIdle)); err == nil {
		c.node.EnableIdle()
	}
}

// RunPod confines a new sandbox's pause container.
func (c *Controller) RunPod(p node.Pod) { c.event(func() { c.node.RunPod(c.inspectPod(p)) }) }

// StopPod frees a sandbox's grants.
func (c *Controller) StopPod(id string) { c.event(func() { c.node.StopPod(id) }) }

// Remove forgets a container.
func (c *Controller) Remove(podID, id string) { c.event(func() { c.node.Remove(podID, id) }) }

// Creation is the reply to a creation.
type Creation struct {
	node.Target
	node.Launch
	Others []apply.Update // that only the runtime can make
}

// Create places a new container, and moves its neighbours aside.
func (c *Controller) Create(p node.Pod, spec node.Container) (Creation, error) {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	launch, err := c.node.Create(c.inspectPod(p), spec, now)
	c.takeChanges()
	if err != nil {
		c.Revision.Advance()
		c.writer.Flush(now.Add(replyWithin), false)
		return Creation{}, err
	}
	target := c.writer.Creating(spec.ID)
	c.writer.Flush(now.Add(replyWithin), true)
	return Creation{target, launch, c.writer.Owed()}, nil
}

// Created confirms a grant, or places a container whose creation corral missed.
func (c *Controller) Created(p node.Pod, id string, describe func() Seen) {
	c.event(func() {
		c.discover(p, id, describe)
		c.node.Created(id)
	})
}

// Start brings a container's new cgroup up to date before its first instruction.
func (c *Controller) Start(p node.Pod, id string, describe func() Seen) (err error) {
	c.event(func() {
		c.discover(p, id, describe)
		c.probeIdle(p)
		err = c.node.Start(id, time.Now())
		c.writer.Starting(id)
	})
	c.mu.Lock()
	inFlight := c.writer.InFlight(id)
	c.mu.Unlock()
	if inFlight != nil {
		select {
		case <-inFlight:
		case <-time.After(systemdWait):
		}
	}
	return err
}

// Stop frees a container's CPUs, and returns the updates that only the runtime can make.
func (c *Controller) Stop(id string) []apply.Update {
	deadline := time.Now().Add(replyWithin)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.node.Stop(id)
	delete(c.resizes, id)
	c.takeChanges()
	c.writer.Flush(deadline, true)
	return c.writer.Owed()
}
