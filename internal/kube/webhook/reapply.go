package webhook

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/internal/kube/podspec"
)

// keepConverted lets a converted pod's manifest be applied again, which writes its ordinary requests back.
// It goes by the pod alone, since the pools may have changed. A request that differs from the one that was
// converted stays, for the API server to refuse like any change of a pod's resources.
func keepConverted(before, pod *corev1.Pod) {
	for _, c := range conversions {
		c.repeat(before, pod)
	}
}

func (c conversion) repeat(before, pod *corev1.Pod) {
	total := podspec.Requested(before, c.to)
	if total == 0 || len(pod.Spec.Containers) == 0 {
		return
	}
	samePodRequest := before.Spec.Resources != nil && pod.Spec.Resources != nil &&
		c.requested(before.Spec.Resources) == 0 && c.requested(pod.Spec.Resources) == total
	if samePodRequest {
		podspec.Set(&pod.Spec.Resources.Requests, c.from, resource.Quantity{})
	}
	converted := map[string]int64{}
	for container := range podspec.Containers(before) {
		batch := container.Resources.Limits[c.to]
		if !batch.IsZero() && c.requested(&container.Resources) == 0 {
			converted[container.Name] = batch.Value()
		}
	}
	for container := range podspec.Containers(pod) {
		batch, wasConverted := converted[container.Name]
		amount := c.requested(&container.Resources)
		hasRestOfPod := samePodRequest && container.Name == pod.Spec.Containers[0].Name
		if wasConverted && (amount == batch || hasRestOfPod && amount < batch) {
			podspec.Set(&container.Resources.Requests, c.from, resource.Quantity{})
		}
	}
}
