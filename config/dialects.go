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
)

// DefaultDialects are on unless a pool file lists others.
var DefaultDialects = []Dialect{CPUPooler, Koordinator, Katalyst, Volcano}

func readDialects(v yamldoc.Value) []Dialect {
	if v.IsNull() {
		v.Failf("has no value; list the dialects, write [] for none, or remove it for all")
		return nil
	}
	return readChoices(v, DefaultDialects...)
}

// Speaks reports whether a dialect is on.
func (c *Config) Speaks(dialect Dialect) bool {
	if c.Dialects == nil {
		return slices.Contains(DefaultDialects, dialect)
	}
	return slices.Contains(c.Dialects, dialect)
}
