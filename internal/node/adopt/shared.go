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

// ownPart takes a shared pool's CPUs out of a cpuset that has them as well.
func (s *SharedSets) ownPart(e *Evidence, count int) bitset.Set {
	for _, shared := range slices.Concat(s.seen, s.planned) {
		if shared.Within(e.CPUs) && e.CPUs.Len()-shared.Len() == count {
			return e.CPUs.Minus(shared)
		}
	}
	// No grant is made of reserved CPUs, so a variable that names some needs a lifted quota to back it.
	first := e.EnvCPUs.And(e.CPUs)
	forged := first.Intersects(s.reserved) && !e.QuotaLifted
	if !first.Empty() && !forged {
		return first
	}
	return e.CPUs
}
