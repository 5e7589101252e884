package locality

import (
	"slices"

	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/topology"
)

// A Grid divides a machine into domains, of which spans are made. It never changes, so one serves all pods.
type Grid struct {
	domains  []domain
	nodes    []bitset.Set // the CPUs of each NUMA node, and last those that are in none
	distance [][]int      // between two of nodes
	size     int          // one more than the highest CPU
}

type domain struct {
	cpus bitset.Set
	node int // an index into Grid.nodes
}

// ByCache returns the grid of L3 caches. A cache that crosses NUMA nodes is a domain in each of them.
func ByCache(m *topology.Machine) *Grid { return newGrid(m, m.L3) }

// ByNode returns the grid of NUMA nodes.
func ByNode(m *topology.Machine) *Grid { return newGrid(m, nil) }

// newGrid cuts each node along the caches. What no cache covers of a node is one domain.
func newGrid(m *topology.Machine, caches []cpuset.CPUSet) *Grid {
	g := &Grid{distance: distances(m)}
	online := bitset.From(m.Online)
	for cpu := range online.All() {
		g.size = cpu + 1
	}
	nodeless := online
	for i := range m.Nodes {
		cpus := bitset.From(m.Nodes[i].CPUs)
		g.nodes = append(g.nodes, cpus)
		nodeless = nodeless.Minus(cpus)
	}
	g.nodes = append(g.nodes, nodeless)
	for node, rest := range g.nodes {
		for _, cache := range caches {
			part := bitset.From(cache).And(rest)
			g.domains = append(g.domains, domain{part, node})
			rest = rest.Minus(part)
		}
		g.domains = append(g.domains, domain{rest, node})
	}
	g.domains = slices.DeleteFunc(g.domains, func(d domain) bool { return d.cpus.Empty() })
	return g
}

// distances has a row and a column more than there are nodes, for the CPUs that are in none.
func distances(m *topology.Machine) [][]int {
	const unknown = 255 // the greatest that firmware can state
	table := make([][]int, len(m.Nodes)+1)
	for from := range table {
		table[from] = slices.Repeat([]int{unknown}, len(table))
		table[from][from] = 0
	}
	for from := range m.Nodes {
		for to := range m.Nodes {
			if distance, known := m.Nodes[from].Distances[m.Nodes[to].ID]; known && from != to {
				table[from][to] = distance
			}
		}
	}
	return table
}

// Count returns the number of domains that some CPUs touch.
func (g *Grid) Count(cpus bitset.Set) int {
	count := 0
	for _, d := range g.domains {
		if d.cpus.Intersects(cpus) {
			count++
		}
	}
	return count
}

// whole returns all CPUs of the domains that some CPUs touch.
func (g *Grid) whole(cpus bitset.Set) (whole bitset.Set) {
	for _, d := range g.domains {
		if d.cpus.Intersects(cpus) {
			whole = whole.Or(d.cpus)
		}
	}
	return whole
}
