package allocator

import (
	"cmp"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/sorting"
)

// The order of preference between choices. Lower is better in each. Memory has its say before, in solve.
const (
	byNodes = iota
	byCaches
	byEarlierCPUs
	byDeviceDistance
	byPodNodes
	byDistance
	byKinds
	bySlowestKind
	byRememberedCPUs
	byLeftInNodes
	byLeftInCaches
	byNumber
	criteria
)

type rank [criteria]int

func (s *search) rank(units []unit, leftInCaches int) (r rank) {
	var nodeBuffer, cacheBuffer [8]int
	nodes := nodeBuffer[:0]
	caches := cacheBuffer[:0]
	kinds := 0
	r[byLeftInCaches] = leftInCaches
	r[byNumber] = units[0].first
	for i := range units {
		u := &units[i]
		c := s.hw.cells[u.cell]
		if !s.keptNodes.Has(c.node) && !slices.Contains(nodes, c.node) {
			nodes = append(nodes, c.node)
		}
		if !s.keptCaches.Has(c.cache) && !slices.Contains(caches, c.cache) {
			caches = append(caches, c.cache)
		}
		if kinds&(1<<u.kind) == 0 {
			kinds |= 1 << u.kind
			r[byKinds]++
		}
		r[bySlowestKind] = max(r[bySlowestKind], u.kind)
		if u.earlier {
			r[byEarlierCPUs] -= u.gain
		} else if u.remembered {
			r[byRememberedCPUs] += u.gain
		}
		r[byNumber] = min(r[byNumber], u.first)
	}
	r[byNodes] = len(nodes)
	r[byCaches] = len(caches)
	if s.L3 == config.L3Spread {
		r[byCaches] = -len(caches)
	}
	for node := range s.keptNodes.All() {
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		if !s.podNodes.Has(node) {
			r[byPodNodes]++
		}
		r[byLeftInNodes] += s.nodeGain[node]
		for _, other := range nodes {
			r[byDistance] += s.hw.distances[node][other]
		}
		for other := range s.podNodes.All() {
			r[byDistance] += s.hw.distances[node][other]
		}
		for device := range s.deviceNodes.All() {
			r[byDeviceDistance] += s.hw.distances[node][device]
		}
	}
	return r
}

// take reorders the available units, and returns the best that meet the need, or nil if they miss a node to span.
func (s *search) take(available []unit) []unit {
	sole := s.soleKind(available)
	order := func(a, b unit) int {
		switch {
		case a.earlier != b.earlier:
			return sorting.TrueFirst(a.earlier, b.earlier)
		case a.kind != b.kind:
			return cmp.Or(sorting.TrueFirst(a.kind == sole, b.kind == sole), a.kind-b.kind)
		case a.remembered != b.remembered:
			return sorting.TrueFirst(!a.remembered, !b.remembered)
		case a.broken != b.broken:
			return sorting.TrueFirst(a.broken, b.broken)
		case a.cell != b.cell: // use up the small cells, so that what is left is in one piece
			smallerNode := s.nodeGain[s.nodeOf(a)] - s.nodeGain[s.nodeOf(b)]
			smallerCell := s.cellGain[a.cell] - s.cellGain[b.cell]
			return cmp.Or(smallerNode, smallerCell, a.cell-b.cell)
		}
		return cmp.Or(a.core-b.core, a.first-b.first)
	}
	slices.SortFunc(available, order)
	if s.L3 == config.L3Spread {
		s.interleaveCaches(available)
	}
	if !s.leadWithSpans(available) {
		return nil
	}
	count := 0
	gained := 0
	for gained < s.need || count < len(s.spans) {
		gained += available[count].gain
		count++
	}
	if len(s.spans) > 1 {
		giveUpExcess(available[:count], gained-s.need)
	}
	return available[:count]
}

// soleKind returns the fastest kind of core that can meet the need alone, or else the fastest.
func (s *search) soleKind(available []unit) int {
	if s.hw.kinds == 1 {
		return 0
	}
	gains := make([]int, s.hw.kinds)
	for _, u := range available {
		gains[u.kind] += u.gain
	}
	return max(0, slices.IndexFunc(gains, func(gain int) bool { return gain >= s.need }))
}
