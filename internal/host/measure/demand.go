package measure

import (
	"errors"
	"io/fs"
	"maps"
	"time"

	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/kfile"
)

// Demand is what some groups of cgroups have asked of the CPUs since the last reading.
// Its maps lack a group of which any cgroup has no figure.
type Demand struct {
	Use map[string]int64 // in thousandths of a CPU
	// Waiting is the share of the time, from 0 to 1, in which some thread waited for a CPU. A cgroup
	// has no figure without PSI, or if it was throttled, which the kernel counts as waiting too.
	Waiting map[string]float64
}

// A DemandMeter compares each reading with the one before. The zero value is ready.
type DemandMeter struct {
	files  kfile.Poller
	round  int
	readAt time.Time
	last   map[string]*demandCounters // by the cgroup's folder
}

type demandCounters struct {
	readIn int // the round
	cgroup.CPUStat
	waited      time.Duration
	knowsWaited bool
	lacksPSI    bool
}

// Close forgets the counters, and closes their files.
func (m *DemandMeter) Close() {
	m.files.Close()
	*m = DemandMeter{}
}

// Read measures groups of cgroups, each given by its folders.
func (m *DemandMeter) Read(cgroups cgroup.FS, groups map[string][]string, now time.Time) Demand {
	if m.last == nil {
		m.last = map[string]*demandCounters{}
	}
	m.round++
	elapsed := float64(now.Sub(m.readAt))
	m.readAt = now
	cgroups = cgroups.PolledBy(&m.files)
	demand := Demand{Use: make(map[string]int64, len(groups)), Waiting: make(map[string]float64, len(groups))}
	for key, dirs := range groups {
		sum := increase{knowsRan: elapsed > 0, knowsWaited: elapsed > 0}
		for _, dir := range dirs {
			sum.add(m.readCgroup(cgroups, dir))
		}
		if sum.knowsRan {
			demand.Use[key] = int64(1000 * float64(sum.ran) / elapsed)
		}
		if sum.knowsWaited {
			demand.Waiting[key] = min(1, float64(sum.waited)/elapsed)
		}
	}
	maps.DeleteFunc(m.last, func(_ string, c *demandCounters) bool { return c.readIn != m.round })
	m.files.CloseUnused()
	return demand
}

// An increase is that of some counters in one round.
type increase struct {
	ran, waited           time.Duration
	knowsRan, knowsWaited bool
}

func (i *increase) add(other increase) {
	i.ran += other.ran
	i.waited += other.waited
	i.knowsRan = i.knowsRan && other.knowsRan
	i.knowsWaited = i.knowsWaited && other.knowsWaited
}

func (m *DemandMeter) readCgroup(cgroups cgroup.FS, dir string) increase {
	stat, err := cgroups.CPUStat(dir)
	if err != nil {
		return increase{} // it has just ended, or lies where corral cannot see
	}
	now := m.last[dir]
	if now == nil {
		now = &demandCounters{}
		m.last[dir] = now
	}
	before := *now
	now.readIn = m.round
	now.CPUStat = stat
	if !now.lacksPSI {
		now.waited, err = cgroups.CPUWaiting(dir)
		now.knowsWaited = err == nil
		now.lacksPSI = errors.Is(err, fs.ErrNotExist) || errors.Is(err, errors.ErrUnsupported)
	}
	if before.readIn == 0 || now.Time < before.Time {
		return increase{}
	}
	return increase{
		ran:         now.Time - before.Time,
		waited:      max(0, now.waited-before.waited),
		knowsRan:    true,
		knowsWaited: before.knowsWaited && now.knowsWaited && now.Throttles == before.Throttles,
	}
}
