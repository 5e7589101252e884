package doctor

import (
	"fmt"
	"strings"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/noise"
)

// A bootPlan is the CPUs of each boot parameter, for all pools at once, so that the fixes of a report agree.
type bootPlan struct{ tickless, noManaged, unbalanced bitset.Set }

// planBoot adds what the quiet pools lack, and drops what no grant can use.
// It never ends load balancing on a CPU, since a pod there would have to pin its threads.
func planBoot(quiet []config.Pool, layout *allocator.Layout, boot noise.Boot) bootPlan {
	unused := ungrantable(layout)
	plan := bootPlan{
		tickless:   boot.Tickless.Or(boot.AskedTickless).Minus(unused),
		noManaged:  boot.NoManaged.Minus(unused.And(boot.Unbalanced)),
		unbalanced: boot.Unbalanced.Minus(unused),
	}
	for _, p := range quiet {
		if !hasFixedCPUs(p) {
			continue
		}
		cpus := layout.Grantable(p.Name)
		plan.tickless = plan.tickless.Or(cpus)
		if p.Tuning.IRQsAway {
			plan.noManaged = plan.noManaged.Or(cpus)
		}
	}
	return plan
}

func (p bootPlan) fix() string {
	var parameters []string
	add := func(prefix string, cpus bitset.Set) {
		if !cpus.Empty() {
			parameters = append(parameters, prefix+cpus.String())
		}
	}
	add("nohz_full=", p.tickless)
	if p.noManaged.Equal(p.unbalanced) {
		add("isolcpus=managed_irq,domain,", p.noManaged)
	} else {
		// The flags of one isolcpus share its list.
		add("isolcpus=domain,", p.unbalanced)
		add("isolcpus=managed_irq,", p.noManaged)
	}
	if len(parameters) == 0 {
		return "boot without nohz_full and isolcpus"
	}
	return fmt.Sprintf("boot with `%s`, and no other nohz_full or isolcpus", strings.Join(parameters, " "))
}
