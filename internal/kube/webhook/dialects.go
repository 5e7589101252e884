package webhook

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/koordinator"
	"github.com/corral-nri/corral/internal/request/volcano"
	"github.com/corral-nri/corral/internal/workload/crio"
)

// These are the rules of Koordinator's and Katalyst's own webhooks. They need what no node sees,
// such as a pod's priority and its earlier version, and so are not the resolver's.

func (p *Policy) checkPriority(pod *corev1.Pod) error {
	if !p.speaks(config.Koordinator) {
		return nil
	}
	hasBatch := podspec.Batch(pod, config.Koordinator).Containers != nil
	return koordinator.Admit(pod.Labels, podspec.Priority(pod), hasBatch)
}

// checkSameClass keeps what a node has read of a pod and what a resize is judged by the same.
func (p *Policy) checkSameClass(before, pod *corev1.Pod) error {
	otherClass := before.Labels[koordinator.ClassLabel] != pod.Labels[koordinator.ClassLabel]
	otherLevel := before.Annotations[katalyst.LevelKey] != pod.Annotations[katalyst.LevelKey]
	if otherClass && p.speaks(config.Koordinator) || otherLevel && p.speaks(config.Katalyst) {
		return errors.New("a pod's QoS class or level cannot change; " + fixByNewPod)
	}
	otherPolicy := before.Annotations[volcano.PolicyKey] != pod.Annotations[volcano.PolicyKey]
	if otherPolicy && p.speaks(config.Volcano) {
		return errors.New("the annotation " + volcano.PolicyKey + " is read when a pod starts, and cannot change; " +
			fixByNewPod)
	}
	if p.speaks(config.OpenShift) &&
		!slices.Equal(crio.Read(before.Annotations).Settings, crio.Read(pod.Annotations).Settings) {
		return errors.New("the *.crio.io annotations are read when a pod starts, and cannot change; " + fixByNewPod)
	}
	return nil
}
