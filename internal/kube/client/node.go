package client

import corev1 "k8s.io/api/core/v1"

// TrimNode keeps of a node's status only what the webhook and the extender read.
func TrimNode(n *corev1.Node) {
	n.Status = corev1.NodeStatus{
		Capacity:    n.Status.Capacity,
		Allocatable: n.Status.Allocatable,
		Addresses:   n.Status.Addresses,
		NodeInfo:    corev1.NodeSystemInfo{BootID: n.Status.NodeInfo.BootID},
	}
}

// IsReady reports whether a node's kubelet and runtime are up. It accepts nil.
func IsReady(n *corev1.Node) bool {
	if n == nil {
		return false
	}
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}
