package fit

import (
	"slices"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/workload"
)

// publishedWithin is how soon a node must tell of an exclusive container that has started.
const publishedWithin = time.Minute

// Node is a node as it will be once all its pods have started. It is not safe for concurrent use.
type Node struct {
	// Allocatable is the thousandths of a CPU that the scheduler may hand out, or 0 if that is not known.
	Allocatable int64
	// Offer is the reclaimed resources that the scheduler may hand out.
	Offer workload.Amounts

	allocator *allocator.Allocator
	state     *State
	pods      []*Pod
	shared    bitset.Set       // that pool's CPUs before any were lent
	batch     workload.Amounts // the weight of its batch pods
	division  *division        // nil where the shared pool is the whole machine

	// borrowing means that some container has yet to take CPUs from the shared
	// pool, and would be refused if another took the pool below its floor first.
	borrowing bool
	overdue   time.Time // when its state is stale, unless a newer one has come
}

// New counts every container that runs, will start or will restart.
func New(layout *allocator.Layout, state *State, pods []*Pod) *Node {
	n := &Node{allocator: allocator.New(layout), state: state, pods: pods}
	n.allocator.SetHugepages(state.Hugepages)
	n.shared = n.allocator.CPUsOf(config.SharedPool)
	c := newCensus(state)
	for _, p := range pods {
		n.addPod(p, &c)
	}
	for i := range state.Holdings {
		if h := &state.Holdings[i]; c.unmatched[h.owner()] == h {
			n.addHolding(h.request(), h)
		}
	}
	n.addComing(c.coming)
	n.division = divisionOf(n.allocator, n.shared, pods)
	for owner, started := range c.unpublished {
		n.expect(owner, started.Add(publishedWithin))
	}
	return n
}

// A census matches the containers of a node's pods with its holdings, and keeps those that must be counted last.
type census struct {
	unmatched   map[allocator.Owner]*Holding  // that no pod has accounted for so far
	coming      []allocator.Request           // that have yet to get their exclusive CPUs or their NUMA nodes
	unpublished map[allocator.Owner]time.Time // when each exclusive container started, if it has no holding
}

func newCensus(state *State) census {
	unmatched := make(map[allocator.Owner]*Holding, len(state.Holdings))
	for i := range state.Holdings {
		unmatched[state.Holdings[i].owner()] = &state.Holdings[i]
	}
	return census{unmatched: unmatched, unpublished: map[allocator.Owner]time.Time{}}
}

func (n *Node) addPod(p *Pod, c *census) {
	d := p.demandOn(n.allocator.Layout(), n.state.Hints)
	if p.isBatch(d) {
		n.batch = n.batch.Plus(p.Batch.Weight)
	}
	for _, r := range d.claiming {
		if h := c.unmatched[r.Owner]; h != nil && !h.CPUs.Empty() && !p.Done[r.Container] {
			delete(c.unmatched, r.Owner)
			r.Pool = h.Pool
			n.addHolding(r, h)
		}
	}
	for _, r := range d.requests {
		n.addContainer(p, r, c)
	}
}

// addContainer counts one that uses no claim, or leaves it in the census if its place is yet to be chosen.
func (n *Node) addContainer(p *Pod, r allocator.Request, c *census) {
	h := c.unmatched[r.Owner]
	delete(c.unmatched, r.Owner)
	if p.Done[r.Container] { // its CPUs may be kept, but it will take no memory again
		r.MemoryLimit = 0
		r.Hugepages = nil
	}
	switch {
	case h != nil && !h.CPUs.Empty():
		r.Pool = h.Pool
		n.addHolding(r, h)
	case p.Done[r.Container]:
		if n.keepsUnpublished(&r) {
			n.allocator.Reserve(r, r.Earlier, bitset.Set{})
		}
	case r.Confined() && h == nil:
		c.coming = append(c.coming, r)
	case r.CPUs == 0:
		n.addShared(r, h)
	default:
		c.coming = append(c.coming, r)
		if started, runs := p.Started[r.Container]; runs && h == nil {
			c.unpublished[r.Owner] = started
		}
	}
}

// keepsUnpublished reports whether the planned CPUs of a container that has ended are kept for its pod,
// of which the node has yet to tell.
func (n *Node) keepsUnpublished(r *allocator.Request) bool {
	pool := n.allocator.Layout().Config().Pool(r.Pool)
	return pool != nil && pool.HoldForPod && n.hasSoundPlan(r) && !n.state.Holds(r.PodUID)
}

// addHolding counts a container where its node has put it.
func (n *Node) addHolding(r allocator.Request, h *Holding) {
	if h.CPUs.Empty() && !h.Home.Empty() {
		n.allocator.ReserveOn(r, h.Home)
	} else {
		n.allocator.Reserve(r, h.CPUs, h.Idle)
	}
	n.noteBinding(h)
}

// addShared counts a container of a shared pool. h may be nil.
func (n *Node) addShared(r allocator.Request, h *Holding) {
	switch {
	case h != nil && !h.Home.Empty():
		n.allocator.ReserveOn(r, h.Home)
	case r.Confined(): // it waits for room
		n.allocator.Park(r)
	default:
		_, _ = n.allocator.Place(r) // the resolver has checked all that could refuse it
	}
	n.noteBinding(h)
}

// noteBinding takes the node's word, since the hugepages that a running container has mapped are no longer free.
func (n *Node) noteBinding(h *Holding) {
	if h != nil && h.Mems != nil {
		n.allocator.NoteBinding(h.owner(), *h.Mems)
	}
}

// expect notes by when the node must tell of a container's exclusive CPUs.
func (n *Node) expect(owner allocator.Owner, deadline time.Time) {
	if g := n.allocator.Grant(owner); g != nil && !g.Exclusive() {
		return // its siblings have all of its pod's budget, so there is nothing to tell
	}
	if n.overdue.IsZero() || deadline.Before(n.overdue) {
		n.overdue = deadline
	}
}

// addComing counts the containers that have yet to get their exclusive CPUs or their NUMA nodes.
func (n *Node) addComing(coming []allocator.Request) {
	// Those without a plan were bound by another scheduler, and get what the others leave.
	var unplanned []allocator.Request
	for _, r := range coming {
		if !n.hasSoundPlan(&r) {
			unplanned = append(unplanned, r)
			continue
		}
		n.allocator.Reserve(r, r.Earlier, bitset.Set{})
	}
	// Shared ones go first, so that the others leave room for their requests.
	slices.SortStableFunc(unplanned, func(a, b allocator.Request) int { return min(a.CPUs, 1) - min(b.CPUs, 1) })
	for _, r := range unplanned {
		if err := n.locate(&r); err == nil {
			_, _ = n.allocator.Place(r) // if the node refuses it too, it holds nothing
		}
	}
	borrows := func(r allocator.Request) bool { return n.allocator.Borrows(r.Owner) }
	n.borrowing = n.borrowing || slices.ContainsFunc(coming, borrows)
}

// hasSoundPlan reports whether a request has a plan that the node could follow. A pod's author can forge one.
func (n *Node) hasSoundPlan(r *allocator.Request) bool {
	layout := n.allocator.Layout()
	if !r.Planned || r.Earlier.Empty() || !r.Earlier.Within(layout.Grantable(r.Pool)) {
		return false
	}
	// A plan of whole NUMA nodes may be larger than the request, but not by a whole node.
	mostOnOneNode := 0
	unlisted := r.Earlier // the CPUs of no NUMA node count as one more, as on a kernel without NUMA
	for _, numa := range layout.Machine().Nodes {
		cpus := layout.CPUsOn(bitset.Of(numa.ID))
		mostOnOneNode = max(mostOnOneNode, r.Earlier.And(cpus).Len())
		unlisted = unlisted.Minus(cpus)
	}
	mostOnOneNode = max(mostOnOneNode, unlisted.Len())
	return r.Earlier.Len()-mostOnOneNode < r.CPUs
}

// Stale reports whether the node has failed to tell of a container that runs there.
func (n *Node) Stale(now time.Time) bool { return !n.overdue.IsZero() && now.After(n.overdue) }
