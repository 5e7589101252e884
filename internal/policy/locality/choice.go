package locality

import (
	"cmp"
	"math"
	"slices"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/sorting"
)

// A choice builds one pod's span, a domain at a time.
type choice struct {
	grid    *Grid
	options []option // the domains that are not taken
	cpus    bitset.Set
	use     float64 // by others, of cpus
}

// An option is the part of a domain that the pod may have.
type option struct {
	domain
	size           int
	use            float64 // by others
	rank, nodeRank float64
	near           bool
	distance       int // to the closest domain that is taken
}

// newChoice offers the domains within some CPUs. The loads must not include the pod's own.
func newChoice(pod *Pod, within bitset.Set, others loads) *choice {
	c := &choice{grid: pod.Grid, options: make([]option, 0, len(pod.Grid.domains))}
	nodeRanks := make([]float64, len(pod.Grid.nodes))
	for node, cpus := range pod.Grid.nodes {
		if cpus.Intersects(within) {
			nodeRanks[node] = others.rank(cpus.And(within))
		}
	}
	for _, d := range pod.Grid.domains {
		cpus := d.cpus.And(within)
		if cpus.Empty() {
			continue
		}
		c.options = append(c.options, option{
			domain:   domain{cpus, d.node},
			size:     cpus.Len(),
			use:      others.on(cpus).use,
			rank:     others.rank(cpus),
			nodeRank: nodeRanks[d.node],
			near:     cpus.Intersects(pod.Near),
			distance: math.MaxInt,
		})
	}
	return c
}

func (c *choice) idle() float64 { return float64(c.cpus.Len()) - c.use }

func (c *choice) take(index int) {
	taken := c.options[index]
	c.options = slices.Delete(c.options, index, index+1)
	c.cpus = c.cpus.Or(taken.cpus)
	c.use += taken.use
	c.approach(taken.node)
}

// approach makes the domains that are close to a node the better ones.
func (c *choice) approach(node int) {
	for i := range c.options {
		o := &c.options[i]
		o.distance = min(o.distance, c.grid.distance[node][o.node])
	}
}

// keep takes every domain that some CPUs touch.
func (c *choice) keep(cpus bitset.Set) {
	for i := len(c.options) - 1; i >= 0; i-- {
		if c.options[i].cpus.Intersects(cpus) {
			c.take(i)
		}
	}
}

// stayBy prefers the NUMA nodes of some CPUs, and then those that are close to them, without taking anything.
func (c *choice) stayBy(cpus bitset.Set) {
	for node, members := range c.grid.nodes {
		if members.Intersects(cpus) {
			c.approach(node)
		}
	}
}

// takeBest takes the best of the options that suit, and reports whether there was one.
func (c *choice) takeBest(order func(a, b *option) int, suits func(*option) bool) bool {
	best := -1
	for i := range c.options {
		if o := &c.options[i]; suits(o) && (best < 0 || order(o, &c.options[best]) < 0) {
			best = i
		}
	}
	if best < 0 {
		return false
	}
	c.take(best)
	return true
}

// hold adds the fewest domains that bring the span to a size, but none that is far while a near one is left.
func (c *choice) hold(size int) {
	for c.cpus.Len() < size && len(c.options) > 0 {
		nearOnly := slices.ContainsFunc(c.options, func(o option) bool { return o.near })
		eligible := func(o *option) bool { return o.near || !nearOnly }
		count, smallest := c.fewest(size-c.cpus.Len(), eligible)
		order := byPlace
		if count > 1 && c.cpus.Empty() {
			order = byNode
		}
		c.takeBest(order, func(o *option) bool { return eligible(o) && o.size >= smallest })
	}
}

// fewest returns how many domains it takes to add some CPUs, and the size of the smallest that can be among so few.
func (c *choice) fewest(missing int, eligible func(*option) bool) (count, smallest int) {
	sizes := make([]int, 0, len(c.options))
	for i := range c.options {
		if o := &c.options[i]; eligible(o) {
			sizes = append(sizes, o.size)
		}
	}
	slices.Sort(sizes)
	for _, size := range slices.Backward(sizes) {
		count++
		if size >= missing {
			return count, missing
		}
		missing -= size
	}
	return count, 0
}

// findIdle adds domains until the span has some CPUs' worth of idle time, or no other domain has any to speak of.
func (c *choice) findIdle(idle float64) {
	for c.idle() < idle {
		found := c.takeBest(byPlace, hasRoom)
		if !found {
			return
		}
	}
}

func hasRoom(o *option) bool { return o.use < crowdedShare*float64(o.size) }

func anyOption(*option) bool { return true }

func byPlace(a, b *option) int {
	return cmp.Or(
		sorting.TrueFirst(a.near, b.near),
		cmp.Compare(a.distance, b.distance),
		cmp.Compare(a.rank, b.rank),
		cmp.Compare(a.nodeRank, b.nodeRank),
	)
}

// byNode is for the first of several domains, since the others will come from its node.
func byNode(a, b *option) int {
	return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.nodeRank, b.nodeRank), byPlace(a, b))
}
