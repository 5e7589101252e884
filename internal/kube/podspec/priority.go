package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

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
