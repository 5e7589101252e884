package node

import (
	"fmt"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/workload"
)

// SetLayout applies a new pool file, or a changed machine. Exclusive CPUs stay
// where they are, and Settle places the other containers afresh.
func (n *Node) SetLayout(layout *allocator.Layout) {
	before := n.allocator.Fork()
	n.allocator.SetLayout(layout)
	for _, claim := range n.machine.Claims {
		n.keepClaim(claim) // some of its CPUs may be back online
	}
	n.readPools()
	for _, p := range n.pods {
		n.changed(p)
	}
	for _, c := range n.containers {
		n.resolve(c)
		if !c.replaced {
			n.follow(c, before.Grant(c.owner()))
		}
	}
	n.roomFreed = true
}

// follow has a container wait for whatever a new layout may have changed for it.
func (n *Node) follow(c *container, had *allocator.Grant) {
	offline := had.CPUs().Minus(n.Layout().Online())
	c.earlier = c.earlier.Or(offline)
	switch {
	case !n.holdsCPUs(c):
		n.wait(c, errUnplaced)
	case !offline.Empty():
		n.wait(c, fmt.Errorf("CPU %s went offline", offline))
	case had.Claims() != nil, had.InSet() && n.allocator.Lacks(c.owner()):
		n.wait(c, errUnplaced)
	}
}

// SetHints takes the node's own settings that bear on requests.
func (n *Node) SetHints(hints workload.NodeHints) {
	if hints == n.machine.Hints {
		return
	}
	machine := *n.machine
	machine.Hints = hints
	n.machine = &machine
	n.SetLayout(n.Layout())
}

// SetHostFacts takes what the host now says of a container's devices. That matters only while it waits.
func (n *Node) SetHostFacts(id string, host workload.HostFacts) {
	c := n.containers[id]
	if c == nil {
		return
	}
	spec := *c.LiveContainer
	spec.Host = host
	c.LiveContainer = &spec
	n.resolve(c)
	n.changed(c.sandbox.pod)
	n.roomFreed = true
}

// Waiting returns the IDs of the containers that lack what they ask for.
func (n *Node) Waiting() []string {
	var ids []string
	for c := range n.waiting {
		ids = append(ids, c.ID)
	}
	return ids
}
