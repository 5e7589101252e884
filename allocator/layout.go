package allocator

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/topology"
)

// Layout is a pool file laid on a machine: which CPUs each pool owns. It is immutable.
type Layout struct {
	machine *topology.Machine
	config  *config.Config
	hw      *hardware

	reserved bitset.Set
	isolated bitset.Set
	hostOnly bitset.Set // the reserved CPUs, if no container runs on them
	pools    map[string]*pool
	shared   *pool
}

type pool struct {
	config.Pool
	cpus    bitset.Set
	borrows bool
	// whyEmpty says what the machine lacks, where that leaves the pool without CPUs.
	whyEmpty string

	grantable bitset.Set // what its holdings may run on
	holdable  bitset.Set // those, and what its holdings may keep idle
}

// Machine returns the machine that the layout was made for.
func (l *Layout) Machine() *topology.Machine { return l.machine }

// Config returns the pool file that the layout was made from.
func (l *Layout) Config() *config.Config { return l.config }

// Online returns the machine's online CPUs.
func (l *Layout) Online() bitset.Set { return l.hw.online }

// Isolated returns the online CPUs that the kernel isolates.
func (l *Layout) Isolated() bitset.Set { return l.isolated }

// Reserved returns the CPUs that are never granted exclusively.
func (l *Layout) Reserved() bitset.Set { return l.reserved }

// Grantable returns the CPUs that an exclusive pool's grants may run on.
func (l *Layout) Grantable(pool string) bitset.Set {
	if p := l.pools[pool]; p != nil {
		return p.grantable
	}
	return bitset.Set{}
}

// MemoryNodes returns the NUMA nodes that have memory.
func (l *Layout) MemoryNodes() bitset.Set { return l.hw.memoryIDs }

// BindsMemory reports whether cpuset.mems is corral's to write. It is not beside the kubelet's static memory manager.
func (l *Layout) BindsMemory() bool { return !l.machine.Kubelet.StaticMemory }

// WholeCores returns the online ones of some CPUs, with their SMT siblings.
func (l *Layout) WholeCores(cpus bitset.Set) bitset.Set { return l.hw.wholeCores(cpus) }

// CPUsOn returns the CPUs of some NUMA nodes.
func (l *Layout) CPUsOn(nodes bitset.Set) bitset.Set { return l.hw.cpusOn(nodes) }

// NodesOf returns the NUMA nodes of some CPUs.
func (l *Layout) NodesOf(cpus bitset.Set) bitset.Set {
	nodes, _ := l.hw.span(cpus)
	return l.hw.nodeIDs(nodes)
}

// Prefer returns the best aligned count of the available CPUs, kept among them,
// for a choice that is the kubelet's to make.
func (l *Layout) Prefer(available, kept bitset.Set, count int) (bitset.Set, bool) {
	if count <= kept.Len() {
		return kept, true
	}
	c := candidates{
		hw:        l.hw,
		Placement: config.Placement{SMT: config.SMTAny},
		kept:      kept.And(l.hw.online),
		free:      available.And(l.hw.online).Minus(kept),
		holdable:  available.Or(kept).And(l.hw.online),
		limit:     unlimited,
	}
	cpus, ok := c.choose(count - kept.Len())
	return cpus.Or(kept), ok
}

// source returns the CPUs that a pool's containers draw on.
func (l *Layout) source(p *pool) bitset.Set {
	if p.borrows {
		return l.shared.cpus
	}
	return p.cpus
}
