package tuning

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/journal"
)

const (
	// These flags of a process are the kernel's PF_KTHREAD and PF_NO_SETAFFINITY.
	flagKernel = 0x00200000
	flagBound  = 0x04000000
	// kthreadd is the parent of every kernel thread.
	kthreadd = 2

	outsidePartitions = "sys/fs/cgroup/cpuset.cpus.effective"
)

// A threadMove is the affinity that a kernel thread should have.
type threadMove struct {
	journal.Thread
	purpose
	name string
	done bool
}

func (p *process) unbound() bool { return p.flags&(flagKernel|flagBound) == flagKernel }

// movable leaves out the threads of interrupts, which follow those.
func (p *process) movable() bool { return p.unbound() && !p.servesInterrupt() }

// worksForHost leaves out a movable thread that has joined a cgroup, as vhost's do: it follows a container's cpuset.
func (t *Tuner) worksForHost(id int, thread *process) bool {
	return thread.movable() && readProcessFile(t.root, id, "cgroup") == readProcessFile(t.root, kthreadd, "cgroup")
}

// planThreads moves the kernel's threads that are bound to no CPU, such as kswapd.
// A partition rewrites their affinities, so it has those stored too, even without kernelWork.
func (t *Tuner) planThreads(p *plan) {
	t.keepsThreads = !p.KernelWorkAway.Empty() || (!p.Partitioned.Empty() && mayMoveThreads(t.root) == nil)
	if !t.keepsThreads {
		clear(t.boundThreads)
		return
	}
	if parent, _ := readProcess(t.root, kthreadd); parent.flags&flagKernel == 0 {
		p.fail(p.lackOfKernelWork(errors.New("the node's /proc shows no kernel threads, as where it is a container")))
		return
	}
	t.processes = t.listProcesses()
	for _, id := range t.processes {
		thread, _ := readProcess(t.root, id)
		started, refused := t.boundThreads[id]
		switch {
		case refused && started == thread.started:
		case thread.servesInterrupt():
			t.planInterruptThread(p, id, &thread)
		case t.worksForHost(id, &thread):
			t.planThread(p, id, &thread)
		}
	}
}

func (t *Tuner) planThread(p *plan, id int, thread *process) {
	current, hidden := t.visibleAffinity(p, id)
	usable := p.usable(hidden)
	stored := t.storedOf(id, thread, t.store.Threads[kthreadd])
	written, known := stillHas(stored, current, usable)
	original := current
	switch {
	case known:
		original = stored.Original
	case current.Intersects(p.KernelWorkAway):
		if p.Online.Within(current.Or(hidden)) {
			original = current.Or(hidden) // or it would stay off a partition's CPUs after that has ended
		}
	case !t.aboutToWiden(p, current):
		// It is stored all the same, or it would pass for one that has inherited its affinity.
		p.threads[id] = threadMove{Thread: journal.Thread{Started: thread.started}, done: true}
		return
	}
	moved := t.moveWork(p, p.KernelWorkAway, original)
	if !moved.Intersects(usable) {
		moved = p.Ungranted // the kernel takes no affinity that lies within partitions
	}
	move := threadMove{
		Thread:  journal.Thread{Started: thread.started, Original: original, Written: moved},
		purpose: purpose{key: config.KeyKernelWork, cpus: original.And(p.KernelWorkAway)},
		name:    thread.name,
		done:    moved.Equal(stored.Written) && current.And(usable).Equal(moved.And(usable)),
	}
	if known && !move.done {
		move.Replaces = written
	}
	p.threads[id] = move
}

// storedOf returns a thread's entry. One that has none came later, and inherits from its parent, as its affinity does.
func (t *Tuner) storedOf(id int, thread *process, parent journal.Thread) journal.Thread {
	if stored, known := t.store.Threads[id]; known && stored.Started == thread.started {
		return stored
	}
	return parent
}

// aboutToWiden reports whether the first partition is about to give a thread all the other
// CPUs. The kernel does that to each of its threads whose affinity has not been set from outside.
func (t *Tuner) aboutToWiden(p *plan, affinity bitset.Set) bool {
	return !p.Partitioned.Empty() && !p.Online.Within(affinity) && p.Online.Within(t.readList(outsidePartitions))
}

// hiddenCPUs returns those that a partition takes out of every kernel thread's affinity, for as long as it lasts.
func (t *Tuner) hiddenCPUs(p *plan) bitset.Set {
	outside := t.readList(outsidePartitions)
	if outside.Empty() { // cgroup v1 has neither the file nor partitions
		return bitset.Set{}
	}
	return p.Online.Minus(outside)
}

// visibleAffinity returns a thread's affinity, and the CPUs that may be hidden from it.
// It reads those before and after, since a partition can begin or end at any moment.
func (t *Tuner) visibleAffinity(p *plan, id int) (current, hidden bitset.Set) {
	before := t.hiddenCPUs(p)
	current = t.affinity(id)
	return current, before.Or(t.hiddenCPUs(p))
}

// usable returns the CPUs that no partition has, or is about to have.
func (w *Want) usable(hidden bitset.Set) bitset.Set {
	return w.Online.Minus(hidden).Minus(w.Partitioned)
}

// stillHas returns the affinity of corral's that explains a thread's current one. Only the usable
// CPUs count, since the kernel may drop others. To a thread that is left with none, it gives them all.
func stillHas(stored journal.Thread, current, usable bitset.Set) (written bitset.Set, found bool) {
	for _, cpus := range []bitset.Set{stored.Written, stored.Replaces} {
		narrowed := current.And(usable).Equal(cpus.And(usable))
		evicted := !cpus.Intersects(usable) && usable.Within(current)
		if !cpus.Empty() && (narrowed || evicted) {
			return cpus, true
		}
	}
	return bitset.Set{}, false
}

// moveThreads makes the moves that are in the store, and undoes its others.
func (t *Tuner) moveThreads(p *plan) {
	t.undoThreads(p)
	for _, id := range slices.Sorted(maps.Keys(p.threads)) {
		move := p.threads[id]
		if move.done {
			continue
		}
		err := p.unsaved
		if move.Equal(t.store.Threads[id]) {
			err = t.moveThread(p, id, &move)
		}
		if err != nil {
			p.fail(move.lack(err))
		}
	}
}

func (t *Tuner) moveThread(p *plan, id int, move *threadMove) error {
	err := t.setAffinity(id, move.Written)
	switch {
	case errors.Is(err, unix.EINVAL) && !move.Written.Intersects(p.usable(t.hiddenCPUs(p))):
		// A partition has grown over those CPUs since the plan. The entry stays for the next pass.
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ESRCH): // it has just been bound to a CPU, or has ended
		t.boundThreads[id] = move.Started
		delete(t.store.Threads, id)
	case err != nil:
		return fmt.Errorf("cannot move the kernel thread %s: %w", move.name, err)
	}
	return nil
}

// undoThreads undoes the stored moves that are not in the plan.
func (t *Tuner) undoThreads(p *plan) {
	var parent journal.Thread
	ids := slices.Sorted(maps.Keys(t.store.Threads))
	if _, wanted := p.threads[kthreadd]; !wanted && !t.store.Threads[kthreadd].Written.Empty() {
		// The parent goes before the listing, so that no thread can inherit from it unseen.
		parent = t.store.Threads[kthreadd]
		if err := t.undoThread(p, kthreadd, parent); err != nil {
			p.fail(err)
			return
		}
		ids = append(ids, t.listProcesses()...)
		slices.Sort(ids)
		ids = slices.DeleteFunc(slices.Compact(ids), func(id int) bool { return id == kthreadd })
	}
	for _, id := range ids {
		if _, wanted := p.threads[id]; !wanted {
			p.fail(t.undoThread(p, id, parent))
		}
	}
}

// undoThread puts an affinity back, unless the thread has ended or someone has set another since.
func (t *Tuner) undoThread(p *plan, id int, parent journal.Thread) error {
	thread, _ := readProcess(t.root, id)
	if owed := t.owedAffinity(p, id, &thread, parent); !owed.Empty() {
		err := t.setAffinity(id, owed)
		if err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("cannot undo the move of the kernel thread %s: %w", thread.name, err)
		}
	}
	delete(t.store.Threads, id)
	return nil
}

// owedAffinity returns the CPUs to give back to a thread, if any.
func (t *Tuner) owedAffinity(p *plan, id int, thread *process, parent journal.Thread) bitset.Set {
	if thread.servesInterrupt() {
		return t.owedToInterruptThread(id, thread)
	}
	stored := t.storedOf(id, thread, parent)
	current, hidden := t.visibleAffinity(p, id)
	if _, known := stillHas(stored, current, p.usable(hidden)); !known || !t.worksForHost(id, thread) {
		return bitset.Set{}
	}
	return stored.Original
}

// affinity returns no CPUs for a thread that has ended.
func (t *Tuner) affinity(id int) bitset.Set {
	_, rest, _ := strings.Cut(readProcessFile(t.root, id, "status"), "Cpus_allowed_list:")
	list, _, _ := strings.Cut(rest, "\n")
	cpus, _ := bitset.Parse(strings.TrimSpace(list)) // the kernel wrote it
	return cpus
}

// askKernelForAffinity refuses unless an id means the same thread to this process as under the host's /proc.
func (t *Tuner) askKernelForAffinity(id int, cpus bitset.Set) error {
	if !isProcfs(t.root) {
		return errors.New("the host is a recorded one")
	}
	if err := mayMoveThreads(t.root); err != nil {
		return fmt.Errorf("the daemon lacks a right: %w; %s", err, remedy)
	}
	var mask unix.CPUSet
	for cpu := range cpus.All() {
		mask.Set(cpu)
	}
	return unix.SchedSetaffinity(id, &mask)
}

// listProcesses returns their ids, sorted.
func (t *Tuner) listProcesses() []int {
	entries, _ := os.ReadDir(filepath.Join(t.root, "proc")) // a recorded machine has no processes
	var ids []int
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// hasNewThread looks for a movable thread among the processes that have come since the last look.
func (t *Tuner) hasNewThread() bool {
	before := t.processes
	t.processes = t.listProcesses()
	return slices.ContainsFunc(t.processes, func(id int) bool {
		if _, seen := slices.BinarySearch(before, id); seen {
			return false
		}
		thread, _ := readProcess(t.root, id)
		return thread.movable()
	})
}
