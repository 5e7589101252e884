package allocator

import (
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// A bid asks for one holding.
type bid struct {
	request *Request // its count is the size of the holding
	holder  Holder
	before  *holding // that it is to replace, if any
	donor   *holding // of the same pod and in use, but ready to give up its CPUs
}

func (b *bid) replaces(h *holding) bool { return b.before != nil && h.holder == b.before.holder }

// with returns a bid that differs in its request.
func (b bid) with(r Request) *bid {
	b.request = &r
	return &b
}

// decide works out the holding that meets a bid, and changes nothing.
func (a *Allocator) decide(b *bid) (*holding, *Refusal) {
	e, refusal := a.decideExtent(b)
	if refusal != nil {
		return nil, refusal
	}
	if refusal := a.checkPaidFor(b, e); refusal != nil {
		return nil, refusal
	}
	h := &holding{extent: e, holder: b.holder, request: *b.request}
	if b.before != nil {
		h.former = b.before.former
	}
	return h, nil
}

func (a *Allocator) decideExtent(b *bid) (extent, *Refusal) {
	r := b.request
	shrinks := b.before.isInUse() && r.CPUs <= b.before.cpus.Len()
	if shrinks && r.Pool == b.before.request.Pool {
		// Keeping or giving back CPUs needs no one's leave, even if the pool is gone.
		return a.shrink(b), nil
	}
	p, refusal := a.layout.admitExclusive(r)
	if refusal != nil {
		return extent{}, refusal
	}
	if p.DRA {
		return extent{}, refuse(BadRequest, "pool %q serves only claims; "+
			"ask with a ResourceClaim, or use another pool", p.Name)
	}
	if !r.Fixed.Empty() {
		return a.takeFixed(b)
	}
	if shrinks {
		return a.shrink(b), nil
	}
	if refusal := a.checkWithinFigure(b); refusal != nil {
		return extent{}, refusal
	}
	if r.SMTOptional {
		return a.takeOrFallBack(b, p)
	}
	return a.takeAffordable(b, p)
}

// takeOrFallBack takes whole cores if the SMT option cannot be had. It notes that in the bid's request.
func (a *Allocator) takeOrFallBack(b *bid, p *pool) (extent, *Refusal) {
	// Siblings among its earlier CPUs mean that it has fallen back before, or a scheduler has for it.
	if !a.layout.hw.hasSiblings(b.request.Earlier) {
		first := *b.request
		first.Detail = NoDetail
		if e, refusal := a.takeAffordable(b.with(first), p); refusal == nil {
			return e, nil
		}
	}
	b.request.SMT = config.SMTWholeCores
	return a.takeAffordable(b, p)
}

func (l *Layout) admit(name, namespace string) (*pool, *Refusal) {
	p := l.pools[name]
	if p == nil {
		return nil, refuse(BadRequest, "this node has no pool %.64q", name)
	}
	if err := p.CheckOpenTo(namespace); err != nil {
		return nil, refuse(Namespace, "%v", err)
	}
	return p, nil
}

// admitExclusive returns the pool of a request for exclusive CPUs, if it may use all the pools that it names.
func (l *Layout) admitExclusive(r *Request) (*pool, *Refusal) {
	p, refusal := l.admit(r.Pool, r.Namespace)
	if refusal != nil {
		return nil, refusal
	}
	if p.Type != config.Exclusive {
		return nil, refuse(BadRequest, "pool %q is no longer exclusive", r.Pool)
	}
	if r.Shared == "" {
		return p, nil
	}
	extra, refusal := l.admit(r.Shared, r.Namespace)
	if refusal != nil {
		return nil, refusal
	}
	if extra.Type == config.Exclusive {
		return nil, refuse(BadRequest, "shared: %q is an exclusive pool; name a shared one", r.Shared)
	}
	return p, nil
}

func (a *Allocator) takeFixed(b *bid) (extent, *Refusal) {
	r := b.request
	taken := a.held.set
	if b.before != nil && b.before.phase != remembered {
		taken = a.held.without(b.before.held())
	}
	busy := r.Fixed.And(taken).Or(r.Fixed.Minus(a.layout.hw.online))
	if busy.Empty() {
		return a.layout.newExtent(r.Fixed, bitset.Set{}, chosen), nil
	}
	free := a.layout.pools[r.Pool].cpus.Minus(taken).String()
	if free == "" {
		free = "none"
	}
	return extent{}, refuse(NoRoom, "the kubelet gave it CPU %s, but %s is offline or another container's; "+
		"free in pool %q: %s; check that no two pools share a core", r.Fixed, busy, r.Pool, free)
}

// shrink keeps the best aligned part of the holding that a bid replaces.
func (a *Allocator) shrink(b *bid) extent {
	l := a.layout
	r := b.request
	before := b.before.extent
	if r.CPUs == before.cpus.Len() {
		return before
	}
	c := l.candidatesWithin(r, before.cpus)
	var cpus bitset.Set
	for _, try := range slices.Concat(a.steeringsOf(b), unsteered) {
		if cpus.Empty() {
			c.steering = try
			cpus, _ = c.choose(r.CPUs)
		}
	}
	idle := l.idleSiblingsFor(r.Placement, cpus).And(before.held())
	return l.newExtent(cpus, idle, shrunk)
}

// candidatesWithin returns those of a choice among CPUs that are held already, which cannot fail.
func (l *Layout) candidatesWithin(r *Request, cpus bitset.Set) *candidates {
	c := &candidates{
		hw:          l.hw,
		free:        cpus,
		holdable:    l.hw.online,
		limit:       unlimited,
		deviceNodes: l.hw.nodeIndexes(r.DeviceNodes),
	}
	// Only the wish to spread carries over: any demand could make it fail.
	if r.NUMA == config.NUMASpread {
		c.NUMA = r.NUMA
	}
	if r.L3 == config.L3Spread {
		c.L3 = r.L3
	}
	return c
}
