package fit

import (
	"reflect"

	"github.com/corral-nri/corral/allocator"
)

// mergeShared makes one request of shared containers that are alike, so that a trial's cost does not grow
// with their number. None moves past an exclusive container, which sees the demand of only those before it.
func mergeShared(requests []allocator.Request) []allocator.Request {
	type kind struct {
		pool        string
		init        bool
		podMilliCPU int64
	}
	var merged []allocator.Request
	open := map[kind]int{} // the index in merged
	for _, r := range requests {
		if r.CPUs > 0 {
			clear(open)
			merged = append(merged, r)
			continue
		}
		if r.Confined() { // each has a NUMA node of its own choosing
			merged = append(merged, r)
			continue
		}
		key := kind{pool: r.Pool, init: r.Init, podMilliCPU: r.PodMilliCPU}
		at, found := open[key]
		if !found || !canAbsorb(&merged[at], &r) {
			open[key] = len(merged)
			merged = append(merged, r)
			continue
		}
		merged[at].MemoryLimit += r.MemoryLimit
		if r.PodMilliCPU == 0 { // the pod's figure counts once
			merged[at].MilliCPU += r.MilliCPU
		}
	}
	return merged
}

func canAbsorb(into, r *allocator.Request) bool {
	// Hugepages count only for a container whose memory is bound to a NUMA node.
	countsHugepages := r.OneNode && len(r.Hugepages) > 0
	return !countsHugepages && reflect.DeepEqual(into.Traits, r.Traits)
}
