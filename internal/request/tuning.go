package request

import (
	"cmp"
	"fmt"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/suggest"
)

// askedTuning is the tuning that one origin gives a container.
type askedTuning struct {
	origin  Origin
	options config.TuningOptions
	// byDialect means that the pool file has consented to it, by listing its dialect.
	byDialect bool
}

// AskTuning adds the tuning keys of one of corral's annotations, or of a rule.
func (d *Draft) AskTuning(origin Origin, options config.TuningOptions) {
	if options.Keys != 0 {
		d.tunings = append(d.tunings, askedTuning{origin: origin, options: options})
	}
}

// WantTuning adds the tuning of a dialect that is off by default. Only a pool's allow that lacks a key refuses it.
// It has no effect on a container that ends up without exclusive CPUs.
func (d *Draft) WantTuning(origin Origin, options config.TuningOptions) {
	if options.Keys != 0 {
		d.tunings = append(d.tunings, askedTuning{origin: origin, options: options, byDialect: true})
	}
}

// settleTuning lays what was asked over the pool's tuning. A key that the pool does not permit
// is left out, so that a running container loses it when a reload withdraws that leave.
func (d *Draft) settleTuning() error {
	pool := d.Config.Pool(d.Request.Pool)
	tuning := pool.Tuning
	for i, asked := range d.tunings {
		if err := asked.checkAgreesWith(d.tunings[:i]); err != nil {
			return err
		}
		permitted := asked.options
		changed := permitted.Keys & tuning.Differences(permitted.Values)
		for key := range changed.All() {
			if err := asked.checkPermitted(pool, key); err != nil {
				d.Forbid(asked.origin, err)
				permitted.Keys &^= key
			}
		}
		tuning = tuning.With(permitted)
	}
	d.Forbid(d.Origin, tuning.CheckSuits(d.Request.Placement))
	// One that only shares the rest of its pod's set moves to a shared pool when no rest is left.
	if d.Request.OwnCPUs() == 0 && tuning.Scheduler.Policy.RealTime() {
		tuning.Scheduler = config.Scheduler{}
	}
	if tuning != pool.Tuning {
		d.Tuning = new(tuning)
	}
	return nil
}

// checkAgreesWith refuses a pod that gives a key two values. A rule gives way to the pod.
func (a *askedTuning) checkAgreesWith(earlier []askedTuning) error {
	for _, other := range earlier {
		disputed := a.options.Keys & other.options.Keys & a.options.Values.Differences(other.options.Values)
		if disputed != 0 && other.origin.Kind != ByRule {
			return fmt.Errorf("%s and %s differ on %s; remove one of the two", other.origin.Text, a.origin.Text, disputed)
		}
	}
	return nil
}

// checkPermitted returns an error if a pool does not let the origin change one key.
func (a *askedTuning) checkPermitted(pool *config.Pool, key config.TuningKeys) error {
	consented := a.byDialect && (pool.Allow == nil || key == config.KeyRequireTuning && a.options.Values.Required)
	if !consented && a.origin.Kind != ByRule {
		if err := pool.CheckAllowsOption(key.String()); err != nil {
			return err
		}
	}
	if key == config.KeyScheduler {
		return pool.CheckScheduler(a.options.Values.Scheduler)
	}
	return nil
}

// realTimeGuard follows the containers of a pod's spec, to refuse the one that a node would refuse for
// taking the last CPUs of a real-time container that has only its pod's figure.
type realTimeGuard struct {
	container string // the first such one
	podCPUs   int
	taken     int // by the containers that have requests of their own
}

func (g *realTimeGuard) admit(cfg *config.Config, resolved *Resolved) error {
	r := &resolved.Request
	if !resolved.Exclusive() || r.Scope == allocator.PodScope {
		return nil
	}
	if r.Scope == allocator.PodBudgetScope || r.Scope == allocator.PodSetScope && r.PodMilliCPU > 0 {
		tuning := cmp.Or(resolved.Tuning, &cfg.Pool(r.Pool).Tuning)
		if g.container == "" && !r.Init && g.taken < r.CPUs && tuning.Scheduler.Policy.RealTime() {
			g.container = r.Container
			g.podCPUs = r.CPUs
		}
		return nil
	}
	if g.container != "" && g.taken+r.OwnCPUs() >= g.podCPUs {
		return StrandsRealTime(g.container)
	}
	if !r.Init {
		g.taken += r.OwnCPUs()
	}
	return nil
}

// StrandsRealTime is the error of a container that would take the last of a real-time sibling's CPUs.
func StrandsRealTime(sibling string) error {
	return fmt.Errorf("it would leave none of its pod's CPUs to %s, which has a real-time policy; "+
		"give that container a CPU request of its own", suggest.Quote(sibling))
}
