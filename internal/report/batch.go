package report

import (
	"cmp"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// AddBatchRequests shows batch resources as the CPU requests of reclaimed containers and of their pools,
// since those are what colocation goes by. facts may be nil.
func AddBatchRequests(r *status.Report, view *placed.Node, facts *workload.Facts) {
	byID := map[string]int64{}
	for _, pod := range view.Pods {
		for s, c := range pod.All() {
			if c.Reclaimed {
				byID[c.ID] = batchMilliCPU(c, facts.Pod(s.UID))
			}
		}
	}
	byPool := map[string]int64{}
	for i := range r.Containers {
		if c := &r.Containers[i]; byID[c.ID] > 0 {
			byPool[c.Pool] += byID[c.ID] - c.MilliCPU
			c.MilliCPU = byID[c.ID]
		}
	}
	for i := range r.Pools {
		r.Pools[i].RequestedMilliCPU += byPool[r.Pools[i].Name]
	}
}

// batchMilliCPU prefers the agent's word. Without that, a manifest has the amount, or else an annotation may.
func batchMilliCPU(c *placed.Container, facts *workload.PodFacts) int64 {
	if facts != nil {
		return facts.Batch.Containers[c.Name].Request.MilliCPU
	}
	return cmp.Or(c.Extended[config.BatchCPU], c.QoS.Batch.Request.MilliCPU)
}
