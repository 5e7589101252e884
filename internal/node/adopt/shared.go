package adopt

import (
	"maps"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// mostSeen keeps a synchronization linear, whatever cpusets it finds.
const mostSeen = 64

// SharedSets are the cpusets that are no one's own.
type SharedSets struct {
	reserved bitset.Set
	seen     []bitset.Set // that shared containers run on
	planned  []bitset.Set // the pool file's, which may be newer than the grants
	waiting  bitset.Set   // of those, the pool "shared", where containers wait

	// lastSharer has, for each pool, the cpuset of the last holder that also runs on it.
	lastSharer map[string]bitset.Set
}

// NewSharedSets starts from the CPUs of the pools that are not exclusive.
func NewSharedSets(reserved bitset.Set, pools map[string]bitset.Set) *SharedSets {
	s := &SharedSets{reserved: reserved, waiting: pools[config.SharedPool], lastSharer: map[string]bitset.Set{}}
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		s.planned = append(s.planned, pools[name])
	}
	return s
}

// Note adds a cpuset that something shared was seen to run on.
func (s *SharedSets) Note(cpus bitset.Set) {
	if len(s.seen) < mostSeen && !cpus.Empty() && !slices.ContainsFunc(s.seen, cpus.Equal) {
		s.seen = append(s.seen, cpus)
	}
}

// NoteHelper adds the cpuset of a pause container. On the reserved CPUs, that shows nothing of any pool.
func (s *SharedSets) NoteHelper(cpus bitset.Set) {
	if !cpus.Within(s.reserved) {
		s.Note(cpus)
	}
}

// Learn adds what one container shows of the shared pools.
func (s *SharedSets) Learn(e *Evidence) {
	switch pool := e.Asks.Shared; {
	case pool != "":
		// What two containers with the `shared` option have in common is that pool.
		s.Note(e.CPUs.And(s.lastSharer[pool]))
		s.lastSharer[pool] = e.CPUs
	case e.Asks.CPUs == 0 && !e.Refused && !e.OnceGranted():
		s.Note(e.CPUs)
	}
}

func (s *SharedSets) wasSeen(cpus bitset.Set) bool { return slices.ContainsFunc(s.seen, cpus.Equal) }

// mayBeWaitingPool reports whether a cpuset may be what grants had left of the pool "shared". They leave it the
// reserved CPUs, if it has any.
func (s *SharedSets) mayBeWaitingPool(cpus bitset.Set) bool {
	if s.wasSeen(cpus) || cpus.Intersects(s.reserved) {
		return true
	}
	return cpus.Within(s.waiting) && !s.waiting.Intersects(s.reserved)
}

// firstGrant returns the CPUs that a container's variable names, unless it may be a waiting container's forgery.
func (s *SharedSets) firstGrant(e *Evidence) bitset.Set {
	if !e.QuotaLifted && s.mayBeWaitingPool(e.CPUs) {
		return bitset.Set{}
	}
	return e.EnvCPUs
}

// ownPart takes a shared pool's CPUs out of a cpuset that has them as well. It is empty if it has no others.
func (s *SharedSets) ownPart(e *Evidence, count int) bitset.Set {
	if s.wasSeen(e.CPUs) && !e.QuotaLifted {
		return bitset.Set{}
	}
	known := slices.Concat(s.seen, s.planned)
	if e.QuotaLifted {
		known = append(known, s.reserved) // all that grants may have left of the pool
	}
	for _, shared := range known {
		if shared.Within(e.CPUs) && e.CPUs.Len()-shared.Len() == count {
			return e.CPUs.Minus(shared)
		}
	}
	if first := s.firstGrant(e).And(e.CPUs); !first.Empty() {
		return first
	}
	return e.CPUs
}
