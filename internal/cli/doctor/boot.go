package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/counters"
	"github.com/corral-nri/corral/internal/noise"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/topology"
)

const bootCheck = check("boot")

// checkBoot compares nohz_full, rcu_nocbs and isolcpus with the pools.
// It says nothing unless a pool or those parameters ask for quiet.
func checkBoot(h *host, pools *config.Config, r *status.Report) []Finding {
	if pools == nil {
		return nil
	}
	boot := counters.ReadBoot(string(h.Root))
	quiet := slices.DeleteFunc(slices.Clone(pools.Pools), func(p config.Pool) bool { return !asksForQuiet(p, boot) })
	if len(quiet) == 0 && !bootedForQuiet(boot) {
		return nil
	}
	machine, _ := topology.Read(string(h.Root))
	if r != nil {
		machine = cmp.Or(r.Machine, machine) // the daemon's knows which CPUs each count was dealt
	}
	if machine == nil {
		return nil
	}
	layout, _ := allocator.NewLayout(machine, pools)
	if layout == nil {
		return nil // `corral check` says why the pools do not fit
	}
	var findings []Finding
	for _, p := range quiet {
		findings = append(findings, checkQuietPool(p, layout.Grantable(p.Name), boot)...)
	}
	findings = append(findings, checkUnusedQuiet(layout, boot)...)
	if len(findings) == 0 {
		return []Finding{bootCheck.ok("nohz_full, rcu_nocbs and isolcpus suit the pools")}
	}
	return findings
}

func bootedForQuiet(boot noise.Boot) bool { return !boot.AskedTickless.Or(boot.NoCallbacks).Empty() }

// asksForQuiet counts `isolate` and `irqs` only on a host that is booted for quiet, since they serve throughput too.
func asksForQuiet(p config.Pool, boot noise.Boot) bool {
	if p.Tuning.KernelWorkAway || p.Tuning.Unbalanced {
		return true
	}
	podsMayAsk := slices.Contains(p.Allow, "kernelWork") || slices.Contains(p.Allow, "balance")
	return bootedForQuiet(boot) && (p.Tuning.Isolate || p.Tuning.IRQsAway || p.Isolated || podsMayAsk)
}

func checkQuietPool(p config.Pool, cpus bitset.Set, boot noise.Boot) (findings []Finding) {
	warn := func(uncovered bitset.Set, what, fix string) {
		findings = append(findings, bootCheck.warn(fmt.Sprintf("pool %q: CPU %s %s", p.Name, uncovered, what), fix))
	}
	ticking := cpus.Minus(boot.Tickless)
	if refused := ticking.And(boot.AskedTickless); !refused.Empty() {
		warn(refused, "is in nohz_full, but the kernel has kept its tick",
			"use a kernel with CONFIG_NO_HZ_FULL, and keep the boot CPU out of the pool")
	}
	if unlisted := ticking.Minus(boot.AskedTickless); !unlisted.Empty() {
		what := "is not in nohz_full, so the tick interrupts it"
		if callbacks := unlisted.Minus(boot.NoCallbacks); !callbacks.Empty() {
			what += fmt.Sprintf("; CPU %s is not in rcu_nocbs either, which nohz_full implies", callbacks)
		}
		warn(unlisted, what, bootWith(p, "nohz_full=", cpus.Or(boot.AskedTickless)))
	}
	if managed := cpus.Minus(boot.NoManaged); p.Tuning.IRQsAway && !managed.Empty() {
		flags := "isolcpus=managed_irq,"
		if !boot.Unbalanced.Empty() {
			flags += "domain,"
		}
		warn(managed, "is not in isolcpus=managed_irq, so interrupts that the kernel manages, such as NVMe's, stay there",
			bootWith(p, flags, cpus.Or(boot.NoManaged).Or(boot.Unbalanced)))
	}
	return findings
}

// bootWith gives no list for a pool whose CPUs can change, since a boot parameter cannot follow them.
func bootWith(p config.Pool, parameter string, cpus bitset.Set) string {
	if p.CPUs.IsEmpty() && !p.Isolated {
		return "give the pool a list in `cpus`, and boot with " + parameter + "LIST"
	}
	return fmt.Sprintf("boot with %s%s", parameter, cpus)
}

// checkUnusedQuiet finds CPUs that pay for a boot parameter, although no grant can have them.
func checkUnusedQuiet(layout *allocator.Layout, boot noise.Boot) (findings []Finding) {
	ungranted := layout.Online()
	for _, p := range layout.Config().Pools {
		ungranted = ungranted.Minus(layout.Grantable(p.Name))
	}
	warn := func(cpus bitset.Set, parameter, cost string) {
		if !cpus.Empty() {
			findings = append(findings, bootCheck.warn(
				fmt.Sprintf("CPU %s is in %s, but in no exclusive pool; %s", cpus, parameter, cost),
				fmt.Sprintf("give it to an exclusive pool, or take it out of %s", parameter)))
		}
	}
	warn(ungranted.And(boot.Tickless), "nohz_full", "system calls cost more there")
	warn(ungranted.And(boot.Unbalanced), "isolcpus", "the kernel balances no load onto it")
	return findings
}
