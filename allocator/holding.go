package allocator

import (
	"maps"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// HolderKind is the kind of thing that holds CPUs.
type HolderKind uint8

// The kinds of holder.
const (
	ContainerHolder HolderKind = iota
	PodHolder
	ClaimHolder
)

// Holder is what a holding belongs to. It has at most one.
type Holder struct {
	Kind      HolderKind
	PodUID    string // for a claim, its own key in the ledger
	Container string // empty for a pod or a claim
}

func containerHolder(o Owner) Holder {
	return Holder{Kind: ContainerHolder, PodUID: o.PodUID, Container: o.Container}
}

func podHolder(podUID string) Holder { return Holder{Kind: PodHolder, PodUID: podUID} }

type phase uint8

const (
	inUse      phase = iota
	keptForPod       // unused, and kept from other pods
	remembered       // unused, and free for anyone
)

// origin is how a holding came by its CPUs.
type origin uint8

const (
	chosen origin = iota
	returned
	adopted
	grown
	shrunk
	planned
	fromBudget
)

// An extent is where some exclusive CPUs lie, and why.
type extent struct {
	cpus         bitset.Set
	idleSiblings bitset.Set
	nodes        bitset.Set // by the kernel's IDs
	caches       int
	set          bitset.Set // all of a pod's set, where cpus are a member's part of it

	origin   origin
	podNodes bitset.Set // where the pod already ran, when the CPUs were chosen

	forMemory bool // only nodes that could hold its memory were in question
}

func (e *extent) held() bitset.Set { return e.cpus.Or(e.idleSiblings) }

// A holding is CPUs taken from a pool. Once in the ledger it is immutable.
type holding struct {
	extent
	holder Holder
	phase  phase
	// request is the one that last sized it or, if it is unused, that of its last user.
	request  Request
	lastMems bitset.Set // of its last user, if it is unused
	// former has the containers that have used a pod's holding and stopped, each with the slice that it had, if any.
	former map[string]bitset.Set
}

func (h *holding) hasServed(container string) bool {
	_, served := h.former[container]
	return served
}

// leftBy returns a copy of a pod's holding that remembers a container.
func (h *holding) leftBy(container string, slice bitset.Set) *holding {
	after := *h
	after.former = make(map[string]bitset.Set, len(h.former)+1)
	maps.Copy(after.former, h.former)
	after.former[container] = slice
	return &after
}

// isInUse accepts nil, which is no holding.
func (h *holding) isInUse() bool { return h != nil && h.phase == inUse }

// isBudget reports whether it is a pod's, and gives way to the pod's containers that hold their own.
func (h *holding) isBudget() bool {
	return h != nil && h.holder.Kind == PodHolder && h.request.Scope == PodBudgetScope
}

// isSet reports whether it is a pod's, of which the pod's containers have parts.
func (h *holding) isSet() bool {
	return h != nil && h.holder.Kind == PodHolder && h.request.Scope == PodSetScope
}

// newExtent works out the nodes and caches of some CPUs.
func (l *Layout) newExtent(cpus, idleSiblings bitset.Set, origin origin) extent {
	nodes, caches := l.hw.span(cpus)
	e := extent{
		cpus:         cpus,
		idleSiblings: idleSiblings.Minus(cpus),
		nodes:        l.hw.nodeIDs(nodes),
		caches:       caches.Len(),
		origin:       origin,
	}
	standIn := len(l.hw.caches) - 1
	if caches.Has(standIn) {
		e.caches--
	}
	return e
}

// moved returns an extent with other CPUs, and the same history.
func (l *Layout) moved(e extent, cpus, idleSiblings bitset.Set) extent {
	after := l.newExtent(cpus, idleSiblings, e.origin)
	after.podNodes = e.podNodes
	after.forMemory = e.forMemory
	return after
}

// idleSiblingsFor returns the CPUs that must idle beside cpus.
func (l *Layout) idleSiblingsFor(p config.Placement, cpus bitset.Set) bitset.Set {
	var idle bitset.Set
	if p.L3 == config.L3Exclusive {
		_, caches := l.hw.span(cpus)
		for cache := range caches.All() {
			idle = idle.Or(l.hw.caches[cache].Minus(l.reserved))
		}
	}
	if p.SMT != config.SMTAny {
		idle = idle.Or(l.hw.wholeCores(cpus))
	}
	return idle.Minus(cpus)
}

// keeps reports whether a holding is kept for its pod once nothing uses it.
func (l *Layout) keeps(holder Holder, r *Request) bool {
	if holder.Kind == PodHolder && (r.Scope == PodScope || r.Scope == PodSetScope) {
		return true
	}
	p := l.pools[r.Pool]
	return p != nil && p.HoldForPod && holder.Kind != ClaimHolder
}
