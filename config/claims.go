package config

import (
	"errors"
	"fmt"

	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// Grouping says which of a pool's CPUs make up one device for ResourceClaims.
type Grouping uint8

// The values of groupBy.
const (
	GroupByNUMA Grouping = iota
	GroupBySocket
)

var groupingNames = []string{"numa", "socket"}

// String returns the pool file's word.
func (g Grouping) String() string { return groupingNames[g] }

// ClaimPool returns the pool that serves ResourceClaims, or nil. A file has one at most.
func (c *Config) ClaimPool() *Pool {
	for i := range c.Pools {
		if pool := &c.Pools[i]; pool.DRA {
			return pool
		}
	}
	return nil
}

// checkClaimKeys refuses a pool that cannot serve claims as its keys say. The pool is not yet one of c's.
func (c *Config) checkClaimKeys(pool *Pool, fields map[string]yamldoc.Value) {
	if !pool.DRA {
		refuseKeys(fields, "is only for a pool that serves claims; add dra: true, or remove it", "groupBy")
		return
	}
	other := c.ClaimPool()
	hasSize := fields["cpus"].Present() || fields["count"].Present() || fields["countPerNUMA"].Present()
	switch {
	case pool.isOtherThan(Exclusive):
		return // checkKeysSuit reports it
	case pool.Name == ExclusivePool:
		fields["dra"].Failf("is not for the pool named exclusive, which annotations use; give this one another name")
	case other != nil:
		fields["dra"].Failf("the pool %q on line %d serves claims already, and only one can; join the two",
			other.Name, other.Line)
	case !hasSize:
		fields["dra"].Failf("needs CPUs that only claims can take; add cpus, count or countPerNUMA")
	}
	refuseKeys(fields, "cannot go with dra, as a claim keeps its CPUs until its pod ends; remove it", "hold")
	refuseKeys(fields, "cannot go with dra, as the scheduler counts the claims themselves; remove it", "counted")
}

// ParseClaimOptions reads the parameters of a claim's opaque config: an annotation's options, as a JSON object.
// The result names no pool and no count.
func ParseClaimOptions(parameters []byte) (Placement, error) {
	if len(parameters) > MaxPlacementBytes {
		return Placement{}, fmt.Errorf("the parameters are longer than %d bytes; write %s",
			MaxPlacementBytes, wantClaimOptions)
	}
	var report yamldoc.Report
	options := readClaimOptions(onlyDocument(report.Parse(parameters)))
	if report.Problems != nil {
		return Placement{}, firstProblems(&report)
	}
	return options, nil
}

// ParseClaimConfigs is ParseClaimOptions for all of a claim's configs. It is placed as a whole, so they must agree.
func ParseClaimConfigs(configs [][]byte) (Placement, error) {
	var options Placement
	for i, parameters := range configs {
		next, err := ParseClaimOptions(parameters)
		if err != nil {
			return Placement{}, err
		}
		if i > 0 && next != options {
			return Placement{}, errors.New("it has several that differ, but one set of CPUs; keep one")
		}
		options = next
	}
	return options, nil
}

const wantClaimOptions = "corral's options, such as {memory: strict}"

func readClaimOptions(v yamldoc.Value) Placement {
	if v.Has("cpuConfig") {
		v.Get("cpuConfig").Failf("is for dra-driver-cpu's machine mode, and corral picks the CPUs itself; "+
			"remove the config, or write %s", wantClaimOptions)
		return Placement{}
	}
	fields := v.Fields(annotationKeys...)
	refuseKeys(fields, "is not for a claim, which gets the tuning of the pool with dra: true; remove it", tuningKeys...)
	refuseKeys(fields, "is not for a claim, which the pool with dra: true serves; remove it", "pool")
	refuseKeys(fields, "is not for a claim, which asks by the capacity dra.cpu/cpu; remove it", "cpus")
	refuseKeys(fields, "is not for a claim; remove it", "shared", "scope")
	const byConstraint = "is not for a claim, whose NUMA node the scheduler chooses; " +
		"add a constraint with matchAttribute: resource.kubernetes.io/numaNode"
	refuseKeys(fields, byConstraint, "near")
	options := readOptions(fields)
	if options.NUMA == NUMADevice {
		fields["numa"].Failf("device %s", byConstraint)
	}
	return options
}
