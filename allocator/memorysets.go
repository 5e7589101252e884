package allocator

import (
	"cmp"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/sorting"
)

// The bounds of the search for nodes that hold some memory. It is exhaustive on up to 8 nodes with CPUs, and among
// single nodes on up to 70. Beyond that it tries the roomiest nodes first, and may miss a set that would do.
const (
	maxVisitsOfOneSize = 1024
	maxSetsOfOneSize   = 70
	maxSets            = 256
	maxStepsInSets     = 20_000 // of the exact search, in all of them
)

// nodeSets searches the sets of nodes that have the CPUs and hold some memory.
type nodeSets struct {
	*search
	fit      *memoryFit
	spreads  bool
	open     []int // the nodes that could be added, the roomiest first; none if all together would not do
	measures []measure

	visitsLeft, setsLeft, tried int
}

// A measure is one thing that a set of nodes must have enough of.
type measure struct {
	need         int64   // beyond what the kept nodes have
	has          []int64 // by place among the open nodes; memory that serves several counts for each
	largestFirst []int   // those places
}

func (s *search) newNodeSets(f *memoryFit) *nodeSets {
	sets := &nodeSets{search: s, fit: f, spreads: s.NUMA == config.NUMASpread}
	s.stepsLeft = maxStepsInSets
	share := make([]float64, len(s.nodeGain))
	for node, gain := range s.nodeGain {
		if gain > 0 && !s.keptNodes.Has(node) {
			sets.open = append(sets.open, node)
			share[node] = min(1, float64(gain)/float64(s.need)) + f.shareHeldBy(f.near([]int{node}))
		}
	}
	if !f.heldNear(append(s.keptNodes.List(), sets.open...)) {
		sets.open = nil
	}
	slices.SortStableFunc(sets.open, func(x, y int) int { return cmp.Compare(share[y], share[x]) })
	return sets
}

// solve returns the best units that add just so many nodes to the kept ones, or nil.
func (n *nodeSets) solve(size int) []unit {
	if size > 1 && n.measures == nil {
		n.addMeasure(int64(n.need), n.gainOn)
		for i := range n.fit.needs {
			need := &n.fit.needs[i]
			n.addMeasure(need.bytes, func(nodes []int) int64 { return need.roomOn(n.fit.near(nodes)) })
		}
	}
	n.best = nil
	n.visitsLeft = maxVisitsOfOneSize
	n.setsLeft = min(maxSetsOfOneSize, maxSets-n.tried)
	n.extend(make([]int, 0, size), size)
	n.spans = nil
	return n.best
}

func (n *nodeSets) gainOn(nodes []int) (gain int64) {
	for _, node := range nodes {
		gain += int64(n.nodeGain[node])
	}
	return gain
}

func (n *nodeSets) addMeasure(need int64, on func(nodes []int) int64) {
	m := measure{need: need - on(n.keptNodes.List())}
	for place := range n.open {
		m.has = append(m.has, on(n.open[place:place+1]))
		m.largestFirst = append(m.largestFirst, place)
	}
	slices.SortFunc(m.largestFirst, func(x, y int) int { return cmp.Compare(m.has[y], m.has[x]) })
	n.measures = append(n.measures, m)
}

// reachable reports whether some places, and more of the later ones, could have enough.
func (m *measure) reachable(places []int, from, more int) bool {
	sum := sumAt(m.has, places)
	for _, place := range m.largestFirst {
		if more > 0 && place >= from {
			sum += m.has[place]
			more--
		}
	}
	return sum >= m.need
}

// extend tries the sets that have some places among the open nodes, and more of the later ones.
func (n *nodeSets) extend(places []int, more int) {
	n.visitsLeft--
	from := 0
	if len(places) > 0 {
		from = places[len(places)-1] + 1
	}
	if slices.ContainsFunc(n.measures, func(m measure) bool { return !m.reachable(places, from, more) }) {
		return
	}
	if more == 0 {
		n.try(places)
		return
	}
	for next := from; next+more <= len(n.open) && !n.done(); next++ {
		n.extend(append(places, next), more-1)
	}
}

func (n *nodeSets) done() bool {
	return n.visitsLeft <= 0 || n.setsLeft <= 0 || n.anyWillDo && n.best != nil
}

// try considers the best units that lie on each node of a set, if it will do.
func (n *nodeSets) try(places []int) {
	nodes := n.keptNodes.List()
	kept := len(nodes)
	for _, place := range places {
		nodes = append(nodes, n.open[place])
	}
	if n.gainOn(nodes) < int64(n.need) || !n.fit.heldNear(nodes) {
		return
	}
	n.setsLeft--
	n.tried++
	n.spans = nodes[kept:]
	if n.spreads {
		n.trySpread(nodes)
		return
	}
	var fewestCaches int
	if len(n.spans) <= 1 || n.L3 == config.L3Spread {
		fewestCaches = n.tryNodes(nodes)
	} else {
		fewestCaches = n.tryFullestCells(nodes)
	}
	if n.best != nil && (n.anyWillDo || n.bestRank[byCaches] <= fewestCaches) || n.stepsLeft <= 0 {
		return
	}
	part := n.part(nodes)
	n.overLimit = false
	n.consider(part.exact(false))
	if n.overLimit {
		n.consider(part.exact(true))
	}
	n.stepsLeft = part.stepsLeft
}

// tryFullestCells considers the cells of the kept caches, the fullest of each node to span, and then the fullest of
// the others. It returns a lower bound on the caches: their count, unless one of them lies in several cells.
func (s *search) tryFullestCells(nodes []int) (fewestCaches int) {
	var cells, caches []int
	for _, node := range nodes {
		for _, i := range s.hw.cellsOf[node] {
			if s.cellGain[i] > 0 {
				cells = append(cells, i)
				caches = append(caches, s.hw.cells[i].cache)
			}
		}
	}
	isKept := func(i int) bool { return s.keptCaches.Has(s.hw.cells[i].cache) }
	slices.SortStableFunc(cells, func(x, y int) int {
		return cmp.Or(sorting.TrueFirst(isKept(x), isKept(y)), s.cellGain[y]-s.cellGain[x])
	})
	s.scratch = s.scratch[:0]
	gain := 0
	add := func(i int) {
		s.scratch = append(s.scratch, s.cells[i]...)
		gain += s.cellGain[i]
		if !isKept(i) {
			fewestCaches++
		}
	}
	missing := slices.Clone(s.spans)
	var others []int
	for _, i := range cells {
		if at := slices.Index(missing, s.hw.cells[i].node); at >= 0 {
			missing = slices.Delete(missing, at, at+1)
			add(i)
		} else {
			others = append(others, i)
		}
	}
	for _, i := range others {
		if gain < s.need {
			add(i)
		}
	}
	s.consider(s.scratch)
	if bitset.Of(caches...).Len() < len(cells) {
		return 0
	}
	return fewestCaches
}

// trySpread ends the search at the first set that an even spread suits.
func (n *nodeSets) trySpread(nodes []int) {
	units := n.part(nodes).spreadOverNodes()
	if n.costOf(units).within(n.limit) && n.fit.heldNear(n.nodesOf(units)) {
		n.best = units
		n.setsLeft = 0
	}
}

// part returns a search for the same need on some of the nodes.
func (s *search) part(nodes []int) *search {
	part := s.onNodes(bitset.Of(nodes...))
	part.reset(s.need)
	return part
}

// leadWithSpans moves the first unit on each node that must be spanned to the front. It fails if one has none.
func (s *search) leadWithSpans(units []unit) bool {
	for i, node := range s.spans {
		at := slices.IndexFunc(units, func(u unit) bool { return s.nodeOf(u) == node })
		if at < 0 {
			return false
		}
		lead := units[at]
		copy(units[i+1:at+1], units[i:at])
		units[i] = lead
	}
	return true
}

// giveUpExcess takes some CPUs off the last units, but leaves each of them one.
func giveUpExcess(units []unit, excess int) {
	for i := range slices.Backward(units) {
		spare := min(excess, units[i].gain-1)
		units[i].gain -= spare
		excess -= spare
	}
}
