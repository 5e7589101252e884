package allocator

import (
	"slices"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// A deal is all that the parts of a set depend on, beside each member's own request and slice. It is immutable.
type deal struct {
	set       *holding
	rest      *holding // nil if the slices leave nothing
	spokenFor bool     // one container requests all of the set
}

// dealSet brings the members' grants up to date with their set, and with each other.
func (a *Allocator) dealSet(set *holding) *deal {
	p := a.edit(set.holder.PodUID)
	rest := set.cpus.Minus(p.sums.sliced)
	requestsAll := func(figure sum[int64]) bool { return figure.key >= 1000*int64(set.cpus.Len()) }
	d := &deal{set: set, rest: a.layout.partOf(set, rest), spokenFor: slices.ContainsFunc(p.sums.figures, requestsAll)}
	before := p.dealt
	p.dealt = d
	if before == nil || !before.equal(d) {
		for _, g := range p.memberGrants() {
			a.dealTo(g, d)
		}
	}
	return d
}

func (d *deal) equal(other *deal) bool {
	sameSet := d.set.cpus.Equal(other.set.cpus) && d.set.idleSiblings.Equal(other.set.idleSiblings)
	return sameSet && d.spokenFor == other.spokenFor && cpusOf(d.rest).Equal(cpusOf(other.rest))
}

// cpusOf accepts nil, which is no holding.
func cpusOf(h *holding) bitset.Set {
	if h == nil {
		return bitset.Set{}
	}
	return h.cpus
}

// dealTo brings one member's grant up to date.
func (a *Allocator) dealTo(g *Grant, d *deal) {
	sameSet := g.set.Equal(d.set.cpus) && g.idleSiblings.Equal(d.set.idleSiblings)
	switch {
	case g.HasSlice():
		if g.Exclusive() && !sameSet {
			a.follow(g, a.layout.partOf(d.set, g.cpus))
		}
	case d.rest == nil || d.spokenFor && g.request.MilliCPU == 0:
		if g.Exclusive() {
			a.follow(g, nil)
		}
	case !sameSet || !g.cpus.Equal(d.rest.cpus):
		a.follow(g, d.rest)
	}
}

// partOf returns a set as a member sees it that runs on some of its CPUs, or nil for none.
func (l *Layout) partOf(set *holding, cpus bitset.Set) *holding {
	if cpus.Empty() {
		return nil
	}
	part := *set
	part.extent = l.moved(set.extent, cpus, set.idleSiblings)
	part.set = set.cpus
	return &part
}

// holdingSeenBy returns the holding of an exclusive grant or, in a set, its part. That is nil if it has gone offline.
func (a *Allocator) holdingSeenBy(g *Grant) *holding {
	if claims := g.Claims(); claims != nil {
		return a.unionOf(claims)
	}
	h := a.holding(g.holder)
	if h == nil || !g.InSet() {
		return h
	}
	return a.layout.partOf(h, g.cpus.And(h.cpus))
}

// slicesBeside returns the CPUs in the slices of the running containers, other than one.
func (p *pod) slicesBeside(container string) bitset.Set {
	if g := p.grants[container]; g.HasSlice() {
		return p.sums.sliced.Minus(g.cpus)
	}
	return p.sums.sliced
}
