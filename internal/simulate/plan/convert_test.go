package plan

import (
	"testing"

	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

func TestAConvertedPodTakesNoOrdinaryCPU(t *testing.T) {
	pods := []workload.Pod{podOf("service", "shared", 12), podOf("job", "batch", 1000)}
	for convert, want := range map[string]PodCounts{"true": {Placed: 2}, "false": {Placed: 1, Unplaced: 1}} {
		fleet := fleetOf(t, "pools: {batch: {type: reclaimed, convert: "+convert+"}}", small)
		assert.Equal(t, "with convert: "+convert, Compare(all.Sources, fleet, pods).Pods, want)
	}
}

func TestAConvertedPodShowsItsBatchRequest(t *testing.T) {
	fleet := fleetOf(t, "pools: {batch: {type: reclaimed, convert: true}}", small)
	report := Place(all.Sources, fleet[0], []workload.Pod{podOf("job", "batch", 2)})
	assert.Equal(t, "the container's request", report.Containers[0].MilliCPU, 2000)
	requested := map[string]int64{}
	for _, pool := range report.Pools {
		requested[pool.Name] = pool.RequestedMilliCPU
	}
	assert.Equal(t, "the requests in batch", requested["batch"], 2000)
	assert.Equal(t, "the requests in shared", requested["shared"], 0)
}
