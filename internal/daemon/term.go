package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/control"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// withdrawWithin is how long a request of the kubelet's may wait for corral's partitions to go, since its
// cpuset could void one. Only calls to systemd take longer, and they go on behind it.
const withdrawWithin = 500 * time.Millisecond

// A role is what the daemon does about its node.
type role struct {
	mode         status.Mode
	standingBack string // why, in that mode
}

// decides reports whether the runtime's requests go to the controller.
func (r role) decides() bool { return r.mode == status.Active || r.mode == status.DryRun }

// listens reports whether the daemon may be connected although its controller is not.
func (r role) listens() bool { return r.mode == status.Standby || r.mode == status.StandingBack }

func (r role) writes() bool {
	return r.mode == status.Active || r.mode == status.StandingBack || r.mode == status.Released
}

// circumstances are all that a role depends on.
type circumstances struct {
	dryRun       bool
	holdsLock    bool
	lacksPools   bool
	otherManager string // why the CPUs are not corral's, if they are not
}

func (c circumstances) role() role {
	switch {
	case !c.dryRun && !c.holdsLock:
		return role{mode: status.Standby}
	case !c.dryRun && c.otherManager != "":
		return role{mode: status.StandingBack, standingBack: c.otherManager}
	case c.lacksPools:
		// The default pools would undo placements that the real ones adopt.
		return role{mode: status.Waiting}
	case c.dryRun:
		return role{mode: status.DryRun}
	default:
		return role{mode: status.Active}
	}
}

// A term is a time in one role. Each has a new controller, so nothing that it knows can be out of date.
type term struct {
	role
	controller *control.Controller
	stop       context.CancelFunc
	work       *sync.WaitGroup
}

// as returns a term that goes on with the same controller.
func (t term) as(r role) *term {
	t.role = r
	return &t
}

// end returns once the controller writes no more, and has stored what there is to undo.
func (t *term) end() {
	t.stop()
	t.work.Wait()
}

// assumeRole begins a new term if the circumstances have changed.
func (d *daemon) assumeRole() {
	due := circumstances{
		dryRun:       d.DryRun,
		holdsLock:    d.holdsLock(),
		lacksPools:   d.lacksPools(),
		otherManager: d.otherManager(),
	}.role()
	if due == d.term.Load().role {
		return
	}
	switch due.mode {
	case status.StandingBack:
		logrus.WithField("reason", due.standingBack).Warn("standing back: corral places nothing on this node")
	case status.Waiting:
		logrus.Info("waiting for the agent's pool file")
	default:
		logrus.WithField("mode", due.mode).Info("changing mode")
	}
	d.beginTerm(due)
}

func (d *daemon) lacksPools() bool { return d.AwaitPools && d.layouts.status().Path == "" }

func (d *daemon) otherManager() string {
	if verdict := d.layouts.verdict(); verdict.StandBack {
		return verdict.Reason
	}
	return ""
}

// beginTerm ends the present term, if there is one.
func (d *daemon) beginTerm(r role) {
	d.claims.Lock()
	defer d.claims.Unlock()
	if connection := d.connection.Load(); connection != nil {
		connection.Detach(nil)
	}
	if previous := d.term.Load(); previous != nil {
		previous.end()
		defer previous.controller.Revision.Advance() // its watchers move on to the new term
	}
	ctx, stop := context.WithCancel(d.life)
	t := &term{role: r, stop: stop, work: new(sync.WaitGroup)}
	options := control.Options{
		Resolver:  all.Sources,
		HostRoot:  d.HostRoot,
		ReplyOnly: d.ReplyOnly,
		DryRun:    !r.writes(),
		Ousted:    d.lock.seized,
	}

	d.layouts.mu.Lock() // or a new layout could reach neither controller
	d.layouts.recallDeal(r.mode == status.Active)
	t.controller = control.New(d.layouts.current, options)
	if r.writes() {
		t.controller.TakeOver(d.StateDir)
	}
	if r.decides() {
		d.recallClaims(t.controller)
	}
	t.controller.Revision.Advance()
	d.term.Store(t)
	d.layouts.mu.Unlock()

	if r.decides() && d.facts != nil {
		t.controller.SetFacts(d.facts)
	}
	t.work.Go(func() { t.controller.Run(ctx) })
	if r.mode == status.StandingBack {
		t.withdraw(ctx)
	}
	d.wakeUp()
}

// withdraw undoes what an earlier term has stored, such as the cpusets of pods, which would confine the
// kubelet's choices. The controller is never told of a container, so it cannot unpin one.
func (t *term) withdraw(ctx context.Context) {
	done := make(chan struct{})
	t.work.Go(func() {
		defer close(done)
		t.controller.BeginRelease()
		if err := t.controller.FinishRelease(ctx); err != nil && ctx.Err() == nil {
			logrus.WithError(err).Warn("cannot undo all that corral had set; `corral release` tries again")
		}
	})
	select {
	case <-done:
	case <-time.After(withdrawWithin):
	}
}

// followLayouts sends each new layout to the controller of the time.
func (d *daemon) followLayouts() {
	d.layouts.apply = func(layout *allocator.Layout) { d.term.Load().controller.SetLayout(layout) }
	d.layouts.held = func() map[string]bitset.Set { return d.term.Load().controller.View().Allocator.HeldByPool() }
	d.layouts.changed = func() {
		d.term.Load().controller.Revision.Advance()
		d.wakeUp()
	}
}

func (d *daemon) setFacts(facts *workload.Facts) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.facts = facts
	if t := d.term.Load(); t.decides() {
		t.controller.SetFacts(facts)
	}
}
