package node

import (
	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/internal/workload/crio"
)

// Resolve returns what a container would ask for in a known sandbox. The edge
// learns from it which devices to look for, before it gives the node the container.
func (n *Node) Resolve(podID string, spec *workload.LiveContainer) (request.Resolved, error) {
	return request.Resolve(n.inputOf(n.sandboxes[podID], spec))
}

func (n *Node) inputOf(s *sandbox, spec *workload.LiveContainer) request.Input {
	return n.machine.InputOf(s.read, spec)
}

// resolve works out anew what a container asks for.
func (n *Node) resolve(c *container) {
	asks, err := request.Resolve(n.inputOf(c.sandbox, c.LiveContainer))
	if c.leftAlone() {
		// It is in the shared pool in name only, and so asks nothing of it.
		asks = request.Resolved{Request: bareRequest(&asks.Request)}
		asks.Request.MilliCPU = 0
		asks.Request.PodMilliCPU = 0
		err = nil
	}
	c.asks = &asks
	c.unresolved = err
}

// bareRequest returns a request with its amounts alone, for the shared pool.
func bareRequest(r *allocator.Request) allocator.Request {
	return allocator.Request{
		Owner:       r.Owner,
		Namespace:   r.Namespace,
		Placement:   config.Placement{Pool: config.SharedPool},
		MilliCPU:    r.MilliCPU,
		PodMilliCPU: r.PodMilliCPU,
		MemoryLimit: r.MemoryLimit,
		Hugepages:   r.Hugepages,
	}
}

// requestOf adds to what a container asks for what only this node knows of it.
func (n *Node) requestOf(c *container) allocator.Request {
	r := c.asks.Request
	if r.Confined() {
		r.Within = c.sandbox.Allowed
	}
	if r.ChoosesNode() {
		r.Nodes = c.home
	}
	if r.CPUs == 0 || !r.Fixed.Empty() {
		return r
	}
	r.Within = n.allowedForGrants(c.sandbox)
	if !n.Layout().BindsMemory() && r.Nodes.Empty() {
		r.Nodes = c.SpecMems // the kubelet has bound its memory already
	}
	if set := n.formerSets[r.PodUID]; set != nil {
		r.Earlier = set.cpus
		r.Planned = false
	}
	if !c.earlier.Empty() {
		r.Earlier = c.earlier
		r.Planned = false
	}
	return r
}

// allowedForGrants returns the CPUs that a grant in a sandbox may have. Empty means all.
func (n *Node) allowedForGrants(s *sandbox) bitset.Set {
	online := n.Layout().Online()
	allowed := online
	if !s.Allowed.Empty() {
		allowed = allowed.And(s.Allowed)
	}
	for c := range n.leftAlone {
		if !allowed.Within(c.runtimeCPUs) {
			allowed = allowed.Minus(c.runtimeCPUs)
		}
	}
	switch {
	case allowed.Equal(online):
		return bitset.Set{}
	case allowed.Empty():
		return s.Allowed
	}
	return allowed
}

func (c *container) leftAlone() bool { return !c.runtimeCPUs.Empty() }

// placedByCRIO returns the cpuset that CRI-O has chosen for a container, if it has. A pod's
// author cannot set one, so the annotation alone frees no container from its pool.
func (c *container) placedByCRIO() bitset.Set {
	pod := &c.sandbox.Pod
	hasSharedCPUs := c.started && crioHook(pod, &c.Container) == crio.SharedKey
	if !c.PlacedByCorral && (pod.CRIO.Partitioned || hasSharedCPUs) {
		return c.SpecCPUs
	}
	return bitset.Set{}
}

// crioHook returns an annotation for which CRI-O's hooks act on a container's CPUs, or "".
func crioHook(pod *workload.Pod, c *workload.Container) string {
	return pod.CRIO.Hook(c.Name, pod.QoS == config.Guaranteed, c.MilliCPU)
}
