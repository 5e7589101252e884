package tune

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/kfile"
	"github.com/corral-nri/corral/internal/resctrl"
	"github.com/corral-nri/corral/topology"
)

// Unsupported warns of each pool option that the host under root cannot honour.
func Unsupported(root string, m *topology.Machine, cfg *config.Config) (problems config.Problems) {
	has := func(file string) bool {
		_, err := os.Stat(filepath.Join(root, file))
		return err == nil
	}
	ofCPU := func(name string) string { return fmt.Sprintf("%s/cpu%d/%s", cpuDir, m.Online.List()[0], name) }
	for _, p := range cfg.Pools {
		warn := func(option, why string) {
			problems = append(problems, config.Problem{Line: p.Line, Warning: true,
				Message: fmt.Sprintf("pool %q: %s has no effect on this host: %s", p.Name, option, why)})
		}
		if p.Tuning.Isolate && !cgroup.Open(root).CanPartition() {
			warn("isolate", "it needs cgroup v2 with the cpuset controller, and Linux 6.7 or later")
		}
		if p.Tuning.IRQsAway && !has(defaultAffinity) {
			warn("irqs", "there is no /"+defaultAffinity)
		}
		if p.Tuning.MaxWakeLatency != nil && !has(ofCPU(latencyFile)) {
			warn("maxWakeLatency", "there is no /"+ofCPU(latencyFile))
		}
		if p.Tuning.Governor != "" {
			available, _ := kfile.Read(filepath.Join(root, ofCPU("cpufreq/scaling_available_governors")))
			if !has(ofCPU(governorFile)) {
				warn("governor", "its CPUs have no frequency driver")
			} else if available != "" && !slices.Contains(strings.Fields(available), p.Tuning.Governor) {
				warn("governor", fmt.Sprintf("it has no governor %q, only: %s", p.Tuning.Governor, available))
			}
		}
		if p.Tuning.RDTClass != "" && !has("sys/fs/resctrl/info") {
			warn("rdtClass", "resctrl is not mounted, and the runtime may refuse the pool's containers")
		}
	}
	return problems
}

// UnsupportedQoS tells of the colocation settings that the host under root cannot honour in full.
func UnsupportedQoS(root string, c *config.Colocation) (notes []string) {
	if c.Burst == nil && c.Classes == nil {
		return nil
	}
	cgroups := cgroup.Open(root)
	if b := c.Burst; b != nil && b.Kernel && !cgroups.Has(cgroup.KnobBurst) {
		notes = append(notes, "kernel burst has no effect on this host: it needs Linux 5.14 or later")
	} else if b != nil && b.Kernel && b.KernelPercent > 100 {
		notes = append(notes, fmt.Sprintf("kernel burst is 100%% of the quota, and not %d%%: a mainline kernel allows no more", b.KernelPercent))
	}
	for _, class := range slices.Sorted(maps.Keys(c.Classes)) {
		if c.Classes[class].Memory != (config.MemoryQoS{}) && !cgroups.Has(cgroup.KnobMemoryMin) {
			notes = append(notes, fmt.Sprintf("the memory settings of class %s have no effect on this host: they need cgroup v2", class))
		}
		if _, err := os.Stat(filepath.Join(root, resctrl.Mount, "info")); err != nil && c.Classes[class].Cache != nil {
			notes = append(notes, fmt.Sprintf("the cache settings of class %s have no effect on this host: resctrl is not mounted", class))
		}
	}
	return notes
}
