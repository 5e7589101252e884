package allocator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// takeWholeNodes takes the fewest free nodes that have the count, within one socket if that is enough.
func (a *Allocator) takeWholeNodes(b *bid, p *pool, c *candidates) (extent, *Refusal) {
	l := a.layout
	r := b.request
	wanted := c.earlier.Or(l.hw.cpusOn(r.Nodes))
	free := l.freeNodes(p, c)
	slices.SortStableFunc(free, func(x, y bitset.Set) int {
		moreWanted := y.And(wanted).Len() - x.And(wanted).Len()
		moreUseful := min(y.Len(), r.CPUs) - min(x.Len(), r.CPUs)
		smaller := x.Len() - y.Len()
		return cmp.Or(moreWanted, moreUseful, smaller)
	})
	var best bitset.Set
	fewest := len(free) + 1
	reason := NUMA
	cause := "too few NUMA nodes are wholly free"
	if c.floors != nil {
		cause += ", and " + c.describeFloors()
	}
	if p.whyEmpty != "" {
		reason = NoRoom
		cause = "the pool is empty, because " + p.whyEmpty
	}
	for _, socket := range append(slices.Clone(l.machine.Sockets), l.machine.Online) {
		cpus, nodes := firstNodes(free, bitset.From(socket), r.CPUs)
		price := c.priceOfAll(l.hw.wholeCores(cpus))
		moreWanted := cpus.And(wanted).Len() > best.And(wanted).Len()
		switch {
		case cpus.Len() < r.CPUs:
		case price.held > c.limit.held:
			reason = NamespaceLimit
			cause = "they are more than its namespace may hold (maxPerNamespace)"
		case !price.within(c.limit):
			reason = NUMA
			cause = a.describeFloor(b, c)
		case nodes < fewest || nodes == fewest && moreWanted:
			best = cpus
			fewest = nodes
		}
	}
	switch {
	case best.Empty() && r.Detail == NoDetail:
		return extent{}, refuseBriefly(r)
	case best.Empty():
		return extent{}, refuse(reason, "asked for whole NUMA nodes with %s of pool %q, but %s%s; free: %s",
			counted(r.CPUs, "CPU"), r.Pool, cause, l.describeSplitNodes(p), c.describeFree())
	case l.hw.tooWide(r, best):
		return extent{}, refuseWidth(r)
	}
	return l.newExtent(best, l.idleSiblingsFor(r.Placement, best), chosen), nil
}

// freeNodes returns a pool's CPUs on each node where all of them can be had, and no other pool has any.
func (l *Layout) freeNodes(p *pool, c *candidates) []bitset.Set {
	available := c.free.Or(c.kept)
	var free []bitset.Set
	for _, node := range l.hw.nodeCPUs {
		if l.neighbourOn(node, p) != nil && !node.Intersects(c.kept) { // a holder that grows stays where it is
			continue
		}
		cpus := node.And(p.grantable)
		cores := l.hw.wholeCores(cpus)
		if !cpus.Empty() && cpus.Within(available) && cores.Within(c.holdable) && c.canLend(c.floors, cores) {
			free = append(free, cpus)
		}
	}
	return free
}

// neighbourOn returns a pool that has some of a node's CPUs, which p cannot grant, or nil. Reserved CPUs do not count.
func (l *Layout) neighbourOn(node bitset.Set, p *pool) *pool {
	rest := node.Minus(p.grantable).Minus(l.reserved)
	for i := range l.config.Pools {
		if other := l.pools[l.config.Pools[i].Name]; other.cpus.Intersects(rest) {
			return other
		}
	}
	return nil
}

// describeSplitNodes names the nodes that a pool can never give whole, as an aside.
func (l *Layout) describeSplitNodes(p *pool) string {
	const mostShown = 4
	var split []string
	for i, node := range l.hw.nodeCPUs {
		other := l.neighbourOn(node, p)
		if other != nil && node.Intersects(p.grantable) && len(split) < mostShown {
			split = append(split, fmt.Sprintf("pool %q has part of node %d", other.Name, max(l.hw.nodes[i].ID, 0)))
		}
	}
	if split == nil {
		return ""
	}
	return " (" + strings.Join(split, ", ") + "; keep other pools off a node with numaNodes)"
}

// firstNodes joins the first nodes within a socket, until they have the count.
func firstNodes(nodes []bitset.Set, socket bitset.Set, count int) (cpus bitset.Set, used int) {
	for _, node := range nodes {
		if cpus.Len() < count && node.Within(socket) {
			cpus = cpus.Or(node)
			used++
		}
	}
	return cpus, used
}
