package extender

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/workload"
)

// unrequested is what Katalyst counts in a score for a container that omits a reclaimed resource.
var unrequested = workload.Amounts{MilliCPU: 100, Memory: 200 << 20}

// batchOf weighs a pod by the larger of its containers' sum and of any init container, and then its overhead.
func batchOf(pod *corev1.Pod) fit.Batch {
	var batch fit.Batch
	var lasting, largestInit workload.Amounts
	for c, init := range podspec.Containers(pod) {
		weight, requested := batchRequest(c.Resources.Requests)
		batch.Requested = batch.Requested || requested
		if init {
			largestInit = largestInit.Max(weight)
		} else {
			lasting = lasting.Plus(weight)
		}
	}
	batch.Weight = lasting.Max(largestInit).Plus(podspec.Native(pod.Spec.Overhead))
	return batch
}

// batchRequest keeps a request of 0, and fills in one that is missing.
func batchRequest(requests corev1.ResourceList) (weight workload.Amounts, requested bool) {
	weight = unrequested
	for _, dialect := range podspec.BatchDialects {
		names := podspec.BatchNames[dialect]
		if milliCPU, found := requests[names.CPU]; found {
			weight.MilliCPU = milliCPU.Value()
			requested = true
		}
		if memory, found := requests[names.Memory]; found {
			weight.Memory = memory.Value()
			requested = true
		}
	}
	return weight, requested
}

// offerOf returns a node's reclaimed resources. Each dialect's names stand for the same CPUs and memory.
func offerOf(allocatable corev1.ResourceList) workload.Amounts {
	var offer workload.Amounts
	for _, names := range podspec.BatchNames {
		offer = offer.Max(names.In(allocatable))
	}
	return offer
}
