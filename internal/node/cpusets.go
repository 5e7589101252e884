package node

import (
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// A layer makes targets for the machine as an overlay leaves it.
type layer struct{ placed.Layer }

// podCpuset is what a pod's cgroup of v2 should have. The cgroups in it follow it unless
// they have a cpuset of their own, so a pod whose containers all run in one place moves by one write.
type podCpuset struct {
	// cpus are those of all that runs in it, so no stale cpuset of a container
	// can reach another pod's grant. Empty leaves the cgroup as it was before corral.
	cpus bitset.Set
	own  bitset.Set // the part that is exclusive
	// uniform means that everything in it runs on all of cpus, and nothing is exclusive.
	uniform bool
	// partition is set where its containers share one grant, which siblings cannot each isolate.
	partition target.PartitionState
}

// unboundMems returns the list that undoes a container's earlier binding, if it had one.
func (l layer) unboundMems(c *placed.Container) bitset.Set {
	if c.ResetMems && l.Layout.BindsMemory() {
		return l.Layout.MemoryNodes()
	}
	return bitset.Set{}
}

// cpusetOf works out what a pod's cgroup should have.
func (l layer) cpusetOf(p *placed.Pod) podCpuset {
	if !ownsCgroup(p) || l.ContainersOnly || placedByRuntime(p) {
		return podCpuset{}
	}
	var set podCpuset
	members := 0
	alike := true
	allInSet := true
	allOnClaims := true
	for s, c := range p.All() {
		cpus, own := l.CPUsOf(s, c)
		if cpus.Empty() {
			return podCpuset{}
		}
		alike = alike && (members == 0 || cpus.Equal(set.cpus))
		allInSet = allInSet && c.Exclusive() && c.Grant.InSet()
		allOnClaims = allOnClaims && c.Grant.Claims() != nil
		if c.Exclusive() && c.Grant.InSet() {
			own = c.Grant.Set()
			cpus = cpus.Or(own)
		}
		members++
		set.cpus = set.cpus.Or(cpus)
		set.own = set.own.Or(own)
	}
	if members == 0 {
		return l.cpusetBetweenContainers(p)
	}
	if alike && set.own.Empty() {
		set.uniform = true
		return set
	}
	if alike || allInSet || allOnClaims && anySharesClaim(p) {
		set.partition = l.podPartition(p, members)
	}
	for i := range p.Sandboxes {
		helpers := l.helperCPUs(&p.Sandboxes[i])
		if helpers.Empty() {
			helpers = l.Layout.Online().Minus(set.own)
		}
		set.cpus = set.cpus.Or(helpers)
	}
	return set
}

// placedByRuntime reports whether CRI-O may write the pod's cgroup, or is about to place its containers.
func placedByRuntime(p *placed.Pod) bool {
	return runtimeTunes(p) || slices.ContainsFunc(p.Sandboxes, func(s placed.Sandbox) bool {
		return s.CRIO.Partitioned && len(s.Containers) == 0
	})
}

// cpusetBetweenContainers keeps a pod in the pool of its last shared container,
// so that one which restarts while corral is down stays there.
func (l layer) cpusetBetweenContainers(p *placed.Pod) podCpuset {
	var cpus bitset.Set
	for i := range p.Sandboxes {
		s := &p.Sandboxes[i]
		pool := s.LastPool
		if _, exists := l.Pools[pool]; !exists {
			pool = config.SharedPool
		}
		cpus = cpus.Or(l.SharedCPUs(pool, s))
	}
	return podCpuset{cpus: cpus, uniform: !cpus.Empty()}
}

// podPartition returns the partition of a pod whose containers all run on one grant, if it is the pod's to be.
func (l layer) podPartition(p *placed.Pod, members int) target.PartitionState {
	for _, c := range p.All() {
		if members > 1 || c.Grant.Request().Scope == allocator.PodScope || c.Grant.InSet() {
			return l.partitionOf(c)
		}
	}
	return ""
}

func anySharesClaim(p *placed.Pod) bool {
	for s, c := range p.All() {
		if sharesClaim(s, c) {
			return true
		}
	}
	return false
}

// sharesClaim reports whether a sibling runs on one of a container's claims, which a partition would take from it.
func sharesClaim(s *placed.Sandbox, c *placed.Container) bool {
	return c.Grant.Claims() != nil && slices.ContainsFunc(s.Containers, func(other placed.Container) bool {
		return other.ID != c.ID && other.Exclusive() && other.Grant.CPUs().Intersects(c.Grant.CPUs())
	})
}

// helperCPUs returns where a pod's pause container and conmon run, unless they follow the pod.
func (l layer) helperCPUs(s *placed.Sandbox) bitset.Set {
	if s.Sandbox() != workload.NoSandbox && len(s.Containers) > 0 {
		return l.sandboxCPUs(s)
	}
	if leavesHelpersAlone(s) {
		return bitset.Set{}
	}
	shared := l.SharedCPUs(config.SharedPool, s)
	if parks(s, l.Machine) {
		return shared.And(l.Layout.Reserved())
	}
	return shared
}

// leavesHelpersAlone reports whether CRI-O has placed a sandbox's helpers, with its workload.
func leavesHelpersAlone(s *placed.Sandbox) bool {
	if !s.CRIO.Partitioned {
		return false
	}
	return len(s.Containers) == 0 || hasLeftAlone(s)
}

func hasLeftAlone(s *placed.Sandbox) bool {
	return slices.ContainsFunc(s.Containers, func(c placed.Container) bool { return c.LeftAlone() })
}

// parks reports whether a pod's helpers can stay on the reserved CPUs for good, since they hardly run
// and no grant takes those. That needs proof that the sandbox's cgroup does not hold the whole pod.
func parks(s *placed.Sandbox, m *placed.Machine) bool {
	return s.Native && m.Pools[config.SharedPool].PreferWithin(s.Allowed).Intersects(m.Layout.Reserved())
}

// sandboxCPUs returns the CPUs of the cgroup in which Kata or gVisor runs all of a pod's containers.
func (l layer) sandboxCPUs(s *placed.Sandbox) bitset.Set {
	var all bitset.Set
	for i := range s.Containers {
		cpus, _ := l.CPUsOf(s, &s.Containers[i])
		all = all.Or(cpus)
	}
	return all
}

// movesWith reports whether a change of some pools can move anything in a pod.
func movesWith(p *placed.Pod, m *placed.Machine, pools []string) bool {
	for _, c := range p.All() {
		if slices.Contains(pools, c.SharedPool()) {
			return true
		}
	}
	sharedMoved := slices.Contains(pools, config.SharedPool)
	for i := range p.Sandboxes {
		switch s := &p.Sandboxes[i]; {
		case s.Unwritable:
		case len(s.Containers) == 0 && (sharedMoved || slices.Contains(pools, s.LastPool)):
			return true
		case sharedMoved && !parks(s, m):
			return true
		}
	}
	return false
}
