package control

import (
	"time"

	"github.com/corral-nri/corral/internal/apply"
	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/status"
)

// Seen is an existing container, as the runtime reports it.
type Seen struct {
	node.Found
	Shares   uint64
	Settings node.Settings // the runtime's copy
}

// inspect replaces the runtime's account of a container with its cgroup's,
// where that can be read: the runtime's copies go stale.
func inspect(cgroups cgroup.FS, seen *Seen) node.Found {
	f := seen.Found
	f.CPUs, f.Mems, f.Reported = seen.Settings.CPUs, seen.Settings.Mems, seen.Settings.CPUs
	f.MilliCPU = cgroup.MilliCPU(seen.Shares)
	if f.Cgroup.Dir == "" {
		return f
	}
	levels := cgroups.Levels(f.Cgroup, f.Subgroup)
	dir := levels[len(levels)-1]
	cpus, err := cgroups.List(dir, cgroup.CPUs)
	if err != nil {
		return f
	}
	f.CPUs = cpus
	if mems, err := cgroups.List(dir, cgroup.Mems); err == nil {
		f.Mems = mems
	}
	f.MilliCPU = cgroup.MilliCPU(cgroups.Shares(dir, seen.Shares, cpus.Len()))
	return f
}

// Sync makes the node's containers those that the runtime lists, and returns
// the updates that only the runtime can make.
func (c *Controller) Sync(runtime status.Runtime, pods []node.Pod, seen []Seen) []apply.Update {
	deadline := time.Now().Add(replyWithin)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writer.Reconnect()
	cgroups := c.writer.FS()
	var pauses []bitset.Set
	for i, p := range pods {
		if pods[i] = c.inspectPod(p); pods[i].Pause.Dir != "" {
			cpus, _ := cgroups.List(p.Pause.Dir, cgroup.CPUs)
			pauses = append(pauses, cpus)
		}
	}
	found := make([]node.Found, len(seen))
	for i := range seen {
		found[i] = inspect(cgroups, &seen[i])
	}
	c.node.Sync(pods, found, pauses)
	c.takeChanges()
	for i := range seen {
		c.writer.Reported(seen[i].ID, seen[i].Settings)
	}
	c.writer.UndoLeftovers()
	c.writer.Flush(deadline, true)
	c.connected, c.knowsNode, c.runtime = true, true, runtime
	clear(c.resizes)
	return c.writer.Owed()
}

// discover takes in a container whose creation corral did not see.
func (c *Controller) discover(p node.Pod, id string, describe func() Seen) {
	if c.node.Knows(p.ID, id) {
		return
	}
	seen := describe()
	c.node.RunPod(c.inspectPod(p))
	c.node.Discover([]node.Found{inspect(c.writer.FS(), &seen)}, nil)
	c.takeChanges()
	c.writer.Reported(id, seen.Settings)
}
