package fit

import (
	"slices"

	"github.com/corral-nri/corral/allocator"
)

// With returns the node as it would be with more pods, none of which has started.
func (n *Node) With(pods []*Pod) *Node {
	if len(pods) == 0 {
		return n
	}
	with := *n
	with.allocator = n.allocator.Fork()
	with.pods = slices.Concat(n.pods, pods)
	var coming []allocator.Request
	for _, p := range pods {
		for _, r := range p.demandOn(n.allocator.Layout(), n.state.Hints).requests {
			if r.CPUs == 0 && !r.Confined() {
				with.addShared(r, nil)
			} else {
				coming = append(coming, r)
			}
		}
	}
	with.addComing(coming)
	with.division = divisionOf(with.allocator, with.shared, with.pods)
	return &with
}

// Without returns the node as it would be once the pods of some UIDs have gone, and it has published that.
func (n *Node) Without(gone map[string]bool) *Node {
	if len(gone) == 0 {
		return n
	}
	state := *n.state
	state.Holdings = slices.DeleteFunc(slices.Clone(state.Holdings), func(h Holding) bool { return gone[h.PodUID] })
	var staying []*Pod
	for _, p := range n.pods {
		switch {
		case !gone[p.UID]:
			staying = append(staying, p)
		case len(p.Hugepages) > 0:
			state.Hugepages = nil // the kernel's counts do not say whose the pages are, so only the promises count
		}
	}
	without := New(n.allocator.Layout(), &state, staying)
	without.Allocatable = n.Allocatable
	without.Offer = n.Offer
	return without
}
