package control

import (
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/cgroupsync"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/node/adopt"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// voters is how many containers tell how this node turns shares into weights.
const voters = 64

// Seen is an existing container, as the runtime reports it.
type Seen struct {
	workload.LiveContainer
	Pod       *workload.LivePod
	CreatedAt int64
	Started   bool
	PID       int // of its first process, or 0

	Shares   uint64
	Settings target.Settings // the runtime's copy
	// EnvCPUs and EnvPool are what its environment says of its first grant.
	EnvCPUs bitset.Set
	EnvPool string
}

// Sync makes the node's containers those that the runtime lists, and returns
// the updates that only the runtime can make. Each container's pod must be among pods.
func (c *Controller) Sync(
	runtime status.Runtime, pods []*workload.LivePod, seen []Seen,
) (updates []target.Update, err error) {
	deadline := time.Now().Add(syncWithin)
	err = c.do(time.Time{}, func() error {
		c.runtime = runtime
		c.writer.Reconnect()
		if !c.knowsNode {
			c.restoreClaims()
		}
		foundPods := c.inspectPods(pods)
		c.node.SyncPods(foundPods)
		c.countVotes(seen)
		found := c.inspectAll(seen)
		c.node.Sync(foundPods, found)
		c.adoptSpans(found)
		c.noteProcesses(seen)
		c.writer.Discover(c.takeChanges(), storedOf(seen, found)...)
		c.writer.UndoLeftovers()
		c.markSynchronized()
		updates = c.writer.Reply(c.takeChanges(), deadline)
		return nil
	})
	c.wakeEngine()
	return updates, err
}

func (c *Controller) markSynchronized() {
	c.connected = true
	c.knowsNode = true
	c.stateLost = false
	clear(c.resizes)
	select {
	case <-c.resync:
	default:
	}
	c.Revision.Advance()
}

// discover takes in a container whose creation corral did not see.
func (c *Controller) discover(p *workload.LivePod, id string, describe func() Seen) {
	if c.node.Knows(p.ID, id) {
		return
	}
	seen := []Seen{describe()}
	c.runPod(p)
	c.forgetStray(seen[0].Cgroup)
	c.forgetStray(seen[0].Monitor)
	found := c.inspectAll(seen)
	c.node.Discover(nil, found)
	c.writer.Discover(c.takeChanges(), storedOf(seen, found)...)
}

func (c *Controller) inspectPods(pods []*workload.LivePod) []node.FoundPod {
	cgroups := c.writer.FS()
	limits := cgroups.Limits()
	found := make([]node.FoundPod, len(pods))
	for i, p := range pods {
		p.Allowed = limits.Of(p.Cgroup.Dir)
		c.inspectSandbox(p)
		found[i] = node.FoundPod{LivePod: p, PauseCPUs: pauseCPUs(cgroups, p)}
		if p.Cgroup.Dir != "" {
			found[i].Records, _ = cgroups.Records(p.Cgroup.Dir) // a damaged record is as good as none
		}
	}
	return found
}

// pauseCPUs returns where a pod's pause container runs, or would run: a set of CPUs that is no one's own.
func pauseCPUs(cgroups cgroup.FS, p *workload.LivePod) (cpus bitset.Set) {
	if p.Pause.Dir != "" {
		cpus, _ = cgroups.List(p.Pause.Dir, cgroup.CPUs) // one that cannot be read says nothing
	}
	if _, written := cgroups.RecordedLimit(p.Cgroup.Dir); p.OwnsCgroup && written {
		pods, _ := cgroups.List(p.Cgroup.Dir, cgroup.CPUs) // likewise
		cpus = cgroup.Effective(pods, cpus)
	}
	return cpus
}

func (c *Controller) countVotes(seen []Seen) {
	cgroups := c.writer.FS()
	c.votes = adopt.Votes{}
	for i := range seen[:min(len(seen), voters)] {
		s := &seen[i]
		if !cgroups.V2 || s.Cgroup.Dir == "" || !s.Started {
			continue
		}
		if weight, set := readWeight(cgroups, s.Cgroup.Dir, s.Shares); set {
			c.votes.Count(weight, s.Shares)
		}
	}
}

// inspectAll adds what the host knows to containers whose sandboxes are known.
func (c *Controller) inspectAll(seen []Seen) []node.Found {
	found := make([]node.Found, len(seen))
	for i := range seen {
		found[i] = c.observe(&seen[i])
		found[i].RunsOn = c.runsOn(&found[i])
		// If they stay unknown, the kernel's count still has the pages that it has taken.
		c.addHugepages(seen[i].Pod.ID, &found[i].LiveContainer)
		c.inspectContainer(seen[i].Pod.ID, &found[i].LiveContainer)
	}
	return found
}

// observe replaces the runtime's account of a container with its cgroup's,
// where that can be read: the runtime's copies go stale. Until the container has
// started, its cgroup may be half built, and show the kernel's defaults.
func (c *Controller) observe(seen *Seen) node.Found {
	f := node.Found{
		LiveContainer: seen.LiveContainer,
		Pod:           seen.Pod,
		CreatedAt:     seen.CreatedAt,
		Started:       seen.Started,
		Observed: adopt.Observed{
			CPUs:        seen.Settings.CPUs,
			Mems:        seen.Settings.Mems,
			Reported:    seen.Settings.CPUs,
			EnvCPUs:     seen.EnvCPUs,
			EnvPool:     seen.EnvPool,
			QuotaLifted: seen.Quota > 0 && seen.Settings.Unthrottled,
		},
	}
	if f.Cgroup.Dir == "" || !f.Started {
		return f
	}
	cgroups := c.writer.FS()
	dir := cgroups.Innermost(f.Cgroup, f.Subgroup)
	cpus, err := containerList(cgroups, f.Cgroup.Dir, dir, cgroup.CPUs)
	if err != nil {
		return f
	}
	f.CPUs = cpus
	f.InOwnCgroup = !cgroups.Empty(dir)
	f.ReportsNoRequest = workload.MilliCPU(seen.Shares) == 0
	f.MilliCPU = c.currentMilliCPU(dir, seen.Shares, cpus.Len())
	if mems, err := containerList(cgroups, f.Cgroup.Dir, dir, cgroup.Mems); err == nil {
		f.Mems = mems
	}
	if quota, err := cgroups.Quota(dir); err == nil {
		f.QuotaLifted = f.Quota > 0 && quota == cgroup.NoQuota
	}
	if records, err := cgroups.Records(f.Cgroup.Dir); err == nil && len(records) == 1 {
		f.Record = &records[0]
	}
	return f
}

func (c *Controller) runsOn(f *node.Found) bitset.Set {
	if !f.Pod.OwnsCgroup {
		return f.CPUs
	}
	pods, _ := c.writer.FS().List(f.Pod.Cgroup.Dir, cgroup.CPUs) // one that cannot be read limits nothing
	return cgroup.Effective(pods, f.CPUs)
}

// containerList reads a list of the cgroup that a container runs in. crun's child may have none, and follow its scope.
func containerList(cgroups cgroup.FS, scope, innermost, file string) (bitset.Set, error) {
	list, err := cgroups.List(innermost, file)
	if err != nil || !list.Empty() || innermost == scope {
		return list, err
	}
	return cgroups.List(scope, file)
}

func storedOf(seen []Seen, found []node.Found) []cgroupsync.Stored {
	stored := make([]cgroupsync.Stored, len(seen))
	for i := range seen {
		stored[i] = cgroupsync.Stored{ID: seen[i].ID, Settings: seen[i].Settings, Lifted: found[i].QuotaLifted}
	}
	return stored
}
