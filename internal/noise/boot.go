package noise

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// Boot is the CPUs that the kernel's parameters keep quiet.
type Boot struct {
	Tickless    bitset.Set // nohz_full, as far as it took effect
	NoCallbacks bitset.Set // rcu_nocbs, and nohz_full, which implies it
	NoManaged   bitset.Set // isolcpus=managed_irq
	Unbalanced  bitset.Set // isolcpus=domain, or a bare list
	// AskedTickless is nohz_full as it was written.
	AskedTickless bitset.Set
}

// BootFiles is the text of the files that show the kernel's parameters. One that is missing is empty.
type BootFiles struct {
	Cmdline string
	// These are in /sys/devices/system/cpu.
	Present, NohzFull, Isolated string
}

// ParseBoot ignores a list that it cannot read, as the kernel does.
func ParseBoot(files BootFiles) Boot {
	present, _ := bitset.Parse(files.Present)
	highest := slices.Max(append(present.List(), 0))
	var b Boot
	b.Tickless, _ = bitset.Parse(files.NohzFull) // "(null)" without the parameter
	b.Unbalanced, _ = bitset.Parse(files.Isolated)
	b.NoCallbacks = b.Tickless
	for word := range strings.FieldsSeq(strings.ReplaceAll(files.Cmdline, `"`, "")) {
		if word == "--" {
			break // the rest is for init
		}
		name, value, _ := strings.Cut(word, "=")
		items := strings.Split(value, ",")
		switch strings.ReplaceAll(name, "-", "_") {
		case "nohz_full":
			b.AskedTickless = parseBootList(items, highest)
		case "rcu_nocbs":
			b.NoCallbacks = b.Tickless.Or(parseBootList(items, highest))
		case "isolcpus":
			if slices.Contains(items, "managed_irq") {
				b.NoManaged = parseBootList(slices.DeleteFunc(items, isIsolationFlag), highest)
			}
		}
	}
	return b
}

func isIsolationFlag(item string) bool {
	return item == "managed_irq" || item == "domain" || item == "nohz"
}

// parseBootList reads the wider syntax of the kernel's parameters: "all", "N" for the
// highest CPU, and "0-15:2/4" for the first two of every four.
func parseBootList(items []string, highest int) (cpus bitset.Set) {
	last := strconv.Itoa(highest)
	spellOut := strings.NewReplacer("all", "0-"+last, "N", last)
	for _, item := range items {
		list, pattern, hasPattern := strings.Cut(spellOut.Replace(item), ":")
		span, err := bitset.Parse(list)
		used := 1
		group := 1
		if err == nil && hasPattern {
			_, err = fmt.Sscanf(pattern, "%d/%d", &used, &group)
		}
		if err != nil || group < 1 {
			return bitset.Set{}
		}
		unused := func(cpu int) bool { return (cpu-span.First())%group >= used }
		cpus = cpus.Or(bitset.Of(slices.DeleteFunc(span.List(), unused)...))
	}
	return cpus
}
