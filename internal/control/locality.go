package control

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/wake"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/measure"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/policy/colocation"
	"github.com/corral-nri/corral/internal/policy/locality"
)

// stuckAfter is how long a round may take before every span is widened.
const stuckAfter = 3 * locality.Period

// localityEngine has pods' spans follow their demand, off the hook path. It runs apart from
// colocation's engine, whose period may be an hour. Its own lock comes before the controller's.
type localityEngine struct {
	due chan struct{} // locality may have been turned on

	mu     sync.Mutex // held for a round
	cpus   measure.Meter
	demand measure.DemandMeter

	// The controller's lock guards the rest.

	tracker locality.Tracker
	problem string // of the last round
}

func newLocalityEngine(hostRoot string) localityEngine {
	return localityEngine{due: make(chan struct{}, 1), cpus: measure.Meter{HostRoot: hostRoot}}
}

func (c *Controller) runLocality(ctx context.Context) {
	for {
		var next <-chan time.Time
		due := c.locality.due
		if began := time.Now(); c.StepLocality(began) {
			next = time.After(locality.Period - time.Since(began))
			due = nil // the policy counts its steps as periods
		}
		select {
		case <-ctx.Done():
			c.locality.rest()
			return
		case <-next:
		case <-due:
		}
	}
}

func (e *localityEngine) rest() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.cpus = measure.Meter{HostRoot: e.cpus.HostRoot}
	e.demand.Close()
}

// A localityRound is what a round needs from under the controller's lock.
type localityRound struct {
	*locality.Round
	view    *placed.Node
	policy  colocation.Policy
	cgroups cgroup.FS
}

// StepLocality measures the pods, and moves them. It reports whether there is anything to run for.
func (c *Controller) StepLocality(now time.Time) (active bool) {
	var r *localityRound
	c.locked(func() { r = c.beginLocalityRound() })
	if r == nil {
		c.locality.rest()
		return false
	}
	watchdog := time.AfterFunc(stuckAfter, c.suspendLocality)
	defer watchdog.Stop()
	problem := c.locality.step(r, now)
	c.locked(func() { c.finishLocalityRound(r, problem) })
	return true
}

func (c *Controller) beginLocalityRound() *localityRound {
	if !c.knowsNode || !c.confines() {
		c.locality.problem = ""
		return nil
	}
	view := c.node.View()
	return &localityRound{
		Round:   c.locality.tracker.Begin(view),
		view:    view,
		policy:  c.policy,
		cgroups: c.writer.FS(),
	}
}

func (c *Controller) confines() bool { return c.locality.tracker.Active() && !c.released }

func (e *localityEngine) step(r *localityRound, now time.Time) (problem string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	demand := e.demand.Read(r.cgroups, r.Survey(), now)
	busy, err := e.cpus.Read()
	if err != nil {
		r.Step(locality.Sample{})
		return "locality: cannot measure the node, so pods get all of their pools: " + err.Error()
	}
	r.Step(locality.Sample{Busy: busy, Filled: r.filled(), Use: demand.Use, Waiting: demand.Waiting})
	return ""
}

// filled returns the CPUs that the containers of reclaimed pools run on.
func (r *localityRound) filled() (filled bitset.Set) {
	layer := placed.Layer{Machine: r.view.Machine, Overlay: new(r.policy.PoolsOverlay(r.view.Machine))}
	for _, p := range r.view.Pods {
		for s, c := range p.All() {
			if c.Reclaimed && c.Started {
				cpus, _ := layer.CPUsOf(s, c)
				filled = filled.Or(cpus)
			}
		}
	}
	return filled
}

func (c *Controller) finishLocalityRound(r *localityRound, problem string) {
	c.noteLocalityProblem(problem)
	if affected := c.locality.tracker.Finish(r.Round); affected != nil {
		c.node.Invalidate(affected)
		c.applyOverlay()
	}
}

// suspendLocality widens every span, since nothing would if a pod came to need more.
func (c *Controller) suspendLocality() {
	c.locked(func() {
		c.noteLocalityProblem("locality: a measurement has not ended, so pods get all of their pools")
		c.locality.tracker.Suspend()
		c.node.Invalidate(func(*placed.Pod) bool { return true })
		c.applyOverlay()
	})
}

func (c *Controller) noteLocalityProblem(problem string) {
	if problem != "" && problem != c.locality.problem {
		logrus.Warn(problem)
	}
	c.locality.problem = problem
}

func (e *localityEngine) warnings() []string {
	if e.problem == "" {
		return nil
	}
	return []string{e.problem}
}

// localityLayoutChanged follows the node to a new layout.
func (c *Controller) localityLayoutChanged() {
	c.locality.tracker.SetLayout(c.node.Layout())
	wake.Signal(c.locality.due)
}

// startSpan gives a pod its span before the targets of its new container are made.
func (c *Controller) startSpan(podID string) {
	if c.confines() {
		c.locality.tracker.Start(c.node.ViewOfPod(podID))
	}
}

// adoptSpans keeps the spans that containers were found on.
func (c *Controller) adoptSpans(found []node.Found) {
	if !c.confines() {
		return
	}
	runsOn := make(map[string]bitset.Set, len(found))
	for i := range found {
		runsOn[found[i].ID] = found[i].RunsOn
	}
	c.settle()
	c.locality.tracker.Adopt(c.node.View(), runsOn)
	wake.Signal(c.locality.due)
}
