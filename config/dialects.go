package config

import (
	"slices"

	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// Dialect names another project's labels, annotations and resources.
type Dialect string

// The dialects.
const (
	CPUPooler   Dialect = "cpu-pooler"
	Koordinator Dialect = "koordinator"
	Katalyst    Dialect = "katalyst"
	Volcano     Dialect = "volcano"
	// OpenShift tunes the host, so it is off unless a pool file lists it.
	OpenShift Dialect = "openshift"
)

// DefaultDialects are on unless a pool file lists others.
var DefaultDialects = []Dialect{CPUPooler, Koordinator, Katalyst, Volcano}

// Dialects are all that a pool file can list.
var Dialects = slices.Concat(DefaultDialects, []Dialect{OpenShift})

func readDialects(v yamldoc.Value) []Dialect {
	if v.IsNull() {
		v.Failf("has no value; list the dialects, write [] for none, or remove it for the default ones")
		return nil
	}
	return readChoices(v, Dialects...)
}

// Speaks reports whether a dialect is on.
func (c *Config) Speaks(dialect Dialect) bool {
	if c.Dialects == nil {
		return slices.Contains(DefaultDialects, dialect)
	}
	return slices.Contains(c.Dialects, dialect)
}
