package locality

import (
	"iter"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// A Cohort is the containers of a pod that share its span: the one with the greatest request in a pool with locality,
// and those that may run on the same CPUs. The pod's other containers are not confined.
type Cohort struct {
	Pod
	Pool       string
	Containers []*placed.Container
}

// grids has the grid of each pool with locality, by name.
type grids map[string]*Grid

// of returns the grid that a container may be confined on, or nil. One that holds CPUs, or waits for some, keeps
// all of its shared pool: after a restart, that is what tells its own CPUs from the rest.
func (g grids) of(c *placed.Container) *Grid {
	if c.Exclusive() || c.Waiting != nil || c.LeftAlone() {
		return nil
	}
	return g[c.SharedPool()]
}

// cohortOf returns a sandbox's cohort, if it has one. Corral could neither measure nor widen
// the containers of a virtual machine, or those whose cgroups it cannot reach.
func (g grids) cohortOf(m *placed.Machine, s *placed.Sandbox) (_ Cohort, exists bool) {
	lead := g.leadOf(s)
	if lead == nil || s.Unwritable || s.Sandbox() != workload.NoSandbox {
		return Cohort{}, false
	}
	bare := placed.Layer{Machine: m, Overlay: &target.Overlay{}}
	cohort := Cohort{Pod: Pod{UID: s.UID, Grid: g.of(lead)}, Pool: lead.SharedPool()}
	cohort.Allowed, _ = bare.CPUsOf(s, lead)
	for i := range s.Containers {
		c := &s.Containers[i]
		if g.of(c) == nil || c.SharedPool() != cohort.Pool {
			continue
		}
		if cpus, _ := bare.CPUsOf(s, c); cpus.Equal(cohort.Allowed) {
			cohort.Containers = append(cohort.Containers, c)
		}
	}
	cohort.addNeeds(m)
	return cohort, true
}

func (g grids) leadOf(s *placed.Sandbox) (lead *placed.Container) {
	for i := range s.Containers {
		c := &s.Containers[i]
		if g.of(c) != nil && c.Grant != nil && (lead == nil || c.MilliCPU > lead.MilliCPU) {
			lead = c
		}
	}
	return lead
}

// addNeeds sums what the containers ask for. The cohort has a limit only if each of them has.
func (cohort *Cohort) addNeeds(m *placed.Machine) {
	var nodes bitset.Set
	limited := true
	for _, c := range cohort.Containers {
		if c.Grant == nil {
			continue // its successor counts
		}
		cohort.Request += c.MilliCPU
		cohort.Limit += c.LimitMilliCPU()
		limited = limited && c.Quota > 0
		nodes = nodes.Or(c.Host.Locality.Nodes)
	}
	if !limited {
		cohort.Limit = 0
	}
	if !nodes.Empty() {
		cohort.Near = m.Layout.CPUsOn(nodes)
	}
}

// cohortsOf yields the cohorts of some pods, in their order.
func (g grids) cohortsOf(m *placed.Machine, pods ...*placed.Pod) iter.Seq[Cohort] {
	return func(yield func(Cohort) bool) {
		if len(g) == 0 {
			return
		}
		for _, p := range pods {
			for i := range p.Sandboxes {
				if cohort, exists := g.cohortOf(m, &p.Sandboxes[i]); exists && !yield(cohort) {
					return
				}
			}
		}
	}
}
