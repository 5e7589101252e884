package control

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sirupsen/logrus"
	"golang.org/x/mod/semver"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/host/tuning"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/target"
)

// The functions here work out what each container has and lacks of its tuning.

const (
	// The writer sees to partitionKeys, a pass of tuning to hostKeys, and the runtime to the others.
	partitionKeys = config.KeyIsolate | config.KeyBalance
	hostKeys      = config.KeyIRQs | config.KeyKernelWork | config.KeyMaxWakeLatency | config.KeyGovernor

	// An NRI before schedulerSince drops a scheduling policy without an error.
	schedulerSince = "v0.11.0"
)

var errLate = errors.New("it was not in place in time")

// An outcome has, for each key of a container that a pass has looked at, why it is not in force, or nil.
type outcome map[config.TuningKeys]error

func (o outcome) equal(other outcome) bool {
	return maps.EqualFunc(o, other, func(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) })
}

// outcomesOf gives each tuned holder its part of a pass's result. It needs no lock.
func (c *Controller) outcomesOf(p *pass, holders []target.Target, lacks []*tuning.Lack) map[string]outcome {
	root := c.options.HostRoot
	outcomes := map[string]outcome{}
	for i := range holders {
		t := &holders[i]
		keys := t.Tuning.Changes() &^ partitionKeys
		if keys == 0 {
			continue
		}
		o := outcome{}
		for key := range keys.All() {
			switch {
			case key&hostKeys != 0:
				o[key] = causeAmong(lacks, key, t)
			case key == config.KeyRDTClass:
				o[key] = cmp.Or(p.classless[t.ID], tuning.Obstacle(root, p.view.Layout.Machine(), key, &t.Tuning))
			case key == config.KeyScheduler && t.Started:
				o[key] = checkScheduler(root, p, t)
			}
		}
		outcomes[t.ID] = o
	}
	return outcomes
}

// causeAmong returns the cause of the first lack that touches a holder's key, or nil.
func causeAmong(lacks []*tuning.Lack, key config.TuningKeys, t *target.Target) error {
	for _, lack := range lacks {
		if lack.Key&key != 0 && (lack.CPUs.Intersects(t.Own) || lack.CPUs.Intersects(t.IdleSiblings)) {
			return lack.Cause
		}
	}
	return nil
}

func checkScheduler(root string, p *pass, t *target.Target) error {
	if err := dropsScheduler(p.runtime); err != nil || t.Sandboxed {
		return err
	}
	return tuning.CheckScheduler(root, t.ID, p.pids[t.ID], t.Tuning.Scheduler)
}

// dropsScheduler returns an error for a runtime that is known to.
func dropsScheduler(runtime status.Runtime) error {
	if semver.IsValid(runtime.NRI) && semver.Compare(runtime.NRI, schedulerSince) < 0 {
		return fmt.Errorf("%s %s cannot set a scheduling policy; that needs containerd 2.2.1 or CRI-O 1.35",
			runtime.Name, runtime.Version)
	}
	return nil
}

// warnOfSchedulers tells of the pools whose scheduler the runtime would drop.
func warnOfSchedulers(cfg *config.Config, runtime status.Runtime) (warnings []string) {
	why := dropsScheduler(runtime)
	if why == nil {
		return nil
	}
	for i := range cfg.Pools {
		if name, possible := tuning.NameOfKey(cfg, &cfg.Pools[i], config.KeyScheduler); possible {
			warnings = append(warnings, fmt.Sprintf("%s has no effect: %v", name, why))
		}
	}
	return warnings
}

// noteOutcomes replaces those of the last pass, and logs the lacks of each that has changed.
func (c *Controller) noteOutcomes(outcomes map[string]outcome) {
	var before map[string]outcome
	c.locked(func() {
		before = c.tuning.outcomes
		c.tuning.outcomes = outcomes
	})
	for id, o := range outcomes {
		if o.equal(before[id]) {
			continue
		}
		c.Revision.Advance()
		for _, key := range slices.Sorted(maps.Keys(o)) {
			if o[key] != nil {
				logrus.WithField("container", id).WithError(o[key]).Warnf("a container lacks %s", key)
			}
		}
	}
}

// noteProcesses remembers the first process of each container that a synchronization lists.
func (c *Controller) noteProcesses(seen []Seen) {
	for i := range seen {
		if seen[i].PID != 0 && !c.options.DryRun {
			c.tuning.pids[seen[i].ID] = seen[i].PID
		}
	}
}

// A progress is how far a container's tuning has come.
type progress struct {
	status.Tuning
	// pending are the keys that corral is still at. They become lacks only if a start cannot wait for them.
	pending []status.Lack
	// retried is set while the writer is at its partition. It is closed when there may be news.
	retried <-chan struct{}
}

// progressOf needs the controller's lock.
func (c *Controller) progressOf(id string, asked *config.Tuning) *progress {
	p := &progress{Tuning: status.Tuning{Required: asked.Required}}
	for key := range asked.Changes().All() {
		cause, settled := c.tuning.outcomes[id][key]
		if key&partitionKeys != 0 {
			p.retried, cause = c.writer.PartitionProblem(id)
			settled = p.retried == nil
		}
		switch {
		case !settled:
			p.pending = append(p.pending, status.Lack{Key: key.String(), Cause: cmp.Or(cause, errLate).Error()})
		case cause != nil:
			p.Lacks = append(p.Lacks, status.Lack{Key: key.String(), Cause: cause.Error()})
		default:
			p.Has = append(p.Has, key.String())
		}
	}
	return p
}

// describeTunings needs the controller's lock. Its map is by the containers' ids.
func (c *Controller) describeTunings(view *placed.Node) map[string]*status.Tuning {
	if !c.tunes() {
		return nil
	}
	tunings := map[string]*status.Tuning{}
	for _, p := range view.Pods {
		for _, container := range p.All() {
			if container.Exclusive() && container.Started && container.Tuning.Changes() != 0 {
				tunings[container.ID] = &c.progressOf(container.ID, &container.Tuning).Tuning
			}
		}
	}
	return tunings
}

// tunes needs the controller's lock.
func (c *Controller) tunes() bool { return !c.options.DryRun && !c.released }
