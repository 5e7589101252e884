// Package placed is the view of a node's pods and where they run. A view never changes, so targets,
// policies and reports can be worked out from it without a lock.
package placed

import (
	"iter"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// Machine is what all pods run on.
type Machine struct {
	Layout *allocator.Layout
	Hints  workload.NodeHints
	// Pools has the CPUs of each pool that is not exclusive, as the grants leave them.
	Pools map[string]bitset.Set
	// Claims are those that are prepared, by UID.
	Claims map[string]*workload.PreparedClaim
	// ContainersOnly keeps cpusets off the pods' cgroups, for a runtime that is to make every update itself.
	ContainersOnly bool
}

// Pod is one pod's cgroup, and all that runs in it.
type Pod struct {
	Cgroup workload.Cgroup
	// Sandboxes are the oldest first. A new one can start before the old one has ended. There is none once the pod has.
	Sandboxes      []Sandbox
	MayHaveRecords bool
}

// Sandbox is one of a pod's lives.
type Sandbox struct {
	*workload.LivePod
	Read       *request.Pod
	Containers []Container        // the oldest first
	Kept       []*allocator.Grant // for containers that have stopped
	// Native means that one of its containers was seen to run in a cgroup of its own.
	Native   bool
	LastPool string // the shared pool of its latest container
}

// Container is a container that has been created, and has yet to stop.
type Container struct {
	*workload.LiveContainer
	QoS *request.QoS

	// Grant is nil for a container that a successor has replaced.
	Grant  *allocator.Grant
	Origin request.Origin // of its grant
	// Tuning is that of its exclusive CPUs: its pool's, with what its pod or its rule lays over that.
	Tuning config.Tuning
	// Outlives means that its CPUs would be kept for its pod if it stopped.
	Outlives  bool
	Reclaimed bool // it is in a reclaimed pool
	// Waiting is why it lacks what it asks for, and Wants what that is, if it could be worked out.
	Waiting error
	Wants   *allocator.Request
	// RuntimeCPUs are set where CRI-O has placed it itself.
	RuntimeCPUs bitset.Set

	Started bool
	// RealTime means that corral gave it a real-time policy at its creation.
	RealTime bool
	// ResetMems is set once cpuset.mems has been narrowed. An empty value means
	// "no change", so undoing that takes an explicit list of all nodes.
	ResetMems bool
	// StaleQuota means that its Quota is the one of its creation, and may have changed since.
	StaleQuota     bool
	MayHaveRecords bool
}

// All yields the pod's containers, each with its sandbox.
func (p *Pod) All() iter.Seq2[*Sandbox, *Container] {
	return func(yield func(*Sandbox, *Container) bool) {
		for i := range p.Sandboxes {
			s := &p.Sandboxes[i]
			for j := range s.Containers {
				if !yield(s, &s.Containers[j]) {
					return
				}
			}
		}
	}
}

// Exclusive reports whether the container has CPUs of its own.
func (c *Container) Exclusive() bool { return c.Grant != nil && c.Grant.Exclusive() }

// LeftAlone reports whether CRI-O has placed the container itself, so that corral changes nothing of it.
func (c *Container) LeftAlone() bool { return !c.RuntimeCPUs.Empty() }

// CanBurst reports whether it is a service with a CPU limit, to which burst settings apply.
func (c *Container) CanBurst() bool {
	return c.Quota > 0 && !c.Reclaimed && !c.Exclusive() && !c.LeftAlone()
}

// Pool names the pool that the container is in. That is a shared one if its siblings have all of its pod's budget.
func (c *Container) Pool() string {
	if !c.Exclusive() {
		return c.SharedPool()
	}
	return c.Grant.Request().Pool
}

// SharedPool names the shared pool whose CPUs the container runs on, if any.
func (c *Container) SharedPool() string {
	if c.Grant == nil {
		return config.SharedPool
	}
	return c.Grant.SharedPool()
}

// Unthrottled reports whether a container's quota is lifted. That of a sandboxed pod is what sizes it, and stays.
func (s *Sandbox) Unthrottled(c *Container) bool {
	return c.Exclusive() && !c.Grant.KeepsQuota() && s.Sandbox() == workload.NoSandbox
}

// ClassOf returns the colocation class of one of its containers.
func (s *Sandbox) ClassOf(c *Container) config.Class {
	switch {
	case c.Reclaimed:
		return config.Batch
	case c.QoS.Class != "":
		return c.QoS.Class
	case c.Exclusive() || s.QoS == config.Guaranteed:
		return config.Critical
	case s.QoS == config.BestEffort:
		return config.Batch
	}
	return config.Service
}
