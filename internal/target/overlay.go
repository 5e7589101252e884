package target

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// An Overlay is what a policy lays over the node's placements. The zero value changes nothing.
type Overlay struct {
	// Pools narrows the CPUs of some shared pools, by name.
	Pools map[string]bitset.Set
	// SpanCPUs confines some shared containers, by id, to their pod's span.
	SpanCPUs map[string]bitset.Set
	Knobs    map[Key]Knobs
	// Settings are those in force, for a report to compare with what pods ask for. Nil means the pool file's, to
	// which an agent may yet add.
	Settings *config.Colocation
	// Released gives every container all CPUs and its own quota, in place of all else.
	Released bool
}
