package request

import (
	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
)

// PoolDefaults returns the defaults of the pool that the draft names. They apply once all sources have spoken.
func (d *Draft) PoolDefaults() config.Placement {
	pool := d.Config.Pool(d.Request.Pool)
	if pool == nil || d.Exclusive() != (pool.Type == config.Exclusive) {
		return config.Placement{}
	}
	return pool.Defaults
}

// applyDefaults gives a container its pool's defaults, for the options that no source has given.
func (d *Draft) applyDefaults() {
	r := &d.Request
	defaults := d.PoolDefaults()
	if r.WholeNodes {
		r.Stated |= config.OptionNUMA | config.OptionL3 | config.OptionSMT // it takes every CPU there
	}
	if r.MostNodes != allocator.AnyNumber && defaults.NUMA == config.NUMASpread {
		r.Stated |= config.OptionNUMA
	}
	r.Placement = r.WithDefaults(defaults)
}
