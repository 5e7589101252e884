package tuning

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// awayFrom takes the quiet CPUs out of an affinity, and keeps as much of it as it can.
func (w *Want) awayFrom(quiet, affinity bitset.Set) bitset.Set {
	rest := affinity.Minus(quiet)
	switch {
	case !affinity.Intersects(quiet) || rest.Intersects(w.Online):
		return rest
	case w.Ungranted.Empty():
		return affinity
	}
	return w.Ungranted
}

// parseMask reads the kernel's hexadecimal form, such as "ff,ffffffff".
func parseMask(text string) bitset.Set {
	var cpus []int
	if mask, ok := new(big.Int).SetString(strings.ReplaceAll(text, ",", ""), 16); ok {
		for cpu := range min(mask.BitLen(), bitset.Limit) {
			if mask.Bit(cpu) == 1 {
				cpus = append(cpus, cpu)
			}
		}
	}
	return bitset.Of(cpus...)
}

// formatMask writes a mask as wide as another, so that it reads back the same.
func formatMask(cpus bitset.Set, like string) string {
	mask := new(big.Int)
	for cpu := range cpus.All() {
		mask.SetBit(mask, cpu, 1)
	}
	text := fmt.Sprintf("%0*x", len(strings.ReplaceAll(like, ",", "")), mask)
	for at := len(text) - 8; at > 0; at -= 8 {
		text = text[:at] + "," + text[at:]
	}
	return text
}
