package agent

import (
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestOnlyALongOutageOrALeavingEndsThePresence(t *testing.T) {
	placing := &status.Report{Mode: status.Active, Connected: true}
	cutOff := &status.Report{Mode: status.Active}
	var l lookout
	now := time.Now()
	for _, step := range []struct {
		what   string
		after  time.Duration
		report *status.Report
		heard  bool
		want   presence
	}{
		{"the agent starts", 0, nil, false, undecided},
		{"the old pod's daemon acts", time.Hour, nil, true, undecided},
		{"the handover", time.Hour, nil, false, undecided},
		{"its own daemon connects", time.Second, cutOff, true, undecided},
		{"it places", time.Second, placing, true, present},
		{"it dies", time.Hour, placing, false, undecided},
		{"it stays dead", mark.ReadyGrace, placing, false, away},
		{"it waits for pools", time.Second, &status.Report{Mode: status.Waiting}, true, away},
		{"it is back", time.Second, placing, true, present},
		{"the runtime stops", time.Second, cutOff, true, undecided},
		{"it stays down", mark.ReadyGrace, cutOff, true, away},
		{"it stands back", 0, &status.Report{Mode: status.StandingBack, Connected: true}, true, left},
		{"a dry run", 0, &status.Report{Mode: status.DryRun, Connected: true}, true, left},
		{"a release", 0, &status.Report{Mode: status.Released, Connected: true}, true, left},
	} {
		now = now.Add(step.after)
		seen := sighting{report: step.report, heard: step.heard, nodeReady: true, time: now}
		assert.Equal(t, step.what, l.judge(seen), step.want)
	}
}

func TestTheTimeThatANodeIsDownDoesNotCount(t *testing.T) {
	var l lookout
	start := time.Now()
	l.judge(sighting{nodeReady: true, time: start})
	assert.Equal(t, "while it is down", l.judge(sighting{time: start.Add(time.Hour)}), undecided)
	assert.Equal(t, "once it is up", l.judge(sighting{nodeReady: true, time: start.Add(2 * time.Hour)}), undecided)
}
