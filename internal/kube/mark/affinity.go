package mark

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/podspec"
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

// NeedsReadyNode reports whether a pod's node selector or required node affinity names ReadyLabel.
func NeedsReadyNode(pod *corev1.Pod) bool {
	if pod.Spec.NodeSelector[ReadyLabel] != "" {
		return true
	}
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil {
		return false
	}
	required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return false
	}
	isReadyLabel := func(r corev1.NodeSelectorRequirement) bool { return r.Key == ReadyLabel }
	return slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, isReadyLabel)
	})
}

// KeepsReadyLabel reports whether a pod keeps ReadyLabel on its node through a release.
// A kubelet that starts admits its running pods again, and would fail this one without the label.
func KeepsReadyLabel(pod *corev1.Pod) bool { return !podspec.Ended(pod) && NeedsReadyNode(pod) }
