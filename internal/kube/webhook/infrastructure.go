package webhook

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/kube/podspec"
)

// infrastructure reports whether a node may need the pod before it can run others.
func infrastructure(pod *corev1.Pod) bool {
	return ofDaemonSet(pod) || pod.Spec.HostNetwork || podspec.Critical(pod)
}

// networking reports whether the pod is one like kube-proxy's or a CNI plugin's, without which a new node's
// agent cannot fetch its pools.
func networking(pod *corev1.Pod) bool {
	return ofDaemonSet(pod) && pod.Spec.HostNetwork && podspec.Critical(pod)
}

func ofDaemonSet(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}
