package agent

import (
	"testing"
	"time"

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
		{"it stays dead", awayAfter, placing, false, away},
		{"it waits for pools", time.Second, &status.Report{Mode: status.Waiting}, true, away},
		{"it is back", time.Second, placing, true, present},
		{"the runtime stops", time.Second, cutOff, true, undecided},
		{"it stays down", awayAfter, cutOff, true, away},
		{"it stands back", 0, &status.Report{Mode: status.StandingBack, Connected: true}, true, left},
		{"a dry run", 0, &status.Report{Mode: status.DryRun, Connected: true}, true, left},
		{"a release", 0, &status.Report{Mode: status.Released, Connected: true}, true, left},
	} {
		now = now.Add(step.after)
		assert.Equal(t, step.what, l.judge(sighting{report: step.report, heard: step.heard, time: now}), step.want)
	}
}
