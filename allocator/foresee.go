package allocator

import (
	"github.com/corral-nri/corral/internal/base/bitset"
)

// These methods let a scheduler repeat a node's decisions.

// TryPod places a pod's containers, in their order of starting, on a fork that has first forgotten
// the pod. It returns that fork, and each request's grant as it stands at the end or, for an init
// container, as it ran. With a *Refusal there is no fork, and len(grants) is the index of the refused request.
func (a *Allocator) TryPod(rs []Request) (after *Allocator, grants []*Grant, err error) {
	after = a.Fork()
	if len(rs) > 0 {
		after.ForgetPod(rs[0].PodUID)
	}
	grants = make([]*Grant, 0, len(rs))
	for i := range rs {
		g, err := after.Place(rs[i])
		if err != nil {
			return nil, grants, err
		}
		grants = append(grants, g)
		if rs[i].Init {
			after.endInit(g)
		}
	}
	for i := range rs {
		if g := after.Grant(rs[i].Owner); g != nil && !rs[i].Init {
			grants[i] = g
		}
	}
	return after, grants, nil
}

func (a *Allocator) endInit(g *Grant) {
	owner := g.request.Owner
	if a.Outlives(g) {
		a.Stop(owner)
	} else {
		a.Forget(owner) // or the containers after it would avoid its CPUs
	}
	if g.Exclusive() {
		a.refitBudget(owner.PodUID, bitset.Set{})
	}
}

// Reserve records a grant that was made, or is to be made, elsewhere. It finds
// the holder as Adopt does, but checks nothing, so holdings may overlap.
// For a member of a set, cpus are the whole set.
func (a *Allocator) Reserve(r Request, cpus, idleSiblings bitset.Set) {
	cpus = cpus.And(a.layout.hw.online)
	if cpus.Empty() {
		pool := r.Pool
		if (r.Scope == PodBudgetScope || r.Scope == PodSetScope) && r.CPUs > 0 {
			pool = r.fallbackPool()
		}
		a.useSharedPool(sharedGrant(&r, pool))
		return
	}
	if r.Scope == PodSetScope {
		a.reserveInSet(&r, cpus, idleSiblings)
		return
	}
	g := a.holdAsGiven(&r, cpus, idleSiblings)
	g.binding = a.bindMemory(g)
	a.putGrant(g)
	a.noteFigures(&r)
}

// ReserveOn records that a shared container is bound to some NUMA nodes, and checks nothing.
func (a *Allocator) ReserveOn(r Request, nodes bitset.Set) { a.useSharedPool(a.boundGrant(&r, nodes)) }

// Slack is how many thousandths of a CPU the shared pool has above its floor. Below 0, nothing can borrow from it.
func (a *Allocator) Slack() int64 {
	shared := a.layout.shared
	floor := max(1000, 1000*int64(shared.Min), a.sharedDemand())
	return 1000*int64(shared.cpus.Minus(a.held.set).Len()) - floor
}

// Borrows reports whether an owner uses or idles any of the shared pool's CPUs exclusively.
func (a *Allocator) Borrows(o Owner) bool {
	g := a.Grant(o)
	return g != nil && g.held().Intersects(a.layout.shared.cpus)
}

// Unheld counts the CPUs that an exclusive pool could still choose from.
func (a *Allocator) Unheld(pool string) int {
	if p := a.layout.pools[pool]; p != nil {
		return a.layout.source(p).Minus(a.held.set).Len()
	}
	return 0
}

// Extent counts the NUMA nodes and the L3 caches of some grants together.
func (l *Layout) Extent(grants []*Grant) (nodes, caches int) {
	var cpus bitset.Set
	for _, g := range grants {
		cpus = cpus.Or(g.cpus).Or(g.set)
	}
	inNodes, inCaches := l.hw.span(cpus)
	return inNodes.Len(), inCaches.Len()
}
