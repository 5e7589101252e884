package noise

import (
	"strconv"
	"strings"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// Settings has the CPUs for which each key and each boot parameter is set.
type Settings struct {
	Isolate, Unbalanced, IRQsAway, KernelWorkAway bitset.Set
	// Failed has, by the name of a key, the CPUs on which the daemon says that it is not in effect.
	Failed map[string]bitset.Set

	Boot Boot
}

// An adviser chooses remedies.
type adviser struct {
	Settings
	pinned bool
}

// A measure is a remedy, with the CPUs that have it already.
type measure struct {
	Remedy
	setOn bitset.Set
}

func key(text string, setOn bitset.Set, note string) measure {
	return measure{Remedy{Key: text, Note: note}, setOn}
}

func boot(parameter string, setOn bitset.Set, note string) measure {
	return measure{Remedy{Boot: parameter, Note: note}, setOn}
}

func nothing(why string) Remedy { return Remedy{Note: why} }

// choose returns the first measure that the CPUs lack. If they have all, it returns the last, and says what remains.
// Counters cannot show that a measure has failed, so only the daemon's word counts for that.
func (a adviser) choose(cpus bitset.Set, remains string, measures ...measure) Remedy {
	for _, m := range measures {
		if !cpus.Within(m.setOn) {
			if !a.pinned {
				m.Note += " The pod needs exclusive CPUs first."
			}
			return m.Remedy
		}
		name, _, _ := strings.Cut(m.Key, ":")
		if cpus.Intersects(a.Failed[name]) {
			return Remedy{Key: m.Key, AlreadySet: true, Note: "It is not in effect; the report's limits say why."}
		}
	}
	last := measures[len(measures)-1]
	return Remedy{Key: last.Key, Boot: last.Boot, AlreadySet: true, Note: remains}
}

func (a adviser) isolate() measure {
	return key("isolate: true", a.Isolate, "Keeps other processes off the CPUs.")
}

func (a adviser) irqs() measure {
	return key("irqs: away", a.IRQsAway, "Moves devices' interrupts, and their threads and softirqs with them.")
}

func (a adviser) managedIRQs() measure {
	return boot("isolcpus=managed_irq", a.Boot.NoManaged,
		"What stays despite `irqs: away` is most often managed by the kernel, as for NVMe. This moves it.")
}

func (a adviser) kernelWork() measure {
	return key("kernelWork: away", a.KernelWorkAway,
		"Moves unbound workqueues, movable kernel threads, the watchdog and receive steering.")
}

func (a adviser) tickless() measure {
	return boot("nohz_full", a.Boot.Tickless, "Stops the tick on a CPU that has one thread to run.")
}

func (a adviser) noCallbacks() measure {
	return boot("rcu_nocbs", a.Boot.NoCallbacks, "Moves RCU's callbacks to threads that can run elsewhere.")
}

const rcuRemains = "RCU still has each CPU report on its grace periods."

func (a adviser) forThread(t Intruder) Remedy {
	switch t.Kind {
	case User:
		if !a.pinned && t.Owner.Pod != "" {
			return Remedy{Key: "corral.nri.io/pod: exclusive", Note: "This annotation keeps other containers off the CPUs."}
		}
		return a.choose(t.CPUs, "A process that is inside the partition still runs here.", a.isolate())
	case Kernel, Workqueue:
		return a.choose(t.CPUs, "A new kernel thread runs anywhere until corral finds it, and some refuse to move.",
			a.kernelWork())
	case IRQ:
		return a.forDevice(t.CPUs)
	default:
		return a.forPerCPUThread(t)
	}
}

func (a adviser) forPerCPUThread(t Intruder) Remedy {
	role, _, _ := strings.Cut(t.Name, "/")
	switch role {
	case "rcuc":
		return a.choose(t.CPUs, rcuRemains, a.noCallbacks())
	case "migration":
		return a.choose(t.CPUs, "The CPU's stopper thread also runs when a running thread is moved.", a.kernelWork())
	case "ksoftirqd":
		return nothing("ksoftirqd belongs to its CPU, and runs less with fewer softirqs.")
	default:
		return nothing("A per-CPU kernel thread cannot move. It runs when work is queued on its CPU, also by the pod.")
	}
}

func (a adviser) forDevice(cpus bitset.Set) Remedy {
	return a.choose(cpus, "A device's queue that has no other CPU still fires for I/O from these, and some cannot move.",
		a.irqs(), a.managedIRQs())
}

func (a adviser) forTick(tick Interrupt) Remedy {
	return a.choose(tick.CPUs, "The tick goes on while a CPU has two threads to run, or a thread has a CFS quota. "+
		"The pod's own timers count here too.", a.tickless())
}

func (a adviser) forInterrupt(i Interrupt) Remedy {
	if _, err := strconv.Atoi(i.ID); err == nil {
		return a.forDevice(i.CPUs)
	}
	switch {
	case i.ID == "NMI" || i.ID == "PMI":
		return a.choose(i.CPUs, "A profiler or the hardware can send these too.", a.kernelWork())
	case i.ID == "TLB":
		return nothing("A TLB flush comes when the kernel, or another thread of the process, changes a mapping.")
	case i.ID == "RES" || i.ID == "CAL" || i.ID == "IWI" || strings.HasPrefix(i.ID, "IPI"):
		return nothing("CPUs interrupt each other to wake threads and run functions, less often with fewer intruders.")
	default:
		return nothing("The hardware or the hypervisor sends this interrupt to the CPU itself.")
	}
}

func (a adviser) forSoftirq(s Interrupt) Remedy {
	switch s.ID {
	case "NET_RX", "NET_TX":
		return a.choose(s.CPUs, "The packets that the pod sends are still handled on its CPUs.", a.irqs(), a.kernelWork())
	case "RCU":
		return a.choose(s.CPUs, rcuRemains, a.noCallbacks())
	case "SCHED":
		return a.forBalancing(s.CPUs)
	case "TIMER", "HRTIMER":
		return a.choose(s.CPUs, "Timers that are bound to a CPU still fire there.", a.tickless())
	default:
		return a.forDevice(s.CPUs)
	}
}

// forBalancing allows for the idle balancer. A CPU that was idle when it left its
// scheduling domain stays on that balancer's list, which never has a CPU of nohz_full.
func (a adviser) forBalancing(cpus bitset.Set) Remedy {
	const remains = "The scheduler still does some work of its own here."
	if cpus.Within(a.Boot.Unbalanced) {
		return Remedy{Boot: "isolcpus=domain", AlreadySet: true, Note: remains}
	}
	return a.choose(cpus, remains,
		key("balance: false", a.Unbalanced.Or(a.Boot.Unbalanced),
			"Ends load balancing, so the pod must pin each of its threads."),
		boot("nohz_full", a.Boot.Tickless,
			"Even with `balance: false`, the kernel can wake an idle CPU to balance the others. This ends that."))
}
