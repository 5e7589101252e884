package placed

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/target"
)

// A Layer is the machine as an overlay leaves it.
type Layer struct {
	*Machine
	Overlay *target.Overlay
}

// SharedCPUs returns a pool's CPUs, within what a pod's cgroup allows: cgroup v1 refuses more.
func (l Layer) SharedCPUs(pool string, s *Sandbox) bitset.Set {
	cpus, narrowed := l.Overlay.Pools[pool]
	if !narrowed {
		cpus = l.Pools[pool]
	}
	if cpus.Empty() { // the pool has gone from under a holder with the option `shared`
		cpus = l.Pools[config.SharedPool]
	}
	return cpus.PreferWithin(s.Allowed)
}

// CPUsOf returns where a container should run, and which of those CPUs are its own.
func (l Layer) CPUsOf(s *Sandbox, c *Container) (cpus, own bitset.Set) {
	if c.LeftAlone() {
		return cpus, own
	}
	if pool := c.SharedPool(); pool != "" {
		cpus = l.SharedCPUs(pool, s)
	}
	switch {
	case c.Exclusive():
		own = c.Grant.CPUs()
		cpus = cpus.Or(own)
	case c.Grant != nil && c.Grant.Bound():
		cpus = cpus.PreferWithin(l.Layout.CPUsOn(c.Grant.Nodes()))
	}
	if span, confined := l.Overlay.SpanCPUs[c.ID]; confined {
		cpus = cpus.PreferWithin(span)
	}
	return cpus, own
}
