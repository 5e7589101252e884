package scenarios

import (
	"testing"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
	"github.com/corral-nri/corral/internal/workload"
)

func TestABatchRequestComesFromTheAgentAndNotFromTheWeight(t *testing.T) {
	n := newNode(t, plain, "pools: {batch: {type: reclaimed, convert: true}}")
	pod := n.pod("batch")
	own := workload.Range{Request: workload.Amounts{MilliCPU: 250}}
	batch := workload.BatchResources{Containers: map[string]workload.Range{"app": own}}
	facts := &workload.Facts{Pods: map[string]*workload.PodFacts{pod.UID: {Batch: batch}}}
	assert.OK(t, n.agent().SetFacts(t.Context(), facts))
	c := n.run(pod, named("app", spec{Resources: nri.CPU(0, 500)}))
	shows := func(when string, want int64) {
		t.Helper()
		assert.Equal(t, "its request "+when, n.statusOf(c).MilliCPU, want)
		var requested int64
		for _, pool := range n.status().Pools {
			requested += pool.RequestedMilliCPU
		}
		assert.Equal(t, "the pools' requests "+when, requested, want)
	}
	shows("at first", 250)

	n.restart()
	assert.OK(t, n.agent().SetFacts(t.Context(), &workload.Facts{}))
	shows("without the agent's word", 0)
	assert.OK(t, n.agent().SetFacts(t.Context(), facts))
	shows("after a restart", 250)
}

func TestAnOfferIsUnadvertisedWhileTheAgentHasColocationOff(t *testing.T) {
	n := newNode(t, plain, "colocation: {offer: {}}")
	for _, off := range []bool{true, false} {
		assert.OK(t, n.agent().SetFacts(t.Context(), &workload.Facts{ColocationOff: off}))
		assert.OK(t, n.corral.AwaitStatus(func(r *status.Report) bool {
			return r.Colocation != nil && r.Colocation.Unadvertised == off
		}))
	}
}
