package mark

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// RequireReadyNode keeps a pod to the nodes with ReadyLabel, within the node affinity that it has.
func RequireReadyNode(pod *corev1.Pod) {
	ready := corev1.NodeSelectorRequirement{Key: ReadyLabel, Operator: corev1.NodeSelectorOpIn, Values: []string{"true"}}
	isReady := func(r corev1.NodeSelectorRequirement) bool { return reflect.DeepEqual(r, ready) }
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{}
	}
	if pod.Spec.Affinity.NodeAffinity == nil {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	affinity := pod.Spec.Affinity.NodeAffinity
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{ready}}
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{term},
		}
		return
	}
	// A node needs to match only one term, so each must have it.
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		term := &terms[i]
		matchesNoNode := len(term.MatchExpressions) == 0 && len(term.MatchFields) == 0
		if !matchesNoNode && !slices.ContainsFunc(term.MatchExpressions, isReady) {
			term.MatchExpressions = append(term.MatchExpressions, ready)
		}
	}
}
