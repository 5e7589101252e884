package allocator

import (
	"math"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// Room is the state of one pool.
type Room struct {
	Borrows bool
	// CPUs is where a shared pool's containers run; for an exclusive pool, what
	// it owns or, if it borrows, what it has borrowed.
	CPUs     bitset.Set
	MilliCPU int64 // what a shared pool's containers request

	// For an exclusive pool: what a new grant may choose from, and the largest
	// requests for whole cores that would be met.
	Free                    bitset.Set
	Largest, LargestOneNode int
}

// Room describes a pool of the layout.
func (a *Allocator) Room(name string) Room {
	p := a.layout.pools[name]
	if p == nil {
		return Room{}
	}
	return a.newSurvey().room(p)
}

// Rooms describes every pool of the layout, for much less than Room would take for each.
func (a *Allocator) Rooms() map[string]Room {
	s := a.newSurvey()
	rooms := make(map[string]Room, len(a.layout.pools))
	for name, p := range a.layout.pools {
		rooms[name] = s.room(p)
	}
	return rooms
}

// A survey is the work that the rooms of several pools have in common.
type survey struct {
	allocator  *Allocator
	heldByPool map[string]bitset.Set
	borrowers  map[int]Room // by maxPerNamespace, the only limit in which they differ
}

func (a *Allocator) newSurvey() *survey {
	return &survey{allocator: a, heldByPool: a.HeldByPool(), borrowers: map[int]Room{}}
}

func (s *survey) room(p *pool) Room {
	a := s.allocator
	if p.Type != config.Exclusive {
		return Room{Borrows: p.borrows, CPUs: a.CPUsOf(p.Name), MilliCPU: a.demand[p.Name]}
	}
	if !p.borrows {
		return s.search(p)
	}
	room, known := s.borrowers[p.MaxPerNamespace]
	if !known {
		room = s.search(p)
		s.borrowers[p.MaxPerNamespace] = room
	}
	room.CPUs = s.heldByPool[p.Name]
	return room
}

// search finds what an exclusive pool has for a namespace that holds nothing.
func (s *survey) search(p *pool) Room {
	a := s.allocator
	c := a.poolCandidates(p, a.held.set, a.held.set, shift{})
	if p.MaxPerNamespace > 0 {
		c.limit.held = p.MaxPerNamespace
	}
	room := Room{Borrows: p.borrows, CPUs: p.cpus, Free: c.free, Largest: c.largest(math.MaxInt)}
	c.NUMA = config.NUMASingle
	room.LargestOneNode = c.largest(room.Largest)
	return room
}
