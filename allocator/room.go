package allocator

import (
	"math"

	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/config"
)

// Room is the state of one pool.
type Room struct {
	Borrows bool
	// CPUs is where a shared pool's containers run; for an exclusive pool, what
	// it owns or, if it borrows, what it has borrowed.
	CPUs     cpuset.CPUSet
	MilliCPU int64 // what a shared pool's containers request

	// For an exclusive pool: what a new grant may choose from, and the largest
	// requests for whole cores that would be met.
	Free                    cpuset.CPUSet
	Largest, LargestOneNode int
}

// Room describes a pool of the layout.
func (a *Allocator) Room(name string) Room {
	p := a.layout.pools[name]
	if p == nil {
		return Room{}
	}
	if p.Type != config.Exclusive {
		return Room{Borrows: p.borrows, CPUs: a.CPUsOf(name), MilliCPU: a.demand[name]}
	}
	cpus := p.cpus
	if p.borrows {
		cpus = a.heldWhere(func(r *Request) bool { return r.Pool == name })
	}
	o := a.offer(&Request{Placement: config.Placement{Pool: name}}, p, nil)
	room := Room{Borrows: p.borrows, CPUs: cpus.CPUSet(), Free: o.free.CPUSet(), Largest: o.largest(math.MaxInt)}
	o.NUMA = config.NUMASingle
	room.LargestOneNode = o.largest(room.Largest)
	return room
}
