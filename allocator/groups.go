package allocator

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// A Group is the part of the pool for claims that lies on one NUMA node or socket. A scheduler sees it as one device.
type Group struct {
	Device   string // as dra-driver-cpu names it
	NUMANode int    // -1 in a pool that is grouped by socket
	Socket   int
	// CPUs are whole cores of ThreadsPerCore each, so any multiple of that can be had while so many are free.
	CPUs           bitset.Set
	ThreadsPerCore int
}

// Groups returns those of the pool for claims that have any CPUs.
func (l *Layout) Groups() []Group {
	p := l.config.ClaimPool()
	if p == nil || p.Disabled {
		return nil
	}
	var groups []Group
	for _, g := range l.divideMachine(p.GroupBy) {
		g.CPUs, g.ThreadsPerCore = l.hw.widestCoresIn(g.CPUs.And(l.Grantable(p.Name)))
		if !g.CPUs.Empty() {
			groups = append(groups, g)
		}
	}
	return groups
}

// divideMachine returns groups with all of their CPUs, whatever the pool.
func (l *Layout) divideMachine(by config.Grouping) []Group {
	var sockets, nodes []Group
	for id, cpus := range l.machine.Sockets {
		device := fmt.Sprintf("cpudevsocket%03d", id)
		sockets = append(sockets, Group{Device: device, NUMANode: noNode, Socket: id, CPUs: bitset.From(cpus)})
	}
	if by == config.GroupBySocket {
		return sockets
	}
	for _, node := range l.machine.Nodes {
		g := Group{Device: fmt.Sprintf("cpudevnuma%03d", node.ID), NUMANode: node.ID, CPUs: bitset.From(node.CPUs)}
		if at := slices.IndexFunc(sockets, func(s Group) bool { return s.CPUs.Intersects(g.CPUs) }); at >= 0 {
			g.Socket = sockets[at].Socket
		}
		nodes = append(nodes, g)
	}
	return nodes
}

// widestCoresIn returns, of the cores that lie wholly in some CPUs, those with the most threads.
func (hw *hardware) widestCoresIn(cpus bitset.Set) (cores bitset.Set, threads int) {
	var list []int
	for i := range hw.cores {
		core := hw.cores[i].threads
		if len(core) < threads || slices.ContainsFunc(core, func(cpu int) bool { return !cpus.Has(cpu) }) {
			continue
		}
		if len(core) > threads {
			list = nil
			threads = len(core)
		}
		list = append(list, core...)
	}
	return bitset.Of(list...), threads
}

// Groups returns the layout's, less the cores that other holders have kept from an earlier pool file.
// That is what a scheduler may promise to claims.
func (a *Allocator) Groups() []Group {
	groups := a.layout.Groups()
	if groups == nil {
		return nil
	}
	others := a.layout.hw.wholeCores(a.heldWhere(func(h *holding) bool { return h.holder.Kind != ClaimHolder }))
	for i := range groups {
		groups[i].CPUs = groups[i].CPUs.Minus(others)
	}
	return slices.DeleteFunc(groups, func(g Group) bool { return g.CPUs.Empty() })
}

// FreeIn returns the CPUs of a group that a new claim can have.
func (a *Allocator) FreeIn(g Group) bitset.Set {
	return g.CPUs.Minus(a.layout.hw.wholeCores(a.held.set))
}
