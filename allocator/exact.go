package allocator

import (
	"math/bits"

	"github.com/corral-nri/corral/config"
)

// maxSteps bounds the exact search to some tens of milliseconds. Only a tight
// limit on hundreds of unlike cores comes near it; the greedy choice then stands.
const maxSteps = 500_000

// A shape is all about a partial choice that matters to its future.
type shape struct {
	nodes, caches int
	open          uint64 // the groups it uses that later items lie in, by slot
	cost          cost
}

// A plan is the partial choice of one shape that gives the most CPUs.
type plan struct {
	shape
	gain  int
	taken *link
}

type link struct {
	units []unit
	prev  *link
}

// exact returns units that meet the need with the fewest nodes, and then the
// fewest caches, or nil. It is dynamic programming over the cells in order,
// which forgets a node or cache after its last cell, so the work is polynomial
// in their number. Priced, it goes unit by unit and keeps within the budget.
func (s *search) exact(priced bool) []unit {
	items := s.items(priced)
	nodeSlots, cacheSlots := newSlots(items, s.nodeOf), newSlots(items, s.cacheOf)
	most := pick(s.NUMA == config.NUMASingle, 1, len(s.hw.nodes))
	if s.best != nil {
		most = s.bestRank[byNodes]
	}
	var best *plan
	var inUse uint64
	plans, index, steps := []plan{{}}, map[shape]int{}, 0
	for i, item := range items {
		node, cache := s.nodeOf(item[0]), s.cacheOf(item[0])
		nodeBit, cacheBit := nodeSlots.bit(node, &inUse), cacheSlots.bit(cache, &inUse)
		if steps += len(plans); steps > maxSteps || nodeBit == 0 || cacheBit == 0 {
			break
		}
		closing := pick(nodeSlots.last[node] == i, nodeBit, 0) | pick(cacheSlots.last[cache] == i, cacheBit, 0)
		inUse &^= closing

		next := make([]plan, 0, 2*len(plans))
		clear(index)
		keep := func(p plan) {
			p.open &^= closing
			if at, known := index[p.shape]; !known {
				index[p.shape], next = len(next), append(next, p)
			} else if p.gain > next[at].gain {
				next[at] = p
			}
		}
		for _, p := range plans {
			keep(p)
			p = s.extend(p, item, nodeBit, cacheBit, priced)
			switch {
			case p.nodes > most || !p.cost.within(s.budget):
			case best != nil && (p.nodes > best.nodes || p.nodes == best.nodes && p.caches >= best.caches):
			case p.gain >= s.need:
				best = new(p)
			default:
				keep(p)
			}
		}
		plans = next
	}
	if best == nil {
		return nil
	}
	var units []unit
	for l := best.taken; l != nil; l = l.prev {
		units = append(units, l.units...)
	}
	return units
}

func (s *search) items(priced bool) (items [][]unit) {
	for _, cell := range s.cells {
		for size := pick(priced, 1, len(cell)); len(cell) > 0; cell = cell[size:] {
			items = append(items, cell[:size])
		}
	}
	return items
}

func (s *search) extend(p plan, item []unit, nodeBit, cacheBit uint64, priced bool) plan {
	u := item[0]
	if p.open&nodeBit == 0 && !s.keptNodes.Has(s.nodeOf(u)) {
		p.nodes++
	}
	if p.open&cacheBit == 0 && !s.keptCaches.Has(s.cacheOf(u)) {
		p.caches++
	}
	if priced {
		p.cost = p.cost.plus(u.cost).plus(pick(p.open&cacheBit == 0, s.cachePrice[s.cacheOf(u)], cost{}))
	}
	p.open |= nodeBit | cacheBit
	p.gain += pick(priced, u.gain, s.cellGain[u.cell])
	p.taken = &link{item, p.taken}
	return p
}

// slots lends each group a bit of shape.open, from its first item to its last.
type slots struct {
	last map[int]int
	bits map[int]uint64
}

func newSlots(items [][]unit, groupOf func(unit) int) slots {
	s := slots{map[int]int{}, map[int]uint64{}}
	for i, item := range items {
		s.last[groupOf(item[0])] = i
	}
	return s
}

// bit returns 0 if more than 64 groups are open, which no real machine comes near.
func (s slots) bit(group int, inUse *uint64) uint64 {
	if s.bits[group] == 0 {
		s.bits[group] = 1 << bits.TrailingZeros64(^*inUse)
		*inUse |= s.bits[group]
	}
	return s.bits[group]
}
