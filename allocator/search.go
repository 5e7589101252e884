package allocator

import (
	"cmp"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/sorting"
)

// A search finds the best units among some candidates. It ranks a few greedy
// choices, and calls on the exact search only where those might have missed
// a choice with fewer nodes or caches.
type search struct {
	*candidates
	units []unit // grouped by cell

	keptNodes, keptCaches bitset.Set   // already spanned, so they are free to use
	cachePrice            map[int]cost // for l3: exclusive
	mostCPUs              int          // a choice may have this many, if the need is too few for the nodes of its memory

	// The rest is for the latest need.
	need        int
	bestForCPUs []unit   // whatever their memory
	cells       [][]unit // by cell
	cellGain    []int
	nodeGain    []int
	best        []unit
	bestRank    rank
	overLimit   bool
	scratch     []unit
	stepsLeft   int   // to the exact search
	spans       []int // the nodes that a choice must have a CPU on, for their memory
}

func newSearch(c *candidates) *search {
	mostUnits := c.free.Len()
	if c.SMT != config.SMTAny {
		mostUnits = min(mostUnits, len(c.hw.cores))
	}
	s := &search{candidates: c, units: make([]unit, 0, mostUnits)}
	s.keptNodes, s.keptCaches = c.hw.span(c.kept)
	if c.L3 == config.L3Exclusive {
		s.cachePrice = c.cachePrices()
	}
	for i := range c.hw.cores {
		s.units = c.appendUnits(s.units, i)
	}
	if s.cachePrice != nil {
		s.units = slices.DeleteFunc(s.units, func(u unit) bool {
			_, whole := s.cachePrice[s.cacheOf(u)]
			return !whole
		})
		for i := range s.units {
			s.units[i].cost = cost{} // its cache's price covers it
		}
	}
	s.keepFloors()
	if c.NUMA == config.NUMASingle && !c.kept.Empty() {
		return s.onNodes(s.keptNodes)
	}
	return s
}

func (s *search) nodeOf(u unit) int  { return s.hw.cells[u.cell].node }
func (s *search) cacheOf(u unit) int { return s.hw.cells[u.cell].cache }

func (s search) onNodes(nodes bitset.Set) *search {
	units := make([]unit, 0, nodes.Len()*len(s.units)/len(s.hw.nodes))
	for i := range s.units {
		if nodes.Has(s.nodeOf(s.units[i])) {
			units = append(units, s.units[i])
		}
	}
	s.units = units
	return &s
}

// solveForCPUs returns the best units that give need CPUs, whatever their memory, or nil.
func (s *search) solveForCPUs(need int) []unit {
	s.stepsLeft = maxSteps
	total := s.reset(need)
	if total < need || !s.leastCost().within(s.limit) {
		return nil
	}
	if s.NUMA == config.NUMASpread {
		// Where an even spread costs too much, an uneven one beats a refusal.
		if units := s.spreadOverNodes(); s.costOf(units).within(s.limit) {
			return units
		}
	}
	nodes := newCover(s.nodeGain, s.keptNodes, need)
	if s.NUMA == config.NUMASingle && nodes.size > 1 {
		return nil
	}
	for set := range nodes.smallest(s.nearerNode) {
		s.tryNodes(set)
	}
	if nodes.size > 1 && !s.overLimit && !s.provenBest(nodes.size) {
		s.consider(s.exact(false))
	}
	if s.overLimit && !s.provenBest(nodes.size) {
		s.consider(s.exact(true))
	}
	return s.best
}

// reset indexes the units, and returns all that they give.
func (s *search) reset(need int) (total int) {
	s.need = need
	s.best = nil
	s.overLimit = false
	s.cells = make([][]unit, len(s.hw.cells))
	s.cellGain = make([]int, len(s.hw.cells))
	s.nodeGain = make([]int, len(s.hw.nodes))
	for i := range s.units {
		u := &s.units[i]
		s.cells[u.cell] = s.units[i-len(s.cells[u.cell]) : i+1]
		s.cellGain[u.cell] += u.gain
		s.nodeGain[s.hw.cells[u.cell].node] += u.gain
		total += u.gain
	}
	return total
}

// leastCost is a lower bound on any choice's cost, exact where all cores are alike.
func (s *search) leastCost() cost {
	cheapest := unlimited
	most := 1
	for i := range s.units {
		u := &s.units[i]
		cheapest.borrowed = min(cheapest.borrowed, u.cost.borrowed)
		cheapest.held = min(cheapest.held, u.cost.held)
		most = max(most, u.gain)
	}
	units := (s.need + most - 1) / most
	return cost{borrowed: cheapest.borrowed * units, held: cheapest.held * units}
}

// provenBest reports whether no choice can have fewer nodes or caches than the best so far.
func (s *search) provenBest(fewestNodes int) bool {
	if s.best == nil || s.bestRank[byNodes] > fewestNodes {
		return false
	}
	if s.L3 == config.L3Spread {
		return true
	}
	return s.bestRank[byCaches] <= newCover(s.cacheGain(), s.keptCaches, s.need).size
}

func (s *search) cacheGain() []int {
	gains := make([]int, len(s.hw.caches))
	for i, c := range s.hw.cells {
		gains[c.cache] += s.cellGain[i]
	}
	return gains
}

// tryNodes considers the best sets of caches within some nodes, and returns a lower bound on their count.
func (s *search) tryNodes(nodes []int) (fewestCaches int) {
	// A small request tries every cache of every node, so this works on the
	// nodes' own cells, never on a table of the whole machine.
	var buffers [3][16]int
	cells := buffers[0][:0]
	caches := buffers[1][:0]
	gains := buffers[2][:0]
	var kept []int
	for _, node := range nodes {
		cells = append(cells, s.hw.cellsOf[node]...)
	}
	for _, i := range cells {
		cache := s.hw.cells[i].cache
		at := slices.Index(caches, cache)
		if at < 0 {
			at = len(caches)
			caches = append(caches, cache)
			gains = append(gains, 0)
			if s.keptCaches.Has(cache) || s.L3 == config.L3Spread {
				kept = append(kept, at)
			}
		}
		gains[at] += s.cellGain[i]
	}
	tighter := func(_ []int, a, b int) int { return cmp.Or(gains[a]-gains[b], caches[a]-caches[b]) }
	cover := newCover(gains, bitset.Of(kept...), s.need)
	if s.best != nil && s.L3 != config.L3Spread && cover.size > s.bestRank[byCaches] {
		return cover.size
	}
	for set := range cover.smallest(tighter) {
		s.scratch = s.scratch[:0]
		for _, i := range cells {
			if slices.ContainsFunc(set, func(at int) bool { return caches[at] == s.hw.cells[i].cache }) {
				s.scratch = append(s.scratch, s.cells[i]...)
			}
		}
		s.consider(s.scratch)
		if cover.size > 1 {
			break // trying each seed would cost more than a tie-break is worth
		}
	}
	return cover.size
}

// nearerNode orders the nodes that could join those chosen.
func (s *search) nearerNode(chosen []int, a, b int) int {
	distance := 0
	for _, node := range chosen {
		distance += s.hw.distances[node][a] - s.hw.distances[node][b]
	}
	besidePod := sorting.TrueFirst(s.podNodes.Has(a), s.podNodes.Has(b))
	return cmp.Or(besidePod, distance, s.nodeGain[a]-s.nodeGain[b], a-b)
}

// consider takes the best of some units, and keeps that choice if it is the best so far.
func (s *search) consider(available []unit) {
	if available == nil {
		return
	}
	left := -s.need
	for i := range available {
		left += available[i].gain
	}
	units := s.take(available)
	if units == nil {
		return
	}
	if !s.costOf(units).within(s.limit) {
		s.overLimit = true
		return
	}
	if r := s.rank(units, left); s.best == nil || slices.Compare(r[:], s.bestRank[:]) < 0 {
		s.best = append(s.best[:0], units...)
		s.bestRank = r
	}
}

func (s *search) costOf(units []unit) (total cost) {
	var opened []int
	for _, u := range units {
		total = total.plus(u.cost)
		if s.cachePrice != nil && !slices.Contains(opened, s.cacheOf(u)) {
			opened = append(opened, s.cacheOf(u))
			total = total.plus(s.cachePrice[s.cacheOf(u)])
		}
	}
	return total
}
