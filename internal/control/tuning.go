package control

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/restore"
	"github.com/corral-nri/corral/internal/tune"
)

// tuneEvery spaces out passes over the host's knobs and writes of the store.
const tuneEvery = 100 * time.Millisecond

// tuning works off the hook path: it holds the controller's lock only to read the desired state.
type tuning struct {
	mu    sync.Mutex
	store *restore.Store
	tuner *tune.Tuner
	due   chan struct{}

	// These are guarded by the controller's lock.
	lost     error // why the store could not be read
	warnings []string
}

// TakeOver reads what an earlier corral left to undo. It is for the copy that
// holds the node's lock, before it connects.
func (c *Controller) TakeOver(stateDir string) {
	store, err := restore.Open(stateDir, c.writer.HostRoot)
	if err != nil {
		logrus.WithError(err).Warn("the stored values are lost; tuning is undone to what untuned CPUs have")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tuning.store, c.tuning.tuner, c.tuning.lost = store, tune.New(c.writer.HostRoot, store), err
	c.writer.Inherit(store.Cgroups)
}

func (c *Controller) runTuning(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			c.tune() // so that the store has the last quotas
			return
		case <-c.tuning.due:
			c.tune()
		}
		select {
		case <-ctx.Done():
		case <-time.After(tuneEvery):
		}
	}
}

// tune makes the host's knobs match the grants, and stores what there is to undo.
func (c *Controller) tune() []error {
	t := &c.tuning
	t.mu.Lock()
	defer t.mu.Unlock()
	c.mu.Lock()
	// Until the first synchronization, grants may exist that corral does not know of.
	ready := t.store != nil && c.knowsNode
	want, cgroups := tune.Want{}, restore.Cgroups{}
	if ready {
		want, cgroups = c.wantedTuning(), c.writer.ToUndo()
	}
	c.mu.Unlock()
	if !ready {
		return nil
	}
	t.store.Cgroups = cgroups
	problems := t.tuner.Apply(want)
	var warnings []string
	for _, problem := range problems {
		warnings = append(warnings, "host tuning: "+problem.Error())
	}
	if n := t.tuner.Unmovable(); n > 0 {
		warnings = append(warnings, fmt.Sprintf("host tuning: the kernel will not move %d interrupts; for those of NVMe and the like, boot with isolcpus=managed_irq", n))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, warning := range warnings {
		if !slices.Contains(t.warnings, warning) {
			logrus.Warn(warning)
		}
	}
	t.warnings = warnings
	return problems
}

func (c *Controller) wantedTuning() tune.Want {
	machine := c.node.Layout().Machine()
	online := bitset.From(machine.Online)
	want := tune.Want{Online: online, Housekeeping: online.Minus(bitset.From(machine.Isolated)), Governor: map[int]string{}, WakeLatency: map[int]time.Duration{}}
	for _, t := range c.node.Grants() {
		want.Housekeeping = want.Housekeeping.Minus(t.Own).Minus(t.Idle)
		if t.Tuning.IRQsAway {
			want.IRQsAway = want.IRQsAway.Or(t.Own).Or(t.Idle)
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
