// Package node owns the desired state: which containers exist, and where each should run. Events go
// in, and views and targets come out. It does no I/O, reads no clock, and is not safe for concurrent use.
package node

import (
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/topology"
)

// Node is one machine's pods and containers.
type Node struct {
	resolver  request.Resolver
	allocator *allocator.Allocator
	machine   *placed.Machine
	// poolsVersion is the allocator's, when the machine's pools were worked out.
	poolsVersion uint64
	hugepages    topology.Hugepages // as the allocator has them

	pods       map[podKey]*pod
	sandboxes  map[string]*sandbox
	lives      map[string]int // how many sandboxes each pod UID has
	containers map[string]*container
	owners     map[allocator.Owner]*ownership
	leftAlone  map[*container]struct{}
	arrivals   int
	formerSets map[string]*formerSet // by pod UID

	waiting map[*container]struct{}
	// roomFreed means that something has happened which may let a waiting container in.
	roomFreed bool

	dirty []*pod
	gone  []target.Key

	history
}

// A podKey is the folder of a pod's cgroup or, where the runtime names none, its UID.
type podKey struct{ dir, uid string }

// A pod is the sandboxes in one cgroup. It is the unit of invalidation: any event in it makes all of its targets anew.
type pod struct {
	key            podKey
	cgroup         workload.Cgroup
	arrival        int
	sandboxes      []*sandbox
	mayHaveRecords bool

	view  *placed.Pod // nil after a change
	dirty bool
}

type sandbox struct {
	*workload.LivePod // replaced, and never changed, since views share it
	read              *request.Pod
	pod               *pod

	containers []*container
	ended      map[string]struct{} // containers that have stopped, and are not yet removed
	owners     []allocator.Owner

	native   bool
	lastPool string
}

// An ownership ties a grant to the sandbox that it was made in, and to the container that uses it now, if any.
type ownership struct {
	sandbox *sandbox
	current *container
}

type container struct {
	*workload.LiveContainer // replaced, and never changed, since views share it
	sandbox                 *sandbox
	arrival                 int
	createdAt               int64     // in nanoseconds; 0 where the runtime does not say
	expires                 time.Time // zero once the runtime has finished creating it

	// asks is what it asks for under the pool file in force, unless there is unresolved.
	asks       *request.Resolved
	unresolved error

	origin      request.Origin // of its grant
	waiting     error
	replaced    bool       // a successor has its grant
	earlier     bitset.Set // CPUs that it may have had before it lost its place
	home        bitset.Set // the NUMA node that it is bound to in a shared pool
	runtimeCPUs bitset.Set
	pinsCPUs    bool // its processes are pinned to single CPUs of its grant
	realTime    bool // corral gave it a real-time policy at its creation

	started, resetMems, staleQuota, mayHaveRecords bool
}

func (c *container) owner() allocator.Owner {
	return allocator.Owner{PodUID: c.sandbox.UID, Container: c.Name}
}

// Options configure a Node.
type Options struct {
	Resolver request.Resolver
	// ContainersOnly keeps cpusets off the pods' cgroups.
	ContainersOnly bool
}

// New returns a node without containers.
func New(layout *allocator.Layout, options Options) *Node {
	n := &Node{
		resolver:   options.Resolver,
		allocator:  allocator.New(layout),
		machine:    &placed.Machine{ContainersOnly: options.ContainersOnly},
		pods:       map[podKey]*pod{},
		sandboxes:  map[string]*sandbox{},
		lives:      map[string]int{},
		containers: map[string]*container{},
		owners:     map[allocator.Owner]*ownership{},
		leftAlone:  map[*container]struct{}{},
		formerSets: map[string]*formerSet{},
		waiting:    map[*container]struct{}{},
	}
	n.readPools()
	return n
}

// Layout returns the layout in force.
func (n *Node) Layout() *allocator.Layout { return n.allocator.Layout() }

// Sandbox returns a sandbox, or nil.
func (n *Node) Sandbox(id string) *workload.LivePod {
	if s := n.sandboxes[id]; s != nil {
		return s.LivePod
	}
	return nil
}

// Container returns a container that has yet to stop, and the ID of its sandbox, or nil.
func (n *Node) Container(id string) (_ *workload.LiveContainer, podID string) {
	if c := n.containers[id]; c != nil {
		return c.LiveContainer, c.sandbox.ID
	}
	return nil, ""
}

// Knows reports whether the node has seen a container, which may have stopped.
func (n *Node) Knows(podID, id string) bool {
	if s := n.sandboxes[podID]; s != nil {
		if _, ended := s.ended[id]; ended {
			return true
		}
	}
	return n.containers[id] != nil
}

// Holds reports whether a container has CPUs of its own.
func (n *Node) Holds(id string) bool {
	c := n.containers[id]
	return c != nil && n.holdsCPUs(c)
}

// HasContainers reports whether a sandbox has any that have yet to stop.
func (n *Node) HasContainers(podID string) bool {
	s := n.sandboxes[podID]
	return s != nil && len(s.containers) > 0
}

// RunsNatively reports whether a container of a sandbox was seen to run in a cgroup of its own.
func (n *Node) RunsNatively(podID string) bool {
	s := n.sandboxes[podID]
	return s != nil && s.native
}

// grantOf returns a container's grant, or nil if it has none of its own.
func (n *Node) grantOf(c *container) *allocator.Grant {
	if c.replaced {
		return nil
	}
	return n.allocator.Grant(c.owner())
}

func (n *Node) holdsCPUs(c *container) bool {
	grant := n.grantOf(c)
	return grant != nil && grant.Exclusive()
}
