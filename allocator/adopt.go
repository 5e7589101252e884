package allocator

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// Observed is where a container was running when corral connected.
type Observed struct {
	CPUs, Mems bitset.Set
	// IdleSiblings come from a record of the grant, and add to those that its placement calls for.
	IdleSiblings bitset.Set
	// Set is all of its pod's set, from a record too.
	Set bitset.Set
	// Doubtful marks CPUs that may be a shared pool's rather than its own.
	Doubtful bool
}

// Adopt makes a grant of what a container already has, whatever its pool or
// alignment. It returns nil if the CPUs are offline or another container's, or
// if they would leave others nowhere to run.
//
// A container of a pod scope joins its pod's holding if it runs on just those
// CPUs, whatever its count. If it runs on others, it holds them itself.
func (a *Allocator) Adopt(r Request, o Observed) *Grant {
	var g *Grant
	switch {
	case r.Claims != nil:
		g = a.adoptOnClaims(&r, o.CPUs)
	case r.Scope == PodSetScope:
		g = a.adoptInSet(&r, o)
	case a.matchesPodHolding(&r, o.CPUs) || a.mayAdopt(o):
		g = a.holdAsGiven(&r, o.CPUs, o.IdleSiblings.And(a.layout.hw.online))
	}
	if g == nil {
		return nil
	}
	g.binding = a.bindAsFound(g, o.Mems)
	a.leaveMemoryToKubelet(g)
	a.putGrant(g)
	a.noteFigures(&r)
	return g
}

func (a *Allocator) mayAdopt(o Observed) bool {
	online := a.layout.hw.online
	if o.CPUs.Empty() || !o.CPUs.Within(online) || o.CPUs.Intersects(a.running.set) {
		return false
	}
	if online.Within(a.running.set.Or(o.CPUs)) {
		return false
	}
	return !o.Doubtful || !a.emptiesSharedPool(o.CPUs)
}

func (a *Allocator) emptiesSharedPool(cpus bitset.Set) bool {
	for _, p := range a.layout.pools {
		left := p.cpus.Minus(a.held.set)
		if p.Type == config.Shared && !left.Empty() && left.Within(cpus) {
			return true
		}
	}
	return a.CPUsOf(config.SharedPool).Within(cpus)
}

func (a *Allocator) matchesPodHolding(r *Request, cpus bitset.Set) bool {
	holder := r.holder()
	h := a.holding(holder)
	return holder.Kind == PodHolder && h != nil && !h.isSet() && h.cpus.Equal(cpus)
}

// holdAsGiven records a holding of CPUs that were chosen elsewhere, in place of all
// that the container had. It returns a grant of them, which is not yet in the ledger.
func (a *Allocator) holdAsGiven(r *Request, cpus, idleSiblings bitset.Set) *Grant {
	l := a.layout
	a.Forget(r.Owner)
	h := &holding{holder: r.holder(), request: *r}
	pods := a.holding(podHolder(r.PodUID))
	if a.matchesPodHolding(r, cpus) {
		h.request = pods.request
		h.former = pods.former
		h.extent = l.moved(pods.extent, cpus, pods.idleSiblings.Or(idleSiblings))
	} else {
		h.extent = l.newExtent(cpus, l.idleSiblingsFor(r.Placement, cpus).Or(idleSiblings), adopted)
		if pods != nil {
			h.holder = containerHolder(r.Owner)
		}
	}
	g := exclusiveGrant(r, h)
	if h.holder.Kind == ContainerHolder {
		a.putHolding(h)
		return g
	}
	g.joined = a.comesSecond(r.Owner)
	a.setPodHolding(r.PodUID, pods, h)
	return g
}

// Keep restores, from a record, a holding that was kept for a pod with nothing running on it. It returns
// false, and changes nothing, if the holder has a holding already, if the layout would not keep this
// one, or if any of the CPUs is offline or held by another pod.
func (a *Allocator) Keep(r Request, cpus, idleSiblings bitset.Set) bool {
	l := a.layout
	holder := r.holder()
	if a.holding(holder) != nil {
		return false
	}
	if r.Scope == PodBudgetScope {
		holder = containerHolder(r.Owner) // a budget is the pod's only while it is in use
	}
	if a.holding(holder) != nil || !l.keeps(holder, &r) {
		return false
	}
	if holder.Kind == PodHolder && len(a.pod(r.PodUID).members) > 0 {
		return false
	}
	othersHold := a.heldWhere(func(h *holding) bool { return h.holder.PodUID != r.PodUID })
	if cpus.Empty() || !cpus.Within(l.hw.online) || cpus.Intersects(othersHold) {
		return false
	}
	idle := l.idleSiblingsFor(r.Placement, cpus).Or(idleSiblings.And(l.hw.online))
	a.putHolding(&holding{
		extent:  l.newExtent(cpus, idle, adopted),
		holder:  holder,
		phase:   keptForPod,
		request: r,
		former:  map[string]bitset.Set{r.Container: {}},
	})
	return true
}
