package node

import (
	"slices"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/workload"
)

// Resize gives a container new resources, or refuses and changes nothing. host is as of the new resources.
func (n *Node) Resize(id string, to workload.Resources, host workload.HostFacts, now time.Time) error {
	c := n.containers[id]
	if c == nil {
		return nil
	}
	before := c.LiveContainer
	// One that waits in the shared pool has nothing to lose.
	mayWait := c.waiting != nil && !n.holdsCPUs(c)
	err := n.resize(c, to, host)
	if err != nil && !mayWait {
		c.LiveContainer = before
		n.resolve(c)
		return n.refuse(c, err, now)
	}
	if err != nil {
		n.wait(c, err)
	}
	if to.Quota != before.Quota {
		c.staleQuota = false
	}
	n.refillBudget(c.sandbox)
	return nil
}

func (n *Node) resize(c *container, to workload.Resources, host workload.HostFacts) error {
	from, _ := c.CPURequest(c.sandbox.QoS)
	wasAllowed := c.asks.Forbidden == nil
	spec := *c.LiveContainer
	spec.Resources = to
	spec.Host = host
	c.LiveContainer = &spec
	n.resolve(c)
	n.changed(c.sandbox.pod)
	if c.replaced {
		return nil
	}
	if wasAllowed && c.asks.Forbidden != nil {
		return c.asks.Forbidden
	}
	requested, _ := to.CPURequest(c.sandbox.QoS)
	// The kubelet shrinks the containers before their pod, so for now the pod's new figure looks like each one's own.
	awaitsPod := requested < from && c.waiting == nil && !c.pinsCPUs && n.mayShowPod(c)
	if !awaitsPod && (requested != from || !n.holdsCPUs(c)) {
		return n.place(c, allocator.FullDetail)
	}
	// The pool file may have changed since, and that must not move it.
	if err := n.allocator.SetMemoryLimit(c.owner(), to.MemoryLimit); err != nil {
		return err
	}
	c.noteTraces(n.grantOf(c))
	n.roomFreed = true // a lower limit may let in one that waits
	return nil
}

// mayShowPod reports whether a container that shares its pod's figure with another now seems to have a request
// of its own. In the middle of a resize of the pod, that may be the pod's figure still.
func (n *Node) mayShowPod(c *container) bool {
	return leavesBudget(c) && n.sharesBudget(c) || n.leavesRest(c) && n.countFigureInSet(c.sandbox) > 1
}

// leavesBudget reports whether a container asks for CPUs of its own, other than its pod's budget.
func leavesBudget(c *container) bool {
	return c.unresolved == nil && c.asks.Exclusive() && c.asks.Request.Scope != allocator.PodBudgetScope
}

func (n *Node) runsOnBudget(c *container) bool {
	return n.holdsCPUs(c) && n.grantOf(c).Request().Scope == allocator.PodBudgetScope
}

// sharesBudget reports whether a container runs on its pod's budget, along with another.
func (n *Node) sharesBudget(c *container) bool {
	isFellow := func(other *container) bool { return other != c && n.runsOnBudget(other) }
	return n.runsOnBudget(c) && slices.ContainsFunc(c.sandbox.containers, isFellow)
}

// EndShrinks stops waiting for a pod to follow its shrunk containers. Their requests were their own after all.
func (n *Node) EndShrinks(podID string) {
	s := n.sandboxes[podID]
	if s == nil {
		return
	}
	for _, c := range s.containers {
		if leavesBudget(c) && n.runsOnBudget(c) || n.leavesRest(c) {
			n.placeAgain(c)
		}
	}
}

// SetPodResources takes a pod's CPU figures after a resize, of which its sandbox shows nothing.
func (n *Node) SetPodResources(podID string, resources workload.Resources) {
	s := n.sandboxes[podID]
	if s == nil || s.Resources == resources {
		return
	}
	spec := *s.LivePod
	spec.Resources = resources
	s.LivePod = &spec
	read := *s.read
	read.Resources = resources
	s.read = &read
	n.changed(s.pod)

	var onBudget, askingForBudget []*container
	for _, c := range s.containers {
		n.resolve(c)
		grant := n.grantOf(c)
		if grant == nil {
			continue
		}
		if n.runsOnBudget(c) {
			onBudget = append(onBudget, c)
		}
		if c.asks.Request.Scope == allocator.PodBudgetScope {
			askingForBudget = append(askingForBudget, c)
		}
		if grant.Request().CPUs == 0 && !c.asks.Exclusive() {
			n.placeAgain(c) // its weight on the shared pool may have changed
		}
	}
	n.resizeSet(s)
	if len(onBudget) == 1 {
		n.leaveBudget(onBudget[0])
	}
	if len(askingForBudget) > 1 {
		for _, c := range askingForBudget {
			n.placeAgain(c)
		}
	}
}

// leaveBudget makes a container the holder of its CPUs, if it had the pod's figure only because its
// siblings requested nothing. Otherwise a sibling that grows would take its CPUs.
func (n *Node) leaveBudget(c *container) {
	grant := n.grantOf(c)
	r := grant.Request()
	if c.asks.Request.PodMilliCPU > 0 || grant.CPUs().Len() != r.CPUs {
		return
	}
	r.Scope = allocator.ContainerScope
	r.PodMilliCPU = 0
	_, _ = n.allocator.Place(r) // it asks for no more than it has, so it cannot be refused
}
