package cgroup

import (
	"fmt"
	"strconv"

	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/target"
)

// Weight reads cpu.weight or, on cgroup v1, cpu.shares.
func (f FS) Weight(dir string) (uint64, error) {
	file := f.KnobFile(dir, target.KnobShares)
	text, err := kfile.Read(file)
	if err != nil {
		return 0, err
	}
	weight, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", file, err)
	}
	return weight, nil
}

// SetWeight writes what Weight reads, unless it has that value.
func (f FS) SetWeight(dir string, weight uint64) (changed bool, err error) {
	return writeIfDifferent(f.KnobFile(dir, target.KnobShares), strconv.FormatUint(weight, 10))
}
