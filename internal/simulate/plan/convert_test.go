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
