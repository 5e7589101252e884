package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/base/wake"
	"github.com/corral-nri/corral/internal/host/journal"
	"github.com/corral-nri/corral/internal/host/tuning"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/target"
)

const (
	// tuneEvery spaces out passes over the host's knobs and writes of the store.
	tuneEvery = 100 * time.Millisecond
	// lookEvery paces the search for what no event announces. It is well within
	// the 10 s after which a restarted irqbalance first moves interrupts.
	lookEvery = 2 * time.Second
)

// hostTuning works off the hook path: it holds the controller's lock only to read the desired state.
type hostTuning struct {
	mu    sync.Mutex
	store *journal.Store
	tuner *tuning.Tuner
	due   chan struct{}
	// urgent ends the pause between two passes.
	urgent chan struct{}

	// These are guarded by the controller's lock.
	lost      error // why stored values were given up
	warnings  []string
	outcomes  map[string]outcome // of the last pass, by container
	pids      map[string]int     // of the containers' first processes
	classless map[string]error   // why containers were created without their RDT class
	nextPass  chan struct{}      // closed after a pass that has yet to begin; nil while nobody waits
}

func newHostTuning() hostTuning {
	return hostTuning{
		due:       make(chan struct{}, 1),
		urgent:    make(chan struct{}, 1),
		pids:      map[string]int{},
		classless: map[string]error{},
	}
}

// hurry asks for a pass at once, and returns a channel that is closed after it. It needs the controller's lock.
func (t *hostTuning) hurry() <-chan struct{} {
	if t.nextPass == nil {
		t.nextPass = make(chan struct{})
	}
	wake.Signal(t.due)
	wake.Signal(t.urgent)
	return t.nextPass
}

// TakeOver reads what an earlier corral left to undo. It is for the copy that
// holds the node's lock, before it connects.
func (c *Controller) TakeOver(stateDir string) {
	store, err := journal.Open(stateDir, c.options.HostRoot)
	c.tuning.mu.Lock()
	defer c.tuning.mu.Unlock()
	c.tuning.store = store
	c.tuning.tuner = tuning.New(c.options.HostRoot, store)
	c.locked(func() {
		if store.Loaded() { // otherwise each pass tries again, and tells of the error
			c.tuning.noteLost(err)
		}
		c.writer.Inherit(store.Cgroups)
	})
}

// noteLost needs the controller's lock.
func (t *hostTuning) noteLost(why error) {
	t.lost = why
	if why != nil {
		logrus.WithError(why).Warn("stored values are lost; they are undone to what untouched CPUs and cgroups have")
	}
}

func (c *Controller) runTuning(ctx context.Context) {
	for {
		var look <-chan time.Time
		if c.tuning.ask((*tuning.Tuner).Watches) {
			look = time.After(lookEvery)
		}
		select {
		case <-ctx.Done():
			c.tune() // so that the store has the last quotas
			return
		case <-c.tuning.due:
			c.tune()
		case <-look:
			if c.tuning.ask((*tuning.Tuner).Outdated) {
				c.tune()
			}
		}
		select {
		case <-ctx.Done():
		case <-c.tuning.urgent:
		case <-time.After(tuneEvery):
		}
	}
}

// ask puts a question to the tuner. A dry run has none.
func (t *hostTuning) ask(question func(*tuning.Tuner) bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tuner != nil && question(t.tuner)
}

// A pass is what one round of tuning takes from under the controller's lock.
type pass struct {
	view      *placed.Node // nil if there is nothing to do
	overlay   target.Overlay
	cgroups   journal.Cgroups
	runtime   status.Runtime
	pids      map[string]int
	classless map[string]error
	done      chan struct{} // nil if nobody waits
}

func (c *Controller) beginPass() (p pass) {
	t := &c.tuning
	c.locked(func() {
		p.done = t.nextPass
		t.nextPass = nil
		// Until the first synchronization, grants may exist that corral does not know of.
		if t.store == nil || !c.knowsNode {
			return
		}
		p.pids = pruneAndCopy(t.pids, c.node)
		p.classless = pruneAndCopy(t.classless, c.node)
		p.runtime = c.runtime
		p.overlay.Released = c.released
		p.cgroups = c.writer.ToUndo()
		p.view = c.node.View()
	})
	return p
}

// pruneAndCopy deletes the entries of the containers that have gone, and returns a copy of the rest.
func pruneAndCopy[V any](byID map[string]V, n *node.Node) map[string]V {
	maps.DeleteFunc(byID, func(id string, _ V) bool {
		spec, _ := n.Container(id)
		return spec == nil
	})
	return maps.Clone(byID)
}

// tune makes the host's knobs match the grants, and stores what there is to undo.
func (c *Controller) tune() []error {
	t := &c.tuning
	t.mu.Lock()
	defer t.mu.Unlock()

	p := c.beginPass()
	if p.done != nil {
		defer close(p.done)
	}
	if p.view == nil {
		return nil
	}

	holders := holderTargets(p.view, &p.overlay)
	var problems []error
	if err := c.loadStoreLate(); err != nil {
		err = fmt.Errorf("nothing is tuned or undone for now: %w", err)
		problems = []error{err, &tuning.Lack{Key: hostKeys, CPUs: p.view.Layout.Online(), Cause: err}}
	} else {
		t.store.Cgroups = p.cgroups
		problems = t.tuner.Apply(wantedTuning(p.view.Layout, holders))
	}
	lacks, ofNode := splitLacks(problems)
	c.noteOutcomes(c.outcomesOf(&p, holders, lacks))
	c.warnOfTuning(ofNode, t.tuner.Unmovable())
	return ofNode
}

// splitLacks parts the problems of containers from those of the node.
func splitLacks(problems []error) (lacks []*tuning.Lack, others []error) {
	for _, problem := range problems {
		if lack, ok := errors.AsType[*tuning.Lack](problem); ok {
			lacks = append(lacks, lack)
		} else {
			others = append(others, problem)
		}
	}
	return lacks, others
}

// loadStoreLate reads a store that could not be read at the start. By now the
// writer has done without the values of cgroups, so only the host's are of use.
func (c *Controller) loadStoreLate() error {
	store := c.tuning.store
	if store.Loaded() {
		return nil
	}
	err := store.Load()
	if !store.Loaded() {
		return err
	}
	if !store.Empty() {
		err = errors.New("those of cgroups could be read only after the containers were placed")
	}
	c.locked(func() { c.tuning.noteLost(err) })
	return nil
}

// warnOfTuning replaces the warnings of the last pass, and logs those that are new.
func (c *Controller) warnOfTuning(problems []error, unmovable int) {
	var warnings []string
	for _, problem := range problems {
		warnings = append(warnings, "host tuning: "+problem.Error())
	}
	if unmovable > 0 {
		warnings = append(warnings, fmt.Sprintf("host tuning: the kernel will not move %d interrupts; "+
			"for those of NVMe and the like, boot with isolcpus=managed_irq", unmovable))
	}
	var before []string
	c.locked(func() {
		before = c.tuning.warnings
		c.tuning.warnings = warnings
	})
	for _, warning := range warnings {
		if !slices.Contains(before, warning) {
			logrus.Warn(warning)
		}
	}
}

// allWarnings needs the controller's lock.
func (t *hostTuning) allWarnings() []string {
	if t.lost == nil {
		return t.warnings
	}
	return append(slices.Clip(t.warnings), "the values to restore were lost: "+t.lost.Error())
}

// holderTargets returns the targets of the containers that have CPUs of their own.
func holderTargets(view *placed.Node, overlay *target.Overlay) []target.Target {
	var targets []target.Target
	for _, p := range view.Pods {
		for _, c := range p.All() {
			if c.Exclusive() {
				targets = node.AppendTargets(targets, p, view.Machine, overlay)
				break
			}
		}
	}
	isOther := func(t target.Target) bool { return t.Kind != target.KindContainer || t.Own.Empty() }
	return slices.DeleteFunc(targets, isOther)
}

func wantedTuning(layout *allocator.Layout, holders []target.Target) tuning.Want {
	online := layout.Online()
	want := tuning.Want{
		Online:      online,
		Ungranted:   online.Minus(layout.Isolated()),
		Governor:    map[int]string{},
		WakeLatency: map[int]time.Duration{},
	}
	for _, t := range holders {
		held := t.Own.Or(t.IdleSiblings)
		want.Ungranted = want.Ungranted.Minus(held)
		if t.Tuning.Isolate {
			want.Partitioned = want.Partitioned.Or(held)
		}
		if t.Tuning.IRQsAway {
			want.IRQsAway = want.IRQsAway.Or(held.Minus(t.Housekeeping))
		}
		if t.Tuning.KernelWorkAway {
			want.KernelWorkAway = want.KernelWorkAway.Or(held)
		}
		// Idle siblings are left alone: kept from sleeping, they would take cycles from their core.
		for cpu := range t.Own.All() {
			if t.Tuning.Governor != "" {
				want.Governor[cpu] = t.Tuning.Governor
			}
			if t.Tuning.MaxWakeLatency != nil {
				want.WakeLatency[cpu] = *t.Tuning.MaxWakeLatency
			}
		}
	}
	return want
}
