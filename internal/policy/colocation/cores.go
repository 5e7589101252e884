package colocation

import (
	"slices"

	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/topology"
)

// chooseCores returns whole cores of at most count CPUs, and at least one core. It takes one
// from each NUMA node and socket in turn, so a smaller choice is part of a larger one.
func chooseCores(m *topology.Machine, lendable bitset.Set, count int) bitset.Set {
	if count == 0 || count >= lendable.Len() {
		return lendable
	}
	byPlace := coresByPlace(m, lendable)
	var chosen bitset.Set
	for turn := range byPlace[0] {
		for _, cores := range byPlace {
			if turn >= len(cores) {
				break
			}
			if !chosen.Empty() && chosen.Len()+cores[turn].Len() > count {
				return chosen
			}
			chosen = chosen.Or(cores[turn])
		}
	}
	return chosen
}

// coresByPlace lists the lendable part of each core by NUMA node and socket, the longest list first.
func coresByPlace(m *topology.Machine, lendable bitset.Set) [][]bitset.Set {
	type place struct{ node, socket int }
	var byPlace [][]bitset.Set
	index := map[place]int{}
	for _, threads := range m.Cores {
		core := bitset.From(threads).And(lendable)
		if core.Empty() {
			continue
		}
		cpu := core.First()
		at := place{
			node:   slices.IndexFunc(m.Nodes, func(node topology.Node) bool { return node.CPUs.Contains(cpu) }),
			socket: slices.IndexFunc(m.Sockets, func(socket cpuset.CPUSet) bool { return socket.Contains(cpu) }),
		}
		if _, known := index[at]; !known {
			index[at] = len(byPlace)
			byPlace = append(byPlace, nil)
		}
		byPlace[index[at]] = append(byPlace[index[at]], core)
	}
	slices.SortStableFunc(byPlace, func(a, b []bitset.Set) int { return len(b) - len(a) })
	return byPlace
}
