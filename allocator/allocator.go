package allocator

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/topology"
)

// Allocator holds one node's grants. It is not safe for concurrent use.
//
// A call for one container can change the grants of others in its pod, so read them again afterwards.
type Allocator struct {
	layout    *Layout
	hugepages topology.Hugepages // nil until the kernel's counts are known; never changed in place
	pageSizes []int64            // those of which it has any
	ledger
}

// New returns an allocator with nothing granted.
func New(layout *Layout) *Allocator {
	return &Allocator{layout: layout, ledger: newLedger()}
}

// Fork returns a cheap copy. Both may then change, in different goroutines too. Fork itself writes to a.
func (a *Allocator) Fork() *Allocator {
	return &Allocator{layout: a.layout, hugepages: a.hugepages, pageSizes: a.pageSizes, ledger: a.fork()}
}

// Layout returns the layout in force.
func (a *Allocator) Layout() *Layout { return a.layout }

// SetHugepages takes the kernel's counts as they are now, in place of the machine's totals; a node and size that it
// does not list has none. Until it is called, or after nil, all of the machine's hugepages count as free. It changes
// no grant, and it keeps the map, which must not change afterwards.
func (a *Allocator) SetHugepages(pages topology.Hugepages) {
	a.hugepages = pages
	a.pageSizes = pageSizesOf(pages)
}

// Version changes whenever the result of CPUsOf may have changed.
func (a *Allocator) Version() uint64 { return a.version }

// Grant returns a running container's grant, or nil.
func (a *Allocator) Grant(o Owner) *Grant { return a.pod(o.PodUID).grants[o.Container] }

// Held lists the unused holdings that are kept for a pod, each as a grant to its last user.
func (a *Allocator) Held(podUID string) []*Grant {
	var grants []*Grant
	for _, h := range a.pod(podUID).holdings {
		if h.phase == keptForPod {
			g := exclusiveGrant(&h.request, h)
			g.mems = h.lastMems
			if h.isSet() {
				g.set = h.cpus
			}
			a.leaveMemoryToKubelet(g)
			grants = append(grants, g)
		}
	}
	return grants
}

// HoldsAny reports whether any CPU is in use by a pod, or kept for it.
func (a *Allocator) HoldsAny(podUID string) bool {
	for _, h := range a.pod(podUID).holdings {
		if h.phase != remembered {
			return true
		}
	}
	return false
}

// Outlives reports whether a grant's holding would be kept for its pod after a Stop, under the layout in force.
func (a *Allocator) Outlives(g *Grant) bool {
	return g.Exclusive() && a.layout.keeps(g.holder, &g.request)
}

// Park puts a container that cannot be refused in the shared pool, whatever its namespace.
func (a *Allocator) Park(r Request) *Grant {
	r.Placement = config.Placement{Pool: config.SharedPool}
	r.Traits = Traits{}
	g := sharedGrant(&r, config.SharedPool)
	a.useSharedPool(g)
	return g
}

// SetMemoryLimit gives a container that has exclusive CPUs a new memory limit. Only its memory's binding can change.
// The error is a *Refusal of memory: strict, and then nothing has changed.
func (a *Allocator) SetMemoryLimit(o Owner, bytes int64) error {
	g := a.Grant(o)
	r := g.request
	if r.showsPodLimit(ordinary) {
		r.PodMemoryLimit = bytes // the pod's limit is what has changed
	}
	r.MemoryLimit = bytes
	r.Detail = FullDetail
	refusal := a.change(&r, func(a *Allocator) *Refusal {
		a.use(&r, a.holdingSeenBy(g), g.joined)
		return nil
	})
	if refusal != nil {
		return refusal
	}
	return nil
}

// change makes a change for a request, which its memory option may yet refuse.
func (a *Allocator) change(r *Request, apply func(*Allocator) *Refusal) *Refusal {
	if r.Memory == config.MemoryStrict {
		return a.strictly(r, apply)
	}
	return apply(a)
}

// Stop ends a container's grant. A holding that it was the last to use is kept
// for the pod, or else freed and remembered for the container's return.
func (a *Allocator) Stop(o Owner) {
	g := a.Grant(o)
	if g == nil {
		return
	}
	a.dropGrant(o)
	if g.InSet() {
		a.leaveSet(g)
	} else if g.Exclusive() && g.holder.Kind != ClaimHolder {
		a.release(g)
	}
	a.passOnPromises(g)
}

// Forget drops a container's grant and its own holding. One that lasts until the pod ends stays.
func (a *Allocator) Forget(o Owner) {
	a.Stop(o)
	a.dropHolding(containerHolder(o))
}

// ForgetPod drops all that is granted, held or remembered for a pod.
func (a *Allocator) ForgetPod(podUID string) { a.dropPod(podUID) }

// hold records a holding in place of the one that it was made from, which may be nil or another holder's.
func (a *Allocator) hold(before, after *holding) {
	if before != nil {
		a.dropHolding(before.holder)
	}
	a.putHolding(after)
}

// use gives a container the CPUs of a holding that is in the ledger, and binds its memory.
func (a *Allocator) use(r *Request, h *holding, joined bool) {
	g := exclusiveGrant(r, h)
	g.joined = joined
	g.binding = a.bindMemory(g)
	a.leaveMemoryToKubelet(g)
	a.putGrant(g)
}

// useSharedPool records a grant without exclusive CPUs, and frees any that its container held.
func (a *Allocator) useSharedPool(g *Grant) {
	if before := a.Grant(g.request.Owner); before != nil && !before.Exclusive() {
		a.dropGrant(g.request.Owner) // so that its siblings do not take up promises which it keeps
	}
	a.Forget(g.request.Owner)
	a.putGrant(g)
	a.noteFigures(&g.request)
}

// release follows the end of an exclusive grant.
func (a *Allocator) release(g *Grant) {
	before := a.holding(g.holder)
	if g.holder.Kind == PodHolder && g.request.Scope == PodScope {
		before = before.leftBy(g.request.Container, bitset.Set{})
		a.putHolding(before)
	}
	after := *before
	after.request = g.request
	after.lastMems = g.mems
	after.phase = remembered
	if g.request.Scope != PodScope {
		// A budget is the pod's only while it is in use.
		after.holder = containerHolder(g.request.Owner)
	}
	members := a.pod(g.holder.PodUID).members
	stillUsed := g.holder.Kind == PodHolder && len(members) > 0
	if !stillUsed {
		if a.Outlives(g) {
			after.phase = keptForPod
		}
		a.hold(before, &after)
		return
	}
	if g.request.Scope == PodScope {
		return
	}
	if len(members) == 1 {
		alone := *a.Grant(Owner{PodUID: g.holder.PodUID, Container: members[0]})
		alone.joined = false
		a.putGrant(&alone)
	}
	a.putHolding(&after) // in case the others stop too, and this container is the first to return
}
