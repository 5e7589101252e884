package control

import (
	"errors"
	"strings"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestARuntimeThatDropsTheSchedulerIsKnownByItsVersion(t *testing.T) {
	c := newSynchronized(t)
	cfg, problems := config.Parse([]byte("pools: {rt: {type: exclusive, allow: [scheduler]}}"))
	assert.OK(t, problems.Err())
	asked := &config.Tuning{Scheduler: config.Scheduler{Policy: config.PolicyBatch}, Required: true}

	c.runtime = status.Runtime{Name: "containerd", Version: "v2.1.0", NRI: "v0.8.0"}
	assert.Mentions(t, c.checkTunable(asked), "would lack scheduler: containerd v2.1.0 cannot")
	assert.Mentions(t, errors.New(strings.Join(warnOfSchedulers(cfg, c.runtime), "")), `pool "rt": scheduler`)

	c.runtime.NRI = schedulerSince
	assert.OK(t, c.checkTunable(asked))
	assert.Equal(t, "warnings", warnOfSchedulers(cfg, c.runtime), nil)
}

func TestAKeyThatIsStillUnderWayIsNoLack(t *testing.T) {
	p := newSynchronized(t).progressOf("new", &config.Tuning{IRQsAway: true})
	assert.Equal(t, "what the status shows", p.Tuning, status.Tuning{})
	assert.Equal(t, "what a start waits for", p.pending, []status.Lack{{Key: "irqs", Cause: errLate.Error()}})
}
