package allocator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/sorting"
)

// A domain is a shared pool's CPUs on one NUMA node. Grants leave it enough for the containers that are bound to it.
type domain struct {
	pool string
	node int // its ID
}

// domainDemand has the millicores that each domain must cover.
type domainDemand sums[domain]

// add counts a demand or, with a sign of -1, takes it away. One on several nodes is dealt out a CPU at a time,
// so that rounding up on each node keeps no more CPUs than rounding up once.
func (dd *domainDemand) add(d demand, sign int64) {
	count := int64(d.nodes.Len())
	if count == 0 {
		return
	}
	even := d.milli / (1000 * count) * 1000
	rest := d.milli - even*count
	for node := range d.nodes.All() {
		extra := min(rest, 1000)
		rest -= extra
		(*sums[domain])(dd).add(domain{pool: d.pool, node: node}, sign*(even+extra))
	}
}

// after returns the demand as a shift would leave it.
func (dd domainDemand) after(s shift) domainDemand {
	dd = slices.Clone(dd)
	for i := range s.from {
		dd.add(s.from[i], -1)
		dd.add(s.to[i], 1)
	}
	return dd
}

// demandOn sums what is bound to a node in a shared pool, and in those that run on the same CPUs.
func (l *Layout) demandOn(dd domainDemand, p *pool, node int) int64 {
	var milli int64
	for _, entry := range dd {
		other := l.pools[entry.key.pool]
		if entry.key.node != node || other == nil || other.Type != config.Shared {
			continue
		}
		if other == p || l.source(other).Equal(l.source(p)) {
			milli += entry.amount
		}
	}
	return milli
}

// A nodeFloor is what borrowers must leave of the shared pool on one NUMA node.
type nodeFloor struct {
	node     int // its index
	milli    int64
	lendable int
}

// setFloors has the candidates leave each node enough for a demand.
func (c *candidates) setFloors(l *Layout, dd domainDemand) {
	if len(dd) == 0 {
		return
	}
	unlent := c.borrowed.Minus(c.paidFor)
	for i, cpus := range l.hw.nodeCPUs {
		if milli := l.demandOn(dd, l.shared, l.hw.nodes[i].ID); milli > 0 {
			lendable := max(0, unlent.And(cpus).Len()-cpusFor(milli))
			c.floors = append(c.floors, nodeFloor{node: i, milli: milli, lendable: lendable})
		}
	}
}

// keepFloors drops units until no choice among the rest can take a node below its floor.
func (s *search) keepFloors() {
	if len(s.floors) == 0 {
		return
	}
	left := slices.Clone(s.floors)
	dropped := map[int]bool{} // by a unit's first CPU
	cacheFits := map[int]bool{}
	for _, u := range s.mostUsefulFirst() {
		if s.cachePrice == nil {
			dropped[u.first] = !lendUnit(left, s.nodeOf(u), u.cost.borrowed)
			continue
		}
		cache := s.cacheOf(u)
		if _, decided := cacheFits[cache]; !decided {
			cacheFits[cache] = s.lend(left, s.hw.caches[cache])
		}
		dropped[u.first] = !cacheFits[cache]
	}
	s.units = slices.DeleteFunc(s.units, func(u unit) bool { return dropped[u.first] })
}

// mostUsefulFirst orders the units so that each prefix has as few caches as it can or, to spread, as many.
func (s *search) mostUsefulFirst() []unit {
	gains := make([]int, len(s.hw.cells))
	for _, u := range s.units {
		gains[u.cell] += u.gain
	}
	units := slices.Clone(s.units)
	slices.SortStableFunc(units, func(a, b unit) int {
		return cmp.Or(
			sorting.TrueFirst(s.keptCaches.Has(s.cacheOf(a)), s.keptCaches.Has(s.cacheOf(b))),
			gains[b.cell]-gains[a.cell],
			a.cell-b.cell,
			sorting.TrueFirst(a.earlier, b.earlier),
			sorting.TrueFirst(!a.remembered, !b.remembered),
		)
	})
	if s.L3 == config.L3Spread {
		s.interleaveCaches(units)
	}
	return units
}

// lendUnit takes a count of CPUs from what a node can lend, if it has that many.
func lendUnit(floors []nodeFloor, node, count int) bool {
	at := slices.IndexFunc(floors, func(f nodeFloor) bool { return f.node == node })
	if at < 0 {
		return true
	}
	if count > floors[at].lendable {
		return false
	}
	floors[at].lendable -= count
	return true
}

// lend takes some CPUs from what their nodes can lend, if each has enough.
func (c *candidates) lend(floors []nodeFloor, cpus bitset.Set) bool {
	if !c.canLend(floors, cpus) {
		return false
	}
	for i := range floors {
		floors[i].lendable -= c.borrowedOn(floors[i].node, cpus)
	}
	return true
}

func (c *candidates) canLend(floors []nodeFloor, cpus bitset.Set) bool {
	return !slices.ContainsFunc(floors, func(f nodeFloor) bool { return c.borrowedOn(f.node, cpus) > f.lendable })
}

func (c *candidates) borrowedOn(node int, cpus bitset.Set) int {
	return c.priceOfAll(cpus.And(c.hw.nodeCPUs[node])).borrowed
}

func (c *candidates) describeFloors() string {
	const mostShown = 4 // keeps the message readable in an event
	var parts []string
	for _, f := range c.floors[:min(len(c.floors), mostShown)] {
		parts = append(parts, fmt.Sprintf("%s on NUMA node %d (the containers that are bound to it request %dm)",
			counted(cpusFor(f.milli), "CPU"), c.hw.nodes[f.node].ID, f.milli))
	}
	if len(c.floors) > mostShown {
		parts = append(parts, "some on other nodes")
	}
	return "the shared pool must keep " + strings.Join(parts, ", and ")
}
