package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// maxAnnotationBytes is the most that corral accepts of any annotation.
const maxAnnotationBytes = 64 << 10

// Trim drops what corral never reads of a pod that it watches. All its containers' statuses end up in one list.
func Trim(pod *corev1.Pod) {
	delete(pod.Annotations, corev1.LastAppliedConfigAnnotation)
	for key, value := range pod.Annotations {
		if len(value) > maxAnnotationBytes {
			pod.Annotations[key] = strings.Clone(value[:maxAnnotationBytes+1]) // still too long for its reader
		}
	}
	for c := range Containers(pod) {
		*c = corev1.Container{
			Name:               c.Name,
			Resources:          c.Resources,
			RestartPolicy:      c.RestartPolicy,
			RestartPolicyRules: c.RestartPolicyRules,
			ResizePolicy:       c.ResizePolicy,
		}
	}
	pod.Spec.Volumes = nil
	pod.Spec.Affinity = nil
	pod.Spec.EphemeralContainers = nil
	pod.Spec.Tolerations = nil

	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for i := range statuses {
		statuses[i] = trimStatus(&statuses[i])
	}
	pod.Status = corev1.PodStatus{
		Phase:             pod.Status.Phase,
		QOSClass:          pod.Status.QOSClass,
		NominatedNodeName: pod.Status.NominatedNodeName,
		ContainerStatuses: statuses,

		ResourceClaimStatuses: pod.Status.ResourceClaimStatuses,
	}
}

func trimStatus(s *corev1.ContainerStatus) corev1.ContainerStatus {
	kept := corev1.ContainerStatus{Name: s.Name, Resources: s.Resources}
	switch {
	case s.State.Running != nil:
		kept.State.Running = s.State.Running
	case s.State.Terminated != nil:
		kept.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: s.State.Terminated.ExitCode}
	}
	return kept
}
