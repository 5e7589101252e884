package allocator

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// CPUsOf returns where a shared pool's containers run now. It is never empty:
// a pool that has lost all its CPUs falls back on the least harmful ones.
func (a *Allocator) CPUsOf(name string) bitset.Set {
	l := a.layout
	source := l.shared.cpus
	p := l.pools[name]
	if p != nil && p.Type != config.Exclusive && !l.source(p).Within(a.held.set) {
		source = l.source(p)
	}
	cpus := source.Minus(a.held.set)
	if p != nil && p.Type == config.Reclaimed {
		cpus = a.awayFromHeldCores(cpus)
	}
	if !cpus.Empty() {
		return cpus
	}
	fallbacks := []bitset.Set{
		l.reserved.Minus(a.held.set),
		l.hw.online.Minus(a.held.set),
		l.hw.online.Minus(a.running.set),
	}
	for _, fallback := range fallbacks {
		if !fallback.Empty() {
			return fallback
		}
	}
	return l.hw.online
}

// awayFromHeldCores leaves out each core that a holding has a part of, unless there is no other.
func (a *Allocator) awayFromHeldCores(cpus bitset.Set) bitset.Set {
	if quiet := cpus.Minus(a.layout.hw.wholeCores(a.held.set)); !quiet.Empty() {
		return quiet
	}
	return cpus
}

// share works out the grant of a request for a pool that is not exclusive.
func (a *Allocator) share(r *Request) *Grant {
	if !r.OneNode && r.Nodes.Empty() {
		return sharedGrant(r, r.Pool)
	}
	hw := a.layout.hw
	cpus := a.CPUsOf(r.Pool)
	nodes, _ := hw.span(cpus.And(hw.cpusOn(r.Nodes)))
	if nodes.Empty() && r.OneNode {
		nodes = a.podsNode(r.PodUID, cpus)
	}
	if nodes.Empty() && r.OneNode {
		nodes = a.roomiestNode(r, cpus)
	}
	return a.boundGrant(r, hw.nodeIDs(nodes))
}

// boundGrant returns the grant of a shared container on some NUMA nodes.
func (a *Allocator) boundGrant(r *Request, nodes bitset.Set) *Grant {
	g := sharedGrant(r, r.Pool)
	g.nodes = nodes
	if r.OneNode {
		g.binding = a.bindMemory(g)
	}
	return g
}

// podsNode returns the index of the node that a pod is bound to, if that has any of cpus.
func (a *Allocator) podsNode(podUID string, cpus bitset.Set) bitset.Set {
	hw := a.layout.hw
	var first *Grant // by name, so that the order of the map does not decide
	for name, g := range a.pod(podUID).grants {
		if !g.request.ChoosesNode() || !hw.cpusOn(g.nodes).Intersects(cpus) {
			continue
		}
		if first == nil || name < first.request.Container {
			first = g
		}
	}
	if first == nil {
		return bitset.Set{}
	}
	return hw.nodeIndexes(first.nodes)
}

// roomiestNode returns the index of the node where the most of a pool's CPUs are not spoken for,
// among those that can hold a request's memory, if any can.
func (a *Allocator) roomiestNode(r *Request, cpus bitset.Set) bitset.Set {
	hw := a.layout.hw
	bound := map[int]int64{}
	for _, p := range a.pods {
		for _, g := range p.grants {
			if g.request.ChoosesNode() && g.request.Pool == r.Pool {
				bound[g.nodes.First()] += max(g.request.MilliCPU, 1)
			}
		}
	}
	cpus = a.besideMemory(r, cpus)
	var best bitset.Set
	var most int64
	for i, node := range hw.nodeCPUs {
		room := 1000*int64(node.And(cpus).Len()) - bound[hw.nodes[i].ID]
		if node.Intersects(cpus) && (best.Empty() || room > most) {
			best = bitset.Of(i)
			most = room
		}
	}
	return best
}

// besideMemory returns those of some CPUs whose node can hold a pod's memory, or else the container's, or else all.
func (a *Allocator) besideMemory(r *Request, cpus bitset.Set) bitset.Set {
	own := a.fitOf(r, a.tenancyOf(r.Owner))
	for _, f := range []*memoryFit{a.fitOfPod(r, own), own} {
		var beside bitset.Set
		for node, on := range a.layout.hw.nodeCPUs {
			if f != nil && f.heldNear([]int{node}) {
				beside = beside.Or(on.And(cpus))
			}
		}
		if !beside.Empty() {
			return beside
		}
	}
	return cpus
}
