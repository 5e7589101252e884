package allocator

import (
	"maps"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// SetLayout changes the pools or the machine. Holdings keep their CPUs, but for
// those that are now offline; placing their requests again makes up the loss.
// A container that has lost all of its CPUs has no grant until then.
func (a *Allocator) SetLayout(layout *Layout) {
	usableBefore := a.layout.hw.online.Minus(a.layout.reserved)
	appeared := layout.hw.online.Minus(usableBefore)
	a.layout = layout
	a.version++
	uids := slices.Collect(maps.Keys(a.pods))
	for _, uid := range uids {
		if a.pod(uid).dealt != nil {
			a.edit(uid).dealt = nil
		}
		for _, h := range slices.Clone(a.pod(uid).holdings) {
			after := layout.carryOver(h, appeared)
			if after.cpus.Empty() {
				a.dropHolding(h.holder)
			} else {
				a.putHolding(after)
			}
		}
	}
	// The grants come second, since one on a claim follows a holding that is not its pod's.
	for _, uid := range uids {
		for _, g := range a.pod(uid).grantList() {
			a.carryGrantOver(g)
		}
	}
	a.followMemory()
}

// carryOver fits a holding to a new layout, in which containers could run on some CPUs that have appeared.
func (l *Layout) carryOver(h *holding, appeared bitset.Set) *holding {
	r := &h.request
	cpus := h.cpus.And(l.hw.online)
	idle := h.idleSiblings.And(l.hw.online)
	// Of its caches it takes only the new CPUs: the others are idle already, or were never its to keep.
	inCaches := l.idleSiblingsFor(config.Placement{L3: r.L3, SMT: config.SMTAny}, cpus.Or(idle)).And(appeared)
	inCores := l.idleSiblingsFor(config.Placement{SMT: r.SMT}, cpus)
	after := *h
	after.extent = l.moved(h.extent, cpus, idle.Or(inCaches).Or(inCores))
	if h.phase == keptForPod && !l.keeps(h.holder, r) {
		after.phase = remembered
	}
	return &after
}

// carryGrantOver has a grant follow its holding, without binding its memory anew.
func (a *Allocator) carryGrantOver(g *Grant) {
	after := *g
	a.leaveMemoryToKubelet(&after)
	if !g.Exclusive() {
		if !after.mems.Equal(g.mems) {
			a.putGrant(&after)
		}
		return
	}
	h := a.holdingSeenBy(g)
	if h == nil {
		a.dropGrant(g.request.Owner)
		return
	}
	after.extent = h.extent
	a.putGrant(&after)
}
