package config

import (
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// readDefaults takes the options that say how CPUs and memory are aligned. The others say what a pod pays for.
func readDefaults(v yamldoc.Value) Placement {
	fields := v.Fields(annotationKeys...)
	for _, key := range []string{"pool", "cpus", "shared", "scope"} {
		if field := fields[key]; field.Present() {
			field.Failf("cannot be a pool's default; write it in the pod's annotation")
		}
	}
	refuseKeys(fields, "is a key of the pool itself; move it out of defaults", tuningKeys...)
	return readOptions(fields)
}

// WithDefaults returns p with a pool's defaults for the options that p does not give. Nothing is left to state then.
func (p Placement) WithDefaults(defaults Placement) Placement {
	if !p.gives(OptionNUMA) {
		p.NUMA = defaults.NUMA
	}
	if !p.gives(OptionL3) {
		p.L3 = defaults.L3
	}
	if !p.gives(OptionSMT) {
		p.SMT = defaults.SMT
	}
	// Memory that is never bound has no kinds, so a default for one of the two gives way to the other.
	voidsKinds := defaults.Memory == MemoryAny && p.MemoryKinds != 0
	if !p.gives(OptionMemory) && !voidsKinds {
		p.Memory = defaults.Memory
	}
	if p.MemoryKinds == 0 && p.Memory != MemoryAny {
		p.MemoryKinds = defaults.MemoryKinds
	}
	if p.Near == "" {
		p.Near = defaults.Near
	}
	p.Stated = 0
	return p
}

// checkSharedOptions refuses the defaults, and the entries of allow, that a shared pool's containers cannot have.
func checkSharedOptions(pool *Pool, fields map[string]yamldoc.Value) {
	const advice = "remove it, or use a pool with type: exclusive"
	if options := pool.Defaults.withoutSharedOptions().options(); options != nil {
		fields["defaults"].Failf("{%s} is only for exclusive pools; %s", strings.Join(options, ", "), advice)
	}
	if pool.Name == SharedPool && pool.Defaults.NUMA == NUMADevice && pool.Defaults.Near == "" {
		fields["defaults"].Failf("numa: device would refuse every ordinary container that has no device; " +
			"give it to another shared pool")
	}
	for _, option := range pool.Allow {
		if !slices.Contains(sharedOptions, option) {
			fields["allow"].Failf("the option %s is only for exclusive pools; %s", option, advice)
		}
	}
}
