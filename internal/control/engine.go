package control

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/base/wake"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/measure"
	"github.com/corral-nri/corral/internal/host/resctrl"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/policy/colocation"
	"github.com/corral-nri/corral/internal/report"
	"github.com/corral-nri/corral/internal/status"
)

// shortestSample is how soon after a round new settings can start the next. The kernel counts CPU time in ticks.
const shortestSample = 250 * time.Millisecond

// engine runs colocation off the hook path: it takes the controller's lock only for a view, and to hand back
// its limits. Its own lock comes first.
type engine struct {
	due chan struct{} // the settings may have changed

	mu      sync.Mutex // held for a round
	state   colocation.State
	sampler *measure.Sampler
	groups  resctrl.Groups

	// The controller's lock guards the rest.

	tracker colocation.Tracker
	resizes int // counts the changes of containers' quotas
	// These are of the last round. They are replaced, and never changed.
	report   *status.Colocation
	problems []string
}

func newEngine(hostRoot string) engine {
	return engine{
		due:     make(chan struct{}, 1),
		sampler: measure.New(hostRoot),
		groups:  resctrl.Groups{HostRoot: hostRoot},
	}
}

func (c *Controller) wakeEngine() { wake.Signal(c.engine.due) }

func (c *Controller) runEngine(ctx context.Context) {
	for ctx.Err() == nil {
		c.engine.awaitRound(ctx, c.Round())
	}
}

// awaitRound waits for a period, or for new settings. With a period of 0, it waits only for those.
func (e *engine) awaitRound(ctx context.Context, period time.Duration) {
	var elapsed <-chan time.Time
	if period > 0 {
		elapsed = time.After(period)
	}
	measurable := time.After(min(period, shortestSample))
	select {
	case <-ctx.Done():
		return
	case <-elapsed:
		return
	case <-e.due:
	}
	select {
	case <-ctx.Done():
	case <-measurable:
	}
}

// A round is one run of the engine.
type round struct {
	// These are copied under the controller's lock.
	policy  colocation.Policy
	view    *placed.Node // nil if the settings need no engine
	cgroups cgroup.FS
	writes  bool
	resizes int

	report   *status.Colocation
	problems []string
}

// Round runs the engine once. It returns the time until the next round, or 0 if there is nothing to run for.
func (c *Controller) Round() time.Duration {
	e := &c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	var r *round
	c.locked(func() { r = c.beginRound() })
	if r == nil {
		return 0
	}
	var period time.Duration
	if r.view == nil {
		e.rest(r)
	} else {
		e.step(r)
		period = colocation.Period(r.policy.Settings())
	}
	c.locked(func() { c.finishRound(r, e.state.Limits) })
	return period
}

// beginRound returns nil until the node's containers are known.
func (c *Controller) beginRound() *round {
	if !c.knowsNode {
		return nil
	}
	r := &round{policy: c.policyInForce(), cgroups: c.writer.FS(), writes: c.writer.Writes(), resizes: c.engine.resizes}
	if colocation.Active(r.policy.Settings()) {
		r.view = c.node.View()
	}
	return r
}

// rest ends all of the engine's work.
func (e *engine) rest(r *round) {
	e.state = colocation.State{}
	e.sampler.Close()
	// Until the agent has spoken, the groups may be those of its settings.
	if r.policy.Facts() != nil {
		e.keepCacheGroups(r, nil)
	}
}

func (e *engine) step(r *round) {
	in := r.policy.Input(r.view)
	sample, err := e.sampler.Read(r.cgroups, colocation.Probe(in))
	if err != nil {
		r.problems = append(r.problems, "colocation: cannot measure the node: "+err.Error())
	}
	e.state = colocation.Step(e.state, in, sample)
	r.report = report.Colocation(&e.state.Outcome)
	e.keepCacheGroups(r, cacheMembers(r.cgroups, in))
}

func (e *engine) keepCacheGroups(r *round, members []resctrl.Member) {
	if !r.writes {
		return
	}
	if err := e.groups.Apply(r.policy.Settings().Classes, members); err != nil {
		r.problems = append(r.problems, "colocation: cache classes: "+err.Error())
	}
}

func cacheMembers(cgroups cgroup.FS, in *colocation.Input) []resctrl.Member {
	var members []resctrl.Member
	for c := range in.Containers() {
		if in.Settings.Classes[c.Class].Cache == nil {
			continue
		}
		threads := func() []string {
			return append(cgroups.Threads(c.Cgroup), cgroups.Threads(c.Cgroup+"/container")...) // crun's child
		}
		members = append(members, resctrl.Member{ID: c.ID, Class: c.Class, Threads: threads})
	}
	return members
}

func (c *Controller) finishRound(r *round, limits colocation.Limits) {
	e := &c.engine
	if !c.knowsNode {
		return // the state was dropped meanwhile
	}
	for _, problem := range r.problems {
		if !slices.Contains(e.problems, problem) {
			logrus.Warn(problem)
		}
	}
	if !reflect.DeepEqual(forAgent(e.report), forAgent(r.report)) {
		c.Revision.Advance()
	}
	e.report = r.report
	e.problems = r.problems
	if r.resizes != e.resizes {
		limits.Bursts = c.policy.Limits().Bursts // one of the round's may be from a limit that has changed since
	}
	c.setPolicy(c.policy.WithLimits(limits))
	c.applyOverlay()
}

// forAgent leaves of a report what the agent acts on.
func forAgent(report *status.Colocation) status.Colocation {
	if report == nil {
		return status.Colocation{}
	}
	acts := status.Colocation{Measuring: report.Measuring}
	if report.Offer != nil {
		acts.Offer = &status.Offer{Amounts: report.Offer.Amounts, As: report.Offer.As}
	}
	for _, e := range report.Evicting {
		acts.Evicting = append(acts.Evicting, status.Eviction{PodUID: e.PodUID})
	}
	return acts
}
