package request

import (
	"fmt"

	"github.com/corral-nri/corral/config"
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

// settleTuning lays what was asked over the pool's tuning.
func (d *Draft) settleTuning() error {
	pool := d.Config.Pool(d.Request.Pool)
	tuning := pool.Tuning
	withoutDialects := tuning
	for i, asked := range d.tunings {
		if err := asked.checkAgreesWith(d.tunings[:i]); err != nil {
			return err
		}
		permitted := d.dropForbiddenKeys(&asked, pool, tuning)
		tuning = tuning.With(permitted)
		if !asked.byDialect {
			withoutDialects = withoutDialects.With(permitted)
		}
	}
	d.Forbid(d.Origin, d.checkBesideCRIO(withoutDialects))
	d.Forbid(d.Origin, tuning.CheckSuits(d.Request.Placement))
	// A container with only the rest of its pod's set moves to a shared pool when no rest is left,
	// where a real-time policy would starve others.
	if d.Request.OwnCPUs() == 0 && tuning.Scheduler.Policy.RealTime() {
		tuning.Scheduler = config.Scheduler{}
	}
	if tuning != pool.Tuning {
		d.Tuning = new(tuning)
	}
	return nil
}

// dropForbiddenKeys returns the options that a pool permits, and forbids the draft for any other that would change
// the tuning so far. A running container thus loses a key when a reload withdraws that leave.
func (d *Draft) dropForbiddenKeys(asked *askedTuning, pool *config.Pool, soFar config.Tuning) config.TuningOptions {
	permitted := asked.options
	changed := permitted.Keys & soFar.Differences(permitted.Values)
	for key := range changed.All() {
		if err := asked.checkPermitted(pool, key); err != nil {
			d.Forbid(asked.origin, err)
			permitted.Keys &^= key
		}
	}
	return permitted
}

// crioKeys are the tuning keys that corral leaves to CRI-O, for a container on which any of CRI-O's hooks acts.
const crioKeys = config.CPUKeys &^ config.KeyKernelWork

// BesideCRIO returns the part of a tuning that stays corral's where CRI-O's hooks act.
func BesideCRIO(t config.Tuning) config.Tuning {
	rest := t.With(config.TuningOptions{Keys: crioKeys})
	if rest == (config.Tuning{Required: true}) {
		return config.Tuning{}
	}
	return rest
}

// checkBesideCRIO keeps one of CRI-O's annotations from voiding tuning that is required.
func (d *Draft) checkBesideCRIO(t config.Tuning) error {
	hook := d.Pod.CRIO.Hook(d.Container.Name, d.Pod.QoS == config.Guaranteed, d.MilliCPU)
	voided := crioKeys & t.Differences(config.Tuning{})
	if hook == "" || !t.Required || voided == 0 {
		return nil
	}
	return fmt.Errorf("it has requireTuning, and corral cannot set %s where CRI-O acts on %s; "+
		"remove that annotation, or use another pool", voided, hook)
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
	if a.needsAllow(pool, key) {
		if err := pool.CheckAllowsOption(key.String()); err != nil {
			return err
		}
	}
	if key == config.KeyScheduler {
		return pool.CheckScheduler(a.options.Values.Scheduler)
	}
	return nil
}

// needsAllow reports whether a pool's allow has a say on one key.
func (a *askedTuning) needsAllow(pool *config.Pool, key config.TuningKeys) bool {
	switch {
	case a.origin.Kind == ByRule:
		return false
	case !a.byDialect:
		return true
	case key == config.KeyRequireTuning && a.options.Values.Required:
		return false // a dialect's tuning is required in any pool
	}
	return pool.Allow != nil
}
