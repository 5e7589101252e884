// Package capacity writes extended resources into a node's status.
package capacity

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/internal/kube/client"
)

// Changes are new amounts, by resource. nil removes one, and the kubelet then admits the pods that request it.
type Changes map[corev1.ResourceName]*resource.Quantity

// Set adds a change, unless the node has that amount already.
func (c Changes) Set(node *corev1.Node, name corev1.ResourceName, amount int64) {
	for _, list := range []corev1.ResourceList{node.Status.Capacity, node.Status.Allocatable} {
		has, listed := list[name]
		if !listed || has.Value() != amount {
			c[name] = resource.NewQuantity(amount, resource.DecimalSI)
		}
	}
}

// Remove adds the removal of every resource of the node's that is unwanted.
func (c Changes) Remove(node *corev1.Node, unwanted func(corev1.ResourceName) bool) {
	for _, list := range []corev1.ResourceList{node.Status.Capacity, node.Status.Allocatable} {
		for name := range list {
			if unwanted(name) {
				c[name] = nil
			}
		}
	}
}

// Apply patches the node, if there is any change.
func (c Changes) Apply(ctx context.Context, api *client.Client, node string) error {
	if len(c) == 0 {
		return nil
	}
	return c.patch(ctx, api, node, nil)
}

// patch also sets annotations, or removes those that are nil.
func (c Changes) patch(ctx context.Context, api *client.Client, node string, annotations map[string]*string) error {
	var patch struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations,omitempty"`
		} `json:"metadata,omitzero"`
		Status map[string]Changes `json:"status"`
	}
	patch.Metadata.Annotations = annotations
	patch.Status = map[string]Changes{"capacity": c, "allocatable": c}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = api.Nodes().Patch(ctx, node, types.MergePatchType, body, metav1.PatchOptions{}, "status")
	return err
}
