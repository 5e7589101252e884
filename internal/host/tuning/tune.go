// Package tuning sets the host's knobs for granted CPUs: interrupts, the kernel's own
// work, idle states and frequency. It stores each value before it changes it, and
// puts it back when no grant needs the change.
package tuning

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/journal"
)

// planners has one function for each setting of the host. None of them changes anything.
var planners = []func(*Tuner, *plan){
	(*Tuner).planGovernors,
	(*Tuner).planLatencies,
	(*Tuner).planIRQs,
	(*Tuner).planWorkqueues,
	(*Tuner).planWatchdog,
	(*Tuner).planSteering,
	(*Tuner).planThreads,
}

// Want is the tuning that the grants ask for.
type Want struct {
	Online         bitset.Set
	Ungranted      bitset.Set // the CPUs that no grant holds
	Partitioned    bitset.Set // those that are, or will soon be, in a partition
	IRQsAway       bitset.Set
	KernelWorkAway bitset.Set
	Governor       map[int]string
	WakeLatency    map[int]time.Duration
}

// A Lack is the error of a key that is not in force on some CPUs.
type Lack struct {
	Key   config.TuningKeys
	CPUs  bitset.Set
	Cause error
}

func (l *Lack) Error() string { return fmt.Sprintf("%s: %v", l.Key, l.Cause) }
func (l *Lack) Unwrap() error { return l.Cause }

// A purpose is the key that a change is made for, and the CPUs that need it.
type purpose struct {
	key  config.TuningKeys
	cpus bitset.Set
}

func (p purpose) lack(cause error) error { return &Lack{Key: p.key, CPUs: p.cpus, Cause: cause} }

// A plan is one pass over the host: what is to change, and what has gone wrong.
type plan struct {
	Want
	files    map[string]setting
	threads  map[int]threadMove
	unsaved  error // why the undo of its new changes is not stored
	problems []error
}

// fail accepts nil, which is no failure.
func (p *plan) fail(problem error) {
	if problem != nil {
		p.problems = append(p.problems, problem)
	}
}

// Tuner is not safe for concurrent use.
type Tuner struct {
	root  string
	store *journal.Store

	applied   bool              // false until the grants of an earlier corral have been seen and stored
	unmovable map[string]string // interrupts that refused a value, which is not tried again
	balancer  irqbalance

	// The last pass saw these, if it kept the kernel's work away.
	keepsWorkAway bool
	processes     []int
	devices       []string

	keepsThreads bool           // the last pass had kernel threads to move, or to keep from a partition's rewriting
	boundThreads map[int]uint64 // when those began that refused to move, which is not tried again
	setAffinity  func(id int, cpus bitset.Set) error
}

// New returns a tuner of the host under root.
func New(root string, store *journal.Store) *Tuner {
	t := &Tuner{
		root:         root,
		store:        store,
		unmovable:    map[string]string{},
		balancer:     irqbalance{dir: filepath.Join(root, irqbalanceDir), store: store},
		boundThreads: map[int]uint64{},
	}
	t.setAffinity = t.askKernelForAffinity
	return t
}

// Apply makes the host match want, saves the store, and returns what went wrong: a *Lack
// for what a grant has to do without. It makes no change whose undo it could not save.
func (t *Tuner) Apply(want Want) []error {
	if !t.applied {
		t.balancer.inherited = want.IRQsAway
	}
	t.keepsWorkAway = !want.KernelWorkAway.Empty()
	p := &plan{Want: want, files: map[string]setting{}, threads: map[int]threadMove{}}
	for _, planner := range planners {
		planner(t, p)
	}

	p.unsaved = untilSaved(t.record(p))
	t.writeFiles(p)
	t.moveThreads(p)
	// irqbalance goes last, because it can be slow to answer.
	p.fail(t.balancer.keepOff(want.IRQsAway))

	if p.unsaved == nil {
		p.unsaved = untilSaved(t.store.Save()) // without what has been undone
	}
	p.fail(p.unsaved)
	return p.problems
}

func untilSaved(failure error) error {
	if failure == nil {
		return nil
	}
	return fmt.Errorf("nothing more is tuned until its undo can be saved: %w", failure)
}

// record saves the undo of each change. If it cannot, the store keeps what it had.
func (t *Tuner) record(p *plan) error {
	before := t.store.Values
	t.store.Files = make(map[string]journal.File, len(before.Files))
	maps.Copy(t.store.Files, before.Files)
	for file, s := range p.files {
		t.store.Files[file] = s.entry(before.Files[file])
	}
	t.store.Threads = make(map[int]journal.Thread, len(before.Threads))
	maps.Copy(t.store.Threads, before.Threads)
	for id, move := range p.threads {
		t.store.Threads[id] = move.Thread
	}
	if err := t.store.Save(); err != nil {
		t.store.Values = before
		return err
	}
	t.applied = true
	return nil
}

// Watches reports whether the host can outdate the last Apply without any event.
func (t *Tuner) Watches() bool {
	return t.balancer.needed || t.keepsWorkAway || len(t.store.Threads) > 0
}

// Outdated reports, cheaply, whether the host has something new for Apply: another
// process of irqbalance, a kernel thread or a network device.
func (t *Tuner) Outdated() bool {
	switch {
	case t.balancer.outdated():
		return true
	case t.keepsWorkAway:
		return !slices.Equal(t.listDevices(), t.devices) || t.hasNewThread()
	}
	// A thread can go back to a partition's CPUs only once that has ended.
	return !t.keepsThreads && len(t.store.Threads) > 0
}
