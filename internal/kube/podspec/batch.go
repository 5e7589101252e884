package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/koordinator"
	"github.com/corral-nri/corral/internal/workload"
)

// ResourceNames are a pair of extended resources: of CPU, in thousandths, and of memory.
type ResourceNames struct{ CPU, Memory corev1.ResourceName }

// In returns their amounts in a list.
func (n ResourceNames) In(list corev1.ResourceList) workload.Amounts {
	return workload.Amounts{MilliCPU: list.Name(n.CPU, "").Value(), Memory: list.Name(n.Memory, "").Value()}
}

// BatchNames are each dialect's batch resources.
var BatchNames = map[config.Dialect]ResourceNames{
	config.Corral:      {CPU: config.BatchCPU, Memory: config.BatchMemory},
	config.Koordinator: {CPU: koordinator.BatchCPU, Memory: koordinator.BatchMemory},
	config.Katalyst:    {CPU: katalyst.ReclaimedCPU, Memory: katalyst.ReclaimedMemory},
}

var oldKoordinatorNames = ResourceNames{CPU: koordinator.OldBatchCPU, Memory: koordinator.OldBatchMemory}

// BatchDialects are those that have batch resources.
var BatchDialects = []config.Dialect{config.Corral, config.Koordinator, config.Katalyst}

// IsBatchResource reports whether a resource is among BatchNames.
func IsBatchResource(name corev1.ResourceName) bool {
	for _, names := range BatchNames {
		if name == names.CPU || name == names.Memory {
			return true
		}
	}
	return false
}

func batch(list corev1.ResourceList, dialects []config.Dialect) workload.Amounts {
	var sum workload.Amounts
	for _, dialect := range dialects {
		own := BatchNames[dialect].In(list)
		if dialect == config.Koordinator {
			own = withDefaults(own, oldKoordinatorNames.In(list))
		}
		sum = sum.Plus(own)
	}
	return sum
}

// withDefaults fills in the amounts that are zero.
func withDefaults(a, defaults workload.Amounts) workload.Amounts {
	if a.MilliCPU == 0 {
		a.MilliCPU = defaults.MilliCPU
	}
	if a.Memory == 0 {
		a.Memory = defaults.Memory
	}
	return a
}

// Batch returns a pod's resources of some dialects. Its request is the larger of
// its containers' sum and of any init container, and then its overhead.
func Batch(pod *corev1.Pod, dialects ...config.Dialect) workload.BatchResources {
	var resources workload.BatchResources
	// corral's own resources are only requests. A container that has them keeps its ordinary limits.
	limiting := slices.DeleteFunc(slices.Clone(dialects), func(d config.Dialect) bool { return d == config.Corral })
	for c, init := range Containers(pod) {
		limit := batch(c.Resources.Limits, limiting)
		request := withDefaults(batch(c.Resources.Requests, dialects), batch(c.Resources.Limits, dialects))
		if request != (workload.Amounts{}) {
			resources.Add(c.Name, workload.Range{Request: request, Limit: limit}, init)
		}
	}
	if resources.Containers != nil {
		resources.Request = resources.Request.Plus(Native(pod.Spec.Overhead))
	}
	return resources
}
