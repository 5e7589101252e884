package podspec

import (
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/corral-nri/corral/internal/workload"
)

// Native returns the CPU and memory of a list.
func Native(list corev1.ResourceList) workload.Amounts {
	return workload.Amounts{MilliCPU: list.Cpu().MilliValue(), Memory: list.Memory().Value()}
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
