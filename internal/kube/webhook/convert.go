package webhook

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/podspec"
)

// A conversion turns the requests of an ordinary resource into a batch resource.
type conversion struct {
	from, to corev1.ResourceName
	scale    resource.Scale // of the batch resource's unit
}

var conversions = []conversion{
	{from: corev1.ResourceCPU, to: config.BatchCPU, scale: resource.Milli},
	{from: corev1.ResourceMemory, to: config.BatchMemory},
}

const keptByQuota = "the pod keeps its ordinary requests, because a ResourceQuota would not count it as batch work; " +
	"add requests." + config.BatchCPU + " and requests." + config.BatchMemory + " to that quota, " +
	"which must not have the scope NotBestEffort"

const keptWithoutColocation = "the pod's requests are not converted, because colocation is off and no node offers " +
	"batch resources; set the chart's colocation.enabled, or take convert: true out of its pool"

func (p *Policy) poolsConvert(pod *corev1.Pod) bool {
	if !slices.ContainsFunc(p.Files, (*config.Config).Converts) {
		return false // without the cost of reading the pod
	}
	files := slices.DeleteFunc(slices.Clone(p.Files), func(file *config.Config) bool { return avoids(pod, file) })
	return p.Resolver.Converts(files, p.read(pod))
}

// convert turns a batch pod's requests into batch resources. Its limits stay as they are: the kubelet then enforces
// them with or without corral, and an extended resource cannot have a limit above its request anyway.
func (p *Policy) convert(pod *corev1.Pod) {
	if len(pod.Spec.Containers) == 0 || !p.poolsConvert(pod) || p.obstacleToConversion(pod) != "" {
		return
	}
	for _, c := range conversions {
		c.apply(pod)
	}
}

// obstacleToConversion tells what in the cluster keeps a pod from being converted, or returns "".
func (p *Policy) obstacleToConversion(pod *corev1.Pod) string {
	switch {
	case !p.Colocation:
		return keptWithoutColocation
	case p.QuotaMissesBatch(pod.Namespace):
		return keptByQuota
	}
	return ""
}

// conversionWarnings tells of a pod that is not converted although its pools would have it so.
func (p *Policy) conversionWarnings(pod *corev1.Pod) []string {
	if !p.poolsConvert(pod) {
		return nil
	}
	if obstacle := p.obstacleToConversion(pod); obstacle != "" {
		return []string{obstacle}
	}
	return nil
}

func (c conversion) apply(pod *corev1.Pod) {
	var lasting, largest int64
	for container, init := range podspec.Containers(pod) {
		amount := c.requested(&container.Resources)
		largest = max(largest, amount)
		if !init {
			lasting += amount
		}
	}
	ofPod := c.requestedByPod(pod, largest > 0)
	if largest == 0 && ofPod == 0 {
		return
	}
	for container := range podspec.Containers(pod) {
		amount := c.requested(&container.Resources)
		if container == &pod.Spec.Containers[0] {
			amount += max(0, ofPod-lasting) // spec.resources cannot have an extended resource
		}
		c.move(&container.Resources, amount)
	}
	if ofPod > 0 {
		podspec.Set(&pod.Spec.Resources.Requests, c.from, resource.Quantity{})
	}
}

// requested takes the limit for a request that is left out, as the API server does.
func (c conversion) requested(r *corev1.ResourceRequirements) int64 {
	amount, written := r.Requests[c.from]
	if !written {
		amount = r.Limits[c.from]
	}
	return amount.ScaledValue(c.scale)
}

// requestedByPod returns the request in spec.resources. Its limit stands in only if no container has a request.
func (c conversion) requestedByPod(pod *corev1.Pod, containersRequest bool) int64 {
	if pod.Spec.Resources == nil {
		return 0
	}
	if _, written := pod.Spec.Resources.Requests[c.from]; !written && containersRequest {
		return 0
	}
	return c.requested(pod.Spec.Resources)
}

// move writes a request of 0, since the limit or a LimitRange's default would fill in a missing one.
func (c conversion) move(r *corev1.ResourceRequirements, amount int64) {
	if amount < 0 {
		return // for the API server to refuse
	}
	podspec.Set(&r.Requests, c.from, resource.Quantity{})
	if written := r.Limits[c.to]; amount > written.Value() {
		batch := *resource.NewQuantity(amount, resource.DecimalSI)
		podspec.Set(&r.Requests, c.to, batch)
		podspec.Set(&r.Limits, c.to, batch)
	}
}
