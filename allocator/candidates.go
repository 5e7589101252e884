package allocator

import (
	"math"
	"sort"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// cost is what a choice takes out of use, idle siblings included.
type cost struct {
	borrowed int // from the shared pool, which has a floor
	held     int // in all, which a namespace has a limit on
}

var unlimited = cost{borrowed: math.MaxInt32, held: math.MaxInt32}

func (c cost) plus(o cost) cost {
	return cost{borrowed: c.borrowed + o.borrowed, held: c.held + o.held}
}

func (c cost) within(limit cost) bool { return c.borrowed <= limit.borrowed && c.held <= limit.held }

// candidates are all that a choice of CPUs depends on, other than the count.
type candidates struct {
	hw *hardware
	config.Placement

	kept     bitset.Set // the container runs on these, and grows around them
	free     bitset.Set // may be granted
	holdable bitset.Set // may be held; includes kept and free
	hostOnly bitset.Set // no container runs there, so a cache is exclusive without them

	paidFor  bitset.Set // already held, so they cost nothing
	borrowed bitset.Set // the shared pool's
	limit    cost
	floors   []nodeFloor

	earlier, remembered   bitset.Set // CPUs to prefer, and to avoid
	podNodes, deviceNodes bitset.Set // by index
	steering
}

func (c candidates) limitedTo(cpus bitset.Set) *candidates {
	c.free = c.free.And(cpus)
	return &c
}

// choose returns count CPUs beside those kept, the best that there are.
func (c *candidates) choose(count int) (bitset.Set, bool) { return c.chooseBy(c.searches(), count) }

// searches are among the CPUs near the devices, and then among all. One that is not to be tried is nil.
type searches [2]*search

func (c *candidates) searches() (list searches) {
	s := newSearch(c)
	if !c.deviceNodes.Empty() {
		list[0] = s.onNodes(c.deviceNodes)
	}
	if c.NUMA != config.NUMADevice {
		list[1] = s
	}
	return list
}

// chooseBy is choose with the candidates' searches. If they had this count last, they only search anew for the memory.
func (c *candidates) chooseBy(list searches, count int) (bitset.Set, bool) {
	var best []unit
	for _, s := range list {
		if s != nil && best == nil {
			best = s.solve(count)
		}
	}
	cpus := make([]int, 0, count)
	for _, u := range best {
		for _, cpu := range c.hw.cores[u.core].threads {
			if cpu >= u.first && u.gain > 0 && len(cpus) < count && c.free.Has(cpu) {
				cpus = append(cpus, cpu)
				u.gain--
			}
		}
	}
	return bitset.Of(cpus...), best != nil
}

// largest returns the greatest count, up to limit, that choose would meet.
func (c *candidates) largest(limit int) int {
	s := newSearch(c)
	if c.NUMA == config.NUMADevice {
		s = s.onNodes(c.deviceNodes)
	}
	// A count may fail where a larger one spans the nodes that the memory needs, so each may stand for a larger one.
	s.mostCPUs = limit
	return sort.Search(min(limit, c.free.Len()), func(n int) bool { return s.solve(n+1) == nil })
}

// A unit is the least that can be taken: a core or, with smt: any, a thread.
type unit struct {
	core, cell int
	first      int // its lowest free CPU
	gain       int // how many CPUs it gives
	cost       cost
	kind       int

	earlier, remembered bool
	broken              bool // other threads of its core are taken
}

func (c *candidates) price(cpu int) cost {
	if c.paidFor.Has(cpu) {
		return cost{}
	}
	if c.borrowed.Has(cpu) {
		return cost{borrowed: 1, held: 1}
	}
	return cost{held: 1}
}

// cachePrices returns, for l3: exclusive, the price of each cache that can be had whole.
func (c *candidates) cachePrices() map[int]cost {
	prices := map[int]cost{}
	for i, cache := range c.hw.caches {
		cache = cache.Minus(c.hostOnly)
		if !cache.Empty() && cache.Within(c.holdable) {
			prices[i] = cost{}
			for cpu := range cache.All() {
				prices[i] = prices[i].plus(c.price(cpu))
			}
		}
	}
	return prices
}

// appendUnits adds what one core can give.
func (c *candidates) appendUnits(units []unit, index int) []unit {
	core := &c.hw.cores[index]
	whole := unit{core: index, cell: core.cell, kind: core.kind}
	for _, cpu := range core.threads {
		if !c.free.Has(cpu) {
			continue
		}
		if whole.gain == 0 {
			whole.first = cpu
		}
		whole.gain++
	}
	if whole.gain == 0 {
		return units
	}
	if c.SMT == config.SMTAny {
		return c.appendThreads(units, &whole)
	}
	for _, cpu := range core.threads {
		if !c.holdable.Has(cpu) || c.SMT == config.SMTOnePerCore && c.kept.Has(cpu) {
			return units
		}
		whole.cost = whole.cost.plus(c.price(cpu))
		whole.earlier = whole.earlier || c.earlier.Has(cpu)
		whole.remembered = whole.remembered || c.remembered.Has(cpu)
	}
	if c.SMT == config.SMTOnePerCore {
		whole.gain = 1
	}
	return append(units, whole)
}

// appendThreads adds each free thread of a core by itself.
func (c *candidates) appendThreads(units []unit, whole *unit) []unit {
	threads := c.hw.cores[whole.core].threads
	for _, cpu := range threads {
		if !c.free.Has(cpu) {
			continue
		}
		thread := *whole
		thread.first = cpu
		thread.gain = 1
		thread.cost = c.price(cpu)
		thread.earlier = c.earlier.Has(cpu)
		thread.remembered = c.remembered.Has(cpu)
		thread.broken = whole.gain < len(threads)
		units = append(units, thread)
	}
	return units
}

func (c *candidates) priceOfAll(cpus bitset.Set) cost {
	var sum cost
	for cpu := range cpus.All() {
		sum = sum.plus(c.price(cpu))
	}
	return sum
}

// plainlyLack reports, without a search, whether a count is more than is free or than the shared pool can lend.
func (c *candidates) plainlyLack(count int) bool {
	free := c.free.Len()
	toBorrow := c.free.And(c.borrowed).Minus(c.paidFor).Len()
	return count > free-toBorrow+min(toBorrow, c.limit.borrowed)
}
