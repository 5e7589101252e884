package client

import (
	"encoding/json"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/corral-nri/corral/internal/kube/summary"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/simulate/fit"
)

// Group is that of corral's own kind.
var Group = schema.GroupVersion{Group: request.Domain, Version: "v1alpha1"}

// NodeState is what an agent publishes for the extender and for kubectl. It has its node's name.
type NodeState struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	// Spec is a fit.State. It is decoded later, so that one bad object cannot fail a whole listing.
	Spec runtime.RawExtension `json:"spec"`
	// Status is a summary.Node, likewise. An agent of an older release writes none.
	Status *runtime.RawExtension `json:"status,omitempty"`
}

// State decodes the spec.
func (s *NodeState) State() (*fit.State, error) {
	state := &fit.State{}
	err := json.Unmarshal(s.Spec.Raw, state)
	return state, err
}

// Summary decodes the status.
func (s *NodeState) Summary() (summary.Node, error) {
	var node summary.Node
	if s.Status == nil {
		return node, errors.New("its agent is of an older release")
	}
	err := json.Unmarshal(s.Status.Raw, &node)
	return node, err
}

// DeepCopyObject is for client-go.
func (s *NodeState) DeepCopyObject() runtime.Object {
	return &NodeState{
		TypeMeta:   s.TypeMeta,
		ObjectMeta: *s.DeepCopy(),
		Spec:       *s.Spec.DeepCopy(),
		Status:     s.Status.DeepCopy(),
	}
}

// NodeStateList is for client-go.
type NodeStateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []NodeState `json:"items"`
}

// DeepCopyObject is for client-go.
func (l *NodeStateList) DeepCopyObject() runtime.Object {
	copied := &NodeStateList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		copied.Items = append(copied.Items, *l.Items[i].DeepCopyObject().(*NodeState))
	}
	return copied
}

func init() {
	Kinds.Register(func(s *runtime.Scheme) error {
		s.AddKnownTypes(Group, &NodeState{}, &NodeStateList{})
		metav1.AddToGroupVersion(s, Group)
		return nil
	})
}

// NodeStates returns the nodes' states.
func (c *Client) NodeStates() Resource[NodeState, *NodeState] {
	return Of[NodeState](c, Group, "nodestates", "")
}
