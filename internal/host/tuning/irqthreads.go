package tuning

import (
	"strings"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/journal"
)

// interruptPrefix begins the name of an interrupt's thread, such as "irq/9-acpi".
const interruptPrefix = "irq/"

func (p *process) servesInterrupt() bool {
	return p.unbound() && strings.HasPrefix(p.name, interruptPrefix)
}

// planInterruptThread stores the CPUs that a thread has before the first partition, until the
// last one has ended. It is not pinned meanwhile, so that it can follow its interrupt.
func (t *Tuner) planInterruptThread(p *plan, id int, thread *process) {
	if p.Partitioned.Empty() {
		return
	}
	stored := t.storedOf(id, thread, journal.Thread{})
	if stored.Original.Empty() {
		current := t.affinity(id)
		if !t.aboutToWiden(p, current) || mayMoveThreads(t.root) != nil {
			return
		}
		stored = journal.Thread{Started: thread.started, Original: current}
	}
	p.threads[id] = threadMove{Thread: stored, done: true}
}

// owedToInterruptThread returns its stored CPUs, or those of its interrupt if that has left them since.
func (t *Tuner) owedToInterruptThread(id int, thread *process) bitset.Set {
	original := t.storedOf(id, thread, journal.Thread{}).Original
	if original.Empty() {
		return original
	}
	number, _, _ := strings.Cut(strings.TrimPrefix(thread.name, interruptPrefix), "-")
	interrupt := t.readList("proc/irq/" + number + "/smp_affinity_list")
	if interrupt.Empty() {
		return original
	}
	return interrupt.PreferWithin(original)
}
