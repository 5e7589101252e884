package allocator

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// take chooses new CPUs, or more around those that are in use.
func (a *Allocator) take(b *bid, p *pool) (extent, *Refusal) {
	l := a.layout
	r := b.request
	c := a.candidatesFor(b, p)
	if r.NUMA == config.NUMADevice && c.deviceNodes.Empty() && p.whyEmpty == "" {
		return extent{}, refuse(NUMA, "numa: device, but the container has no device on a known NUMA node; "+
			"name one with near:, or use numa: prefer")
	}
	if r.Detail == NoDetail && c.plainlyLack(r.CPUs-c.kept.Len()) {
		return extent{}, refuseBriefly(r)
	}
	if p.MaxPerNamespace > 0 {
		c.limit.held = max(0, p.MaxPerNamespace-a.heldByNamespace(b).Len())
	}
	if r.WholeNodes {
		return a.takeWholeNodesForMemory(b, p, c)
	}
	added, origin, ok := a.choose(b, c)
	if !ok {
		return extent{}, a.explainRefusal(b, p, c)
	}
	cpus := added.Or(c.kept)
	if l.hw.tooWide(r, cpus) {
		return extent{}, refuseWidth(r)
	}
	idle := l.idleSiblingsFor(r.Placement, added)
	if !c.kept.Empty() {
		idle = idle.Or(b.before.idleSiblings)
		origin = grown
	}
	e := l.newExtent(cpus, idle, origin)
	e.podNodes = l.hw.nodeIDs(c.podNodes)
	e.forMemory = c.mustHold != nil
	return e, nil
}

// choose returns the CPUs to add to those that are kept. It leaves the candidates with the steering of its last try.
func (a *Allocator) choose(b *bid, c *candidates) (cpus bitset.Set, from origin, ok bool) {
	for _, try := range a.steeringsOf(b) {
		c.steering = try
		cpus, from, ok = a.chooseAsSteered(b, c)
		if ok && !a.layout.hw.tooWide(b.request, cpus.Or(c.kept)) {
			break
		}
	}
	return cpus, from, ok
}

// chooseAsSteered returns preferred CPUs if they will do, or else the best.
func (a *Allocator) chooseAsSteered(b *bid, c *candidates) (bitset.Set, origin, bool) {
	need := b.request.CPUs - c.kept.Len()
	for _, preferred := range a.preferences(b, c) {
		cpus, ok := c.limitedTo(preferred.cpus).choose(need)
		if ok && !a.layout.hw.tooWide(b.request, cpus.Or(c.kept)) {
			return cpus, preferred.origin, true
		}
	}
	cpus, ok := c.choose(need)
	return cpus, chosen, ok
}

// A preference is CPUs to choose from before all others, and the reason.
type preference struct {
	cpus   bitset.Set
	origin origin
}

// preferences lists those of a bid, the strongest first.
func (a *Allocator) preferences(b *bid, c *candidates) []preference {
	hw := a.layout.hw
	r := b.request
	var list []preference
	if earlier := b.earlier(); c.kept.Empty() && earlier.cpus.Len() == r.CPUs {
		list = append(list, earlier)
	}
	if b.donor != nil {
		cpus := b.donor.held()
		if !c.deviceNodes.Empty() {
			cpus = cpus.And(hw.cpusOn(r.DeviceNodes))
		}
		list = append(list, preference{cpus: cpus, origin: fromBudget})
	}
	if !r.Nodes.Empty() {
		list = append(list, preference{cpus: hw.cpusOn(r.Nodes), origin: chosen})
	}
	if r.Apart {
		others := a.heldWhere(func(h *holding) bool { return h.request.Apart && h.holder.PodUID != r.PodUID })
		nodes, _ := hw.span(others)
		list = append(list, preference{cpus: c.free.Minus(hw.cpusOn(hw.nodeIDs(nodes))), origin: chosen})
	}
	return list
}

// earlier returns the CPUs that the bidder had, or that a scheduler chose for it.
func (b *bid) earlier() preference {
	switch {
	case b.before != nil:
		return preference{cpus: b.before.cpus, origin: returned}
	case b.request.Planned:
		return preference{cpus: b.request.Earlier, origin: planned}
	}
	return preference{cpus: b.request.Earlier, origin: returned}
}

// candidatesFor gathers what a bid may choose from, and at what price, but for its namespace's limit.
func (a *Allocator) candidatesFor(b *bid, p *pool) *candidates {
	l := a.layout
	r := b.request
	own := a.stakeOf(b)
	paidFor := a.held.set
	if b.before != nil && b.before.phase == keptForPod {
		paidFor = a.held.without(b.before.held()) // it is about to be replaced, so it counts against no limit
	}
	c := a.poolCandidates(p, a.held.without(own.reusable...), paidFor, a.shiftOf(b))
	c.Placement = r.Placement
	c.kept = own.kept
	c.free = c.free.Minus(own.kept)
	c.holdable = c.holdable.Or(own.kept)
	c.earlier = r.Earlier.Or(own.earlier)
	c.podNodes, _ = l.hw.span(own.beside)
	if !r.Within.Empty() {
		c.free = c.free.And(r.Within)
	}
	if !r.DeviceNodes.Empty() {
		c.deviceNodes = l.hw.nodeIndexes(r.DeviceNodes)
	}
	return c
}

// poolCandidates gathers what a pool has beside the CPUs that are taken, whoever asks.
func (a *Allocator) poolCandidates(p *pool, taken, paidFor bitset.Set, s shift) *candidates {
	l := a.layout
	lendable := l.shared.cpus.Minus(paidFor).Len() - l.sharedFloor(a.sharedDemandAfter(s))
	c := &candidates{
		hw:         l.hw,
		free:       p.grantable.Minus(taken),
		holdable:   p.holdable.Minus(taken),
		hostOnly:   l.hostOnly,
		paidFor:    paidFor,
		borrowed:   l.shared.cpus,
		limit:      cost{borrowed: max(0, lendable), held: unlimited.held},
		remembered: a.unused.set,
	}
	c.setFloors(l, a.domains.after(s))
	return c
}

// A stake is what a bidder's pod has already.
type stake struct {
	kept     bitset.Set   // in use by the bidder
	earlier  bitset.Set   // to prefer
	reusable []bitset.Set // held, but not against the bidder
	beside   bitset.Set   // in use by the pod's other holders
}

func (a *Allocator) stakeOf(b *bid) stake {
	var s stake
	for _, h := range a.pod(b.holder.PodUID).holdings {
		switch {
		case b.replaces(h) && b.before.isInUse():
			s.kept = h.cpus
			s.earlier = s.earlier.Or(h.idleSiblings)
			s.reusable = append(s.reusable, h.held())
		case h.phase == keptForPod || h == b.donor:
			s.earlier = s.earlier.Or(h.cpus)
			s.reusable = append(s.reusable, h.held())
		case b.replaces(h):
			s.earlier = s.earlier.Or(h.cpus)
		}
		if h.phase == inUse && !b.replaces(h) {
			s.beside = s.beside.Or(h.cpus)
		}
	}
	return s
}

// heldByNamespace returns what counts against the limit of a bidder's namespace.
func (a *Allocator) heldByNamespace(b *bid) bitset.Set {
	return a.heldWhere(func(h *holding) bool {
		if b.replaces(h) && !b.before.isInUse() {
			return false
		}
		return h.request.Namespace == b.request.Namespace && h.request.Pool == b.request.Pool
	})
}
