package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/koordinator"
	"github.com/corral-nri/corral/internal/workload"
)

// BatchNames are a dialect's two resources, of CPU in thousandths and of memory.
var BatchNames = map[config.Dialect][2]corev1.ResourceName{
	config.Corral:      {config.BatchCPU, config.BatchMemory},
	config.Koordinator: {koordinator.BatchCPU, koordinator.BatchMemory},
	config.Katalyst:    {katalyst.ReclaimedCPU, katalyst.ReclaimedMemory},
}

// BatchDialects are those that have batch resources.
var BatchDialects = []config.Dialect{config.Corral, config.Koordinator, config.Katalyst}

// IsBatchResource reports whether a resource is among BatchNames.
func IsBatchResource(name corev1.ResourceName) bool {
	for _, names := range BatchNames {
		if slices.Contains(names[:], name) {
			return true
		}
	}
	return false
}

// Native returns the CPU and memory of a list.
func Native(list corev1.ResourceList) workload.Amounts {
	return workload.Amounts{MilliCPU: list.Cpu().MilliValue(), Memory: list.Memory().Value()}
}

func batch(list corev1.ResourceList, dialects []config.Dialect) workload.Amounts {
	var sum workload.Amounts
	for _, dialect := range dialects {
		own := amounts(list, BatchNames[dialect][0], BatchNames[dialect][1])
		if dialect == config.Koordinator {
			own = withDefaults(own, amounts(list, koordinator.OldBatchCPU, koordinator.OldBatchMemory))
		}
		sum = sum.Plus(own)
	}
	return sum
}

func amounts(list corev1.ResourceList, milliCPU, memory corev1.ResourceName) workload.Amounts {
	return workload.Amounts{MilliCPU: list.Name(milliCPU, "").Value(), Memory: list.Name(memory, "").Value()}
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

// Sum returns a pod's own request by Katalyst's rule: the larger of its containers' sum with its overhead,
// and of any init container. A pod-level request stands in for all the containers'.
func Sum(pod *corev1.Pod) workload.Amounts {
	overhead := Native(pod.Spec.Overhead)
	lasting := overhead
	var largestInit workload.Amounts
	for c, init := range Containers(pod) {
		if init {
			largestInit = largestInit.Max(Native(c.Resources.Requests))
		} else {
			lasting = lasting.Plus(Native(c.Resources.Requests))
		}
	}
	sum := lasting.Max(largestInit)
	podLevel := written(pod.Spec.Resources)
	if podLevel.HasCPURequest {
		sum.MilliCPU = podLevel.Request.MilliCPU + overhead.MilliCPU
	}
	if podLevel.HasMemoryRequest {
		sum.Memory = podLevel.Request.Memory + overhead.Memory
	}
	return sum
}

// Requested returns how much of an extended resource the scheduler and the kubelet count for a pod.
func Requested(pod *corev1.Pod, name corev1.ResourceName) int64 {
	amount := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[name]
	return amount.Value()
}

// Priority returns a pod's priority, or 0.
func Priority(pod *corev1.Pod) int32 {
	if pod.Spec.Priority == nil {
		return 0
	}
	return *pod.Spec.Priority
}

// Critical reports whether a pod has one of the two system priority classes.
func Critical(pod *corev1.Pod) bool {
	const criticalPriority = 2_000_000_000
	return Priority(pod) >= criticalPriority
}

// Protected reports whether a pod is critical, or has one of the keys as a label or an annotation.
func Protected(pod *corev1.Pod, keys []string) bool {
	has := func(key string) bool {
		_, annotated := pod.Annotations[key]
		_, labelled := pod.Labels[key]
		return annotated || labelled
	}
	return Critical(pod) || has(corev1.MirrorPodAnnotationKey) || slices.ContainsFunc(keys, has)
}
