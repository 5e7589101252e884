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
	if !slices.ContainsFunc(pools.Pools, asksForQuiet) && boot.AskedTickless.Or(boot.NoCallbacks).Empty() {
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
	quiet := slices.DeleteFunc(slices.Clone(pools.Pools), func(p config.Pool) bool { return !gainsFromQuiet(p) })
	fix := planBoot(quiet, layout, boot).fix()
	var findings []Finding
	for _, p := range quiet {
		findings = append(findings, checkQuietPool(p, layout.Grantable(p.Name), boot, fix)...)
	}
	findings = append(findings, checkUnusedQuiet(layout, boot, fix)...)
	if len(findings) == 0 {
		return []Finding{bootCheck.ok("nohz_full, rcu_nocbs and isolcpus suit the pools")}
	}
	return findings
}

func asksForQuiet(p config.Pool) bool { return p.Tuning.KernelWorkAway || p.Tuning.Unbalanced }

// gainsFromQuiet also counts keys that do not start the check by themselves, since they serve throughput too.
func gainsFromQuiet(p config.Pool) bool {
	podsMayAsk := slices.Contains(p.Allow, "kernelWork") || slices.Contains(p.Allow, "balance")
	return asksForQuiet(p) || p.Tuning.Isolate || p.Tuning.IRQsAway || p.Isolated || podsMayAsk
}

// hasFixedCPUs reports whether a boot parameter can name a pool's CPUs.
func hasFixedCPUs(p config.Pool) bool { return !p.CPUs.IsEmpty() || p.Isolated }

func checkQuietPool(p config.Pool, cpus bitset.Set, boot noise.Boot, bootFix string) (findings []Finding) {
	if !hasFixedCPUs(p) {
		bootFix = "give the pool a list in `cpus`, and run `corral doctor` again before you reboot"
	}
	warn := func(uncovered bitset.Set, what, fix string) {
		findings = append(findings, bootCheck.warn(fmt.Sprintf("pool %q: %s %s", p.Name, cpusAre(uncovered), what), fix))
	}
	ticking := cpus.Minus(boot.Tickless)
	if refused := ticking.And(boot.AskedTickless); !refused.Empty() {
		warn(refused, "in nohz_full, but the kernel has kept the tick there",
			"use a kernel with CONFIG_NO_HZ_FULL, and keep the boot CPU out of the pool")
	}
	if unlisted := ticking.Minus(boot.AskedTickless); !unlisted.Empty() {
		what := "not in nohz_full, so the tick goes on there"
		if callbacks := unlisted.Minus(boot.NoCallbacks); !callbacks.Empty() {
			what += fmt.Sprintf("; %s not in rcu_nocbs either, which nohz_full implies", cpusAre(callbacks))
		}
		warn(unlisted, what, bootFix)
	}
	if managed := cpus.Minus(boot.NoManaged); p.Tuning.IRQsAway && !managed.Empty() {
		warn(managed, "not in isolcpus=managed_irq, so interrupts that the kernel manages, such as NVMe's, stay there",
			bootFix)
	}
	return findings
}

// checkUnusedQuiet finds CPUs that pay for a boot parameter, although no grant can have them.
func checkUnusedQuiet(layout *allocator.Layout, boot noise.Boot, bootFix string) (findings []Finding) {
	warn := func(listed bitset.Set, parameter, cost string) {
		if unused := listed.And(ungrantable(layout)); !unused.Empty() {
			findings = append(findings, bootCheck.warn(
				fmt.Sprintf("%s in %s, but in no exclusive pool; %s", cpusAre(unused), parameter, cost),
				fmt.Sprintf("add %s to an exclusive pool and run `corral doctor` again, or %s", unused, bootFix)))
		}
	}
	warn(boot.Tickless, "nohz_full", "system calls cost more there")
	warn(boot.Unbalanced, "isolcpus", "the kernel balances no load there")
	return findings
}

func ungrantable(layout *allocator.Layout) bitset.Set {
	cpus := layout.Online()
	for _, p := range layout.Config().Pools {
		cpus = cpus.Minus(layout.Grantable(p.Name))
	}
	return cpus
}
