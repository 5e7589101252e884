package agent

import (
	"time"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/status"
)

// A presence is whether corral places the node's containers.
type presence int

const (
	undecided presence = iota // it is too early to say, or it is for another agent to say
	present
	away // for longer than a restart takes
	left // on purpose
)

// A sighting is what the agent knows of the daemon at one moment.
type sighting struct {
	report    *status.Report // of its own daemon, or nil
	heard     bool           // whether any daemon answers
	nodeReady bool
	time      time.Time
}

func (a *agent) sighting() sighting {
	// A report is stored before it counts as heard, so this order never takes an old one for new.
	heard := a.heard.Load()
	return sighting{report: a.report.Load(), heard: heard, nodeReady: client.IsReady(a.node()), time: time.Now()}
}

// A lookout tells an outage from a restart. Each loop that needs one has its own.
type lookout struct {
	missedSince time.Time // zero while a daemon is in sight
}

func (l *lookout) judge(s sighting) presence {
	switch {
	case s.report == nil && s.heard: // another pod's daemon acts
		l.missedSince = time.Time{}
		return undecided
	case s.report != nil && (hasLeftNode(s.report) || s.report.Mode == status.DryRun):
		l.missedSince = time.Time{}
		return left
	case s.report != nil && s.heard && s.report.Mode == status.Active && s.report.Connected:
		l.missedSince = time.Time{}
		return present
	case !s.nodeReady: // it gets no new pods anyway, and its kubelet may be about to start
		l.missedSince = time.Time{}
		return undecided
	case l.missedSince.IsZero():
		l.missedSince = s.time
	}
	if s.time.Sub(l.missedSince) < mark.ReadyGrace {
		return undecided
	}
	return away
}
