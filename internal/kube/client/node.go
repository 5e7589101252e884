package client

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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

// AboutNode returns what an event has of the node that it concerns.
func AboutNode(n *corev1.Node) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: n.Name, UID: n.UID}
}

// ControlledBy returns the owners of an object that a node controls, and that goes with it.
func ControlledBy(n *corev1.Node) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: n.Name, UID: n.UID, Controller: new(true)}}
}
