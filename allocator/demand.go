package allocator

import (
	"maps"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// A demand is the CPU requests that a shared pool must cover.
type demand struct {
	pool  string
	milli int64
	nodes bitset.Set // the NUMA nodes that its containers are bound to, if any
}

// A load is all about one running container that its pod's demand depends on.
type load struct {
	pool        string // the shared pool that it runs on, if any
	milli       int64
	showsFigure bool // its request is its pod's CPU figure
	cpus        int64
	podHeld     bool
	nodes       bitset.Set // that it is bound to in the shared pool
}

func loadOf(r *Request, holder Holder, cpus int, sharedPool string) load {
	return load{
		pool:        sharedPool,
		milli:       r.MilliCPU,
		showsFigure: r.PodMilliCPU != 0,
		cpus:        int64(cpus),
		podHeld:     holder.Kind == PodHolder,
	}
}

func (g *Grant) load() load {
	l := loadOf(&g.request, g.holder, g.cpus.Len(), g.sharedPool)
	if !g.Exclusive() {
		l.nodes = g.nodes
	}
	return l
}

// ownDemand is what a container's exclusive CPUs leave of its request, if that is its own.
func (l load) ownDemand() demand {
	if l.pool == "" || l.showsFigure {
		return demand{}
	}
	return demand{pool: l.pool, milli: max(0, l.milli-1000*l.cpus), nodes: l.nodes}
}

// A podLoad sums the loads of a pod, so that the containers that show its figure count once. It is immutable.
type podLoad struct {
	figure     int64
	otherMilli int64 // the requests of the containers that do not show the figure

	// The rest is about those that do.
	ownCPUs  int64
	podUsers int64 // how many use the pod's holding
	podCPUs  int64
	pools    map[string]int64 // how many run on each shared pool
	nodes    sums[int]        // how many are bound to each NUMA node
}

// plus adds a load or, with a sign of -1, takes it away.
func (p podLoad) plus(l load, sign int64) podLoad {
	if !l.showsFigure {
		p.otherMilli += sign * l.milli
		return p
	}
	if l.podHeld {
		p.podUsers += sign
		if sign > 0 {
			p.podCPUs = l.cpus
		}
	} else {
		p.ownCPUs += sign * l.cpus
	}
	if l.pool != "" {
		pools := map[string]int64{}
		maps.Copy(pools, p.pools)
		pools[l.pool] += sign
		if pools[l.pool] == 0 {
			delete(pools, l.pool)
		}
		p.pools = pools
	}
	p.nodes = slices.Clone(p.nodes)
	for node := range l.nodes.All() {
		p.nodes.add(node, sign)
	}
	return p
}

func (p podLoad) withFigureOf(r *Request) podLoad {
	if r.PodMilliCPU != 0 {
		p.figure = r.PodMilliCPU
	}
	return p
}

// demand is that of the containers that show the figure, together.
func (p podLoad) demand() demand {
	if len(p.pools) == 0 {
		return demand{}
	}
	held := p.ownCPUs
	if p.podUsers > 0 {
		held += p.podCPUs
	}
	d := demand{pool: p.chargedPool(), milli: max(0, p.figure-p.otherMilli-1000*held)}
	for _, node := range p.nodes {
		d.nodes = d.nodes.Or(bitset.Of(node.key))
	}
	return d
}

// chargedPool is the one that bears the figure, if its containers run on several: "shared", or the first by name.
func (p podLoad) chargedPool() string {
	first := ""
	for name := range p.pools {
		if name == config.SharedPool {
			return name
		}
		if first == "" || name < first {
			first = name
		}
	}
	return first
}

// onSharedCPUs returns the part of a demand that falls on the CPUs of the pool "shared".
func (l *Layout) onSharedCPUs(d demand) int64 {
	p := l.pools[d.pool]
	if p == nil || p.Type != config.Shared {
		return 0
	}
	if p != l.shared && !p.borrows {
		return 0
	}
	return d.milli
}

// sharedDemand sums the requests that the shared pool's CPUs must cover.
func (a *Allocator) sharedDemand() int64 {
	var sum int64
	for pool, milli := range a.demand {
		sum += a.layout.onSharedCPUs(demand{pool: pool, milli: milli})
	}
	return sum
}

// A shift is the demands that a container's new load ends, and those that it begins: its own, and its pod's.
type shift struct{ from, to [2]demand }

func (a *Allocator) shiftTo(r *Request, after load) shift {
	p := a.pod(r.PodUID)
	var before load
	podLoad := p.load.withFigureOf(r)
	if g := p.grants[r.Container]; g != nil {
		before = g.load()
		podLoad = podLoad.plus(before, -1)
	}
	return shift{
		from: [2]demand{before.ownDemand(), p.load.demand()},
		to:   [2]demand{after.ownDemand(), podLoad.plus(after, 1).demand()},
	}
}

// shiftOf is that of meeting a bid.
func (a *Allocator) shiftOf(b *bid) shift {
	r := b.request
	return a.shiftTo(r, loadOf(r, b.holder, r.CPUs, r.Shared))
}

// sharedDemandAfter is the shared demand after a shift.
func (a *Allocator) sharedDemandAfter(s shift) int64 {
	sum := a.sharedDemand()
	for i := range s.from {
		sum += a.layout.onSharedCPUs(s.to[i]) - a.layout.onSharedCPUs(s.from[i])
	}
	return sum
}

// sharedFloor is the number of CPUs that borrowers must leave for a demand.
func (l *Layout) sharedFloor(milli int64) int {
	return max(1, l.shared.Min, cpusFor(milli))
}

// cpusFor rounds a demand up to whole CPUs.
func cpusFor(milli int64) int { return int((milli + 999) / 1000) }
