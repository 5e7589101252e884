package config

import (
	"fmt"
	"slices"
	"strings"
)

// corral's own batch resources, in thousandths of a CPU and in bytes.
const (
	BatchCPU    = "corral.nri.io/batch-cpu"
	BatchMemory = "corral.nri.io/batch-memory"
)

// Corral stands for those two among the dialects that an offer is made in. It is not one that can be turned off.
const Corral Dialect = "corral"

// IsBatchResource reports whether a resource is one of corral's own two.
func IsBatchResource(name string) bool { return name == BatchCPU || name == BatchMemory }

// namesBatchResource reports whether a pool's units would have the name of a batch resource.
func namesBatchResource(pool string) bool {
	return IsBatchResource("corral.nri.io/" + strings.ToLower(pool))
}

// IsReclaimed reports whether there is a reclaimed pool of that name.
func (c *Config) IsReclaimed(name string) bool {
	pool := c.Pool(name)
	return pool != nil && pool.Type == Reclaimed
}

// Converts reports whether some pool has its pods' requests turned into batch resources.
func (c *Config) Converts() bool {
	return slices.ContainsFunc(c.Pools, func(pool Pool) bool { return pool.Convert })
}

// unofferedPools warns of each pool that converts its pods' requests to resources which the file does not offer.
func (c *Config) unofferedPools() Problems {
	var problems Problems
	for i := range c.Pools {
		pool := &c.Pools[i]
		if pool.Convert && c.Colocation.Offer == nil {
			message := fmt.Sprintf("pool %q has convert: true, but the file offers no batch resources, so its pods "+
				"stay Pending unless Koordinator's settings make an offer; add colocation: {offer: {}}", pool.Name)
			problems = append(problems, Problem{Line: pool.Line, Message: message, Warning: true})
		}
	}
	return problems
}
