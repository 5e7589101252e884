package agent

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

func TestOfferGoesWithASilentDaemonButNotWithARestart(t *testing.T) {
	now := time.Now()
	offer := &status.Offer{Expires: now}
	with := func(c *status.Colocation) *status.Report { return &status.Report{HasFacts: true, Colocation: c} }
	offered := with(&status.Colocation{Offer: offer})
	for _, c := range []struct {
		name   string
		report *status.Report
		silent bool
		after  time.Duration

		want  *status.Offer
		known bool
	}{
		{name: "heard", report: offered, after: time.Hour, want: offer, known: true},
		{name: "briefly silent", report: offered, silent: true, after: -time.Second, want: offer, known: true},
		{name: "silent", report: offered, silent: true, after: time.Second, known: true},
		{name: "restarted", report: &status.Report{}},
		{name: "measuring", report: with(&status.Colocation{Measuring: true})},
		{name: "stale", report: with(&status.Colocation{}), known: true},
		{name: "turned off", report: with(nil), known: true},
	} {
		got, known := offerOf(c.report, !c.silent, now.Add(c.after))
		assert.Equal(t, c.name+": the offer", got, c.want)
		assert.Equal(t, c.name+": it is known", known, c.known)
	}
}

func TestNothingIsSoldTwiceAndNoPodLosesItsRequest(t *testing.T) {
	pods := []*corev1.Pod{parse[corev1.Pod](t, `spec: {containers: [{resources: {
  requests: {kubernetes.io/batch-cpu: 1500}, limits: {kubernetes.io/batch-cpu: 1500}}}]}`)}
	node := parse[corev1.Node](t, `{
  metadata: {annotations: {corral.nri.io/offer: '{"kubernetes.io/batch-cpu":4000,"kubernetes.io/batch-memory":9}'}},
  status: {capacity: {kubernetes.io/batch-cpu: 4k, kubernetes.io/batch-memory: 9}}}`)
	offered := func(milliCPU int64) string {
		offer := &status.Offer{Amounts: workload.Amounts{MilliCPU: milliCPU, Memory: 9}}
		offer.As = []config.Dialect{config.Koordinator}
		return fmt.Sprint(batchResources(node, offer, true, pods))
	}
	assert.Equal(t, "an ample offer", offered(4000), "map[corral.nri.io/batch-cpu:2500 corral.nri.io/batch-memory:9 "+
		"kubernetes.io/batch-cpu:4000 kubernetes.io/batch-memory:9]")
	assert.Equal(t, "a small one", offered(1000), "map[corral.nri.io/batch-cpu:0 corral.nri.io/batch-memory:9 "+
		"kubernetes.io/batch-cpu:1500 kubernetes.io/batch-memory:9]")
	assert.Equal(t, "none", fmt.Sprint(batchResources(node, nil, false, pods).Changes(node)),
		"map[kubernetes.io/batch-cpu:1500 kubernetes.io/batch-memory:<nil>]")
	node.Annotations = nil
	assert.Equal(t, "changes to another's offer", len(batchResources(node, nil, false, pods).Changes(node)), 0)
}

func TestTheAgentYieldsToAWriterThatPersists(t *testing.T) {
	node := parse[corev1.Node](t, `metadata: {annotations: {corral.nri.io/offer: '{"corral.nri.io/batch-cpu":1}'}}`)
	c := newContest()
	now := time.Now()
	undo := func(version string, after time.Duration) int {
		node.ResourceVersion = version
		now = now.Add(after)
		return len(c.observe(node, now))
	}
	assert.Equal(t, "lost at the first change", undo("1", 0), 0)
	assert.Equal(t, "on seeing it again", undo("1", time.Second), 0)
	assert.Equal(t, "at one much later", undo("2", time.Hour), 0)
	assert.Equal(t, "at one soon after", undo("3", time.Second), 1)
	assert.Equal(t, "it yields", c.yields(config.BatchCPU, now.Add(yieldFor-1)), true)
	assert.Equal(t, "for ever", c.yields(config.BatchCPU, now.Add(yieldFor)), false)
	assert.Equal(t, "lost at the next try", undo("4", yieldFor+time.Second), 1)
}

func TestAnEvictionOnlyShortensTheGrace(t *testing.T) {
	pod := parse[corev1.Pod](t, `spec: {terminationGracePeriodSeconds: 30}`)
	assert.Equal(t, "under a lower cap", shorterGrace(pod, 10), new(int64(10)))
	assert.Equal(t, "under a higher one", shorterGrace(pod, 60), nil)
	assert.Equal(t, "under none", shorterGrace(pod, 0), nil)
}
