package colocation

import (
	"maps"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/topology"
)

// A narrowing is the reclaimed pools under a limit of CPUs, and what that was worked out from.
type narrowing struct {
	machine *topology.Machine
	count   int
	// These are replaced, and never changed, since overlays share them.
	whole, narrowed map[string]bitset.Set
}

// PoolsOverlay returns the part of the overlay that says where containers run. It has no knobs.
func (p *Policy) PoolsOverlay(m *placed.Machine) target.Overlay {
	return new(narrowing).overlay(p, m)
}

// overlay chooses cores anew only if the pools or the limit have changed.
func (last *narrowing) overlay(p *Policy, m *placed.Machine) target.Overlay {
	if p.limits.CPUs == 0 {
		return target.Overlay{Released: p.released}
	}
	whole := reclaimedPools(m)
	machine := m.Layout.Machine()
	if last.machine != machine || last.count != p.limits.CPUs || !maps.EqualFunc(last.whole, whole, bitset.Set.Equal) {
		*last = narrow(machine, whole, p.limits.CPUs)
	}
	return target.Overlay{Pools: last.narrowed}
}

func reclaimedPools(m *placed.Machine) map[string]bitset.Set {
	reclaimed := map[string]bitset.Set{}
	pools := m.Layout.Config().Pools
	for i := range pools {
		if pool := &pools[i]; pool.Type == config.Reclaimed {
			reclaimed[pool.Name] = m.Pools[pool.Name]
		}
	}
	return reclaimed
}

func narrow(machine *topology.Machine, whole map[string]bitset.Set, count int) narrowing {
	narrowed := make(map[string]bitset.Set, len(whole))
	for name, cpus := range whole {
		narrowed[name] = chooseCores(machine, cpus, count)
	}
	return narrowing{machine: machine, count: count, whole: whole, narrowed: narrowed}
}
