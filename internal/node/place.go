package node

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
)

var (
	errUnplaced = errors.New("not placed yet")
	errPinned   = errors.New(
		"its processes are pinned to its CPUs, so it cannot shrink in place; restart it at the new size")
)

// place gives a known container what it asks for now, or changes nothing.
func (n *Node) place(c *container, detail allocator.Detail) error {
	if c.unresolved != nil {
		return c.unresolved
	}
	var had bitset.Set
	before := n.grantOf(c)
	if before != nil {
		had = before.CPUs()
	}
	r := n.requestOf(c)
	if c.asks.Forbidden != nil && (!c.started || !covers(before, &r)) {
		return c.asks.Forbidden
	}
	if c.pinsCPUs && r.OwnCPUs() < had.Len() {
		return errPinned
	}
	r.Detail = detail
	if err := n.checkRealTimeStays(c.sandbox, &r); err != nil {
		return err
	}
	grant, err := n.allocator.Place(r)
	if err != nil {
		return err
	}
	n.assign(c, grant, c.asks.Origin)
	n.roomFreed = true
	unpinned := before != nil && before.Exclusive() && !grant.Exclusive()
	if unpinned || grant.Exclusive() && !grant.CPUs().Equal(had) {
		n.notePlacement(c, grant)
	}
	return nil
}

// covers reports whether a grant, which may be nil, is of a request's pools and at least of its size.
func covers(grant *allocator.Grant, r *allocator.Request) bool {
	if grant == nil {
		return false
	}
	had := grant.Request()
	return had.Pool == r.Pool && had.Shared == r.Shared && had.CPUs >= r.CPUs
}

// assign notes that the allocator has given a container what it asks for.
func (n *Node) assign(c *container, grant *allocator.Grant, origin request.Origin) {
	c.origin = origin
	c.earlier = bitset.Set{}
	c.noteTraces(grant)
	if !grant.Exclusive() {
		c.sandbox.lastPool = grant.SharedPool()
	}
	if r := grant.Request(); r.ChoosesNode() {
		c.home = grant.Nodes()
	}
	n.stopWaiting(c)
	n.changed(c.sandbox.pod)
	if grant.InSet() && n.allocator.Lacks(c.owner()) {
		n.placeAgain(c)
	}
}

// noteTraces remembers what a grant leaves on a container's cgroup, so that it is undone once the grant has ended.
func (c *container) noteTraces(grant *allocator.Grant) {
	c.resetMems = c.resetMems || !grant.Mems().Empty()
	c.mayHaveRecords = c.mayHaveRecords || grant.Exclusive()
}

// placeAgain has Settle place a container anew.
func (n *Node) placeAgain(c *container) {
	n.wait(c, errUnplaced)
	n.roomFreed = true
}

// wait leaves a container that cannot be refused on what it has, or else in the shared pool, until there is room.
func (n *Node) wait(c *container, cause error) {
	if !n.holdsCPUs(c) {
		grant := n.allocator.Park(bareRequest(&c.asks.Request))
		c.sandbox.lastPool = grant.SharedPool()
	}
	c.waiting = cause
	n.waiting[c] = struct{}{}
	n.changed(c.sandbox.pod)
}

func (n *Node) stopWaiting(c *container) {
	c.waiting = nil
	delete(n.waiting, c)
}

// refillBudget gives the containers that share their pod's CPUs those which a sibling has left.
func (n *Node) refillBudget(s *sandbox) {
	for _, c := range s.containers {
		if c.asks.Request.Scope == allocator.PodBudgetScope && !c.replaced && n.allocator.Lacks(c.owner()) {
			n.placeAgain(c)
		}
	}
}

// Settle serves the containers that wait, the oldest first, if anything has happened that could let them in.
func (n *Node) Settle() {
	for n.roomFreed && len(n.waiting) > 0 {
		n.roomFreed = false // any placement sets it again, since that request no longer weighs on the shared pool
		queue := slices.SortedFunc(maps.Keys(n.waiting), inOrderOfService)
		refused := map[allocator.Shape]error{}
		for _, c := range queue {
			n.serve(c, refused)
		}
	}
	n.roomFreed = false
}

// inOrderOfService puts first those that ask for a shared pool, so that grants leave room for their requests.
func inOrderOfService(a, b *container) int {
	rank := func(c *container) int { return min(c.asks.Request.CPUs, 1) }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.arrival, b.arrival))
}

// serve tries to place a waiting container. It spares the search if one like it has just been refused.
func (n *Node) serve(c *container, refused map[allocator.Shape]error) {
	if c.unresolved != nil || c.asks.Forbidden != nil || c.asks.Request.Claims != nil ||
		n.allocator.HoldsAny(c.sandbox.UID) {
		n.keepWaiting(c, n.place(c, allocator.NoDetail))
		return
	}
	r := n.requestOf(c)
	shape := r.Shape()
	if refused[shape] == nil {
		refused[shape] = n.place(c, allocator.NoDetail)
	}
	n.keepWaiting(c, refused[shape])
}

// keepWaiting notes why a container still waits, unless cause is nil.
func (n *Node) keepWaiting(c *container, cause error) {
	if cause == nil {
		return
	}
	if cause.Error() != c.waiting.Error() {
		n.changed(c.sandbox.pod)
	}
	c.waiting = cause
}
