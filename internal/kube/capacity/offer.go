package capacity

import (
	"context"
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
)

// OfferAnnotation records on a node what corral has last advertised of batch resources. Most of their
// names are other projects' too, and only this tells corral's amounts from theirs.
const OfferAnnotation = request.Domain + "/offer"

// An Offer is the amounts of a node's batch resources.
type Offer map[corev1.ResourceName]int64

// OfferOn returns the part of corral's last offer that stands, and the part that another writer has changed.
func OfferOn(node *corev1.Node) (standing, undone Offer) {
	var recorded Offer
	if err := json.Unmarshal([]byte(node.Annotations[OfferAnnotation]), &recorded); err != nil {
		return nil, nil
	}
	standing = Offer{}
	undone = Offer{}
	for name, amount := range recorded {
		has, listed := node.Status.Capacity[name]
		switch {
		case !podspec.IsBatchResource(name):
		case listed && has.Value() == amount:
			standing[name] = amount
		default:
			undone[name] = amount
		}
	}
	return standing, undone
}

// Lowered returns the least that an offer may fall to, which is what the node's pods request.
// With less, a kubelet that restarts would fail them. It lacks the resources that none requests.
func (o Offer) Lowered(pods []*corev1.Pod) Offer {
	lowered := Offer{}
	for name := range o {
		if amount := Requested(pods, name); amount > 0 {
			lowered[name] = amount
		}
	}
	return lowered
}

// Requested returns how much of an extended resource the pods that have not ended request.
func Requested(pods []*corev1.Pod, name corev1.ResourceName) int64 {
	var sum int64
	for _, pod := range pods {
		if !podspec.Ended(pod) {
			sum += podspec.Requested(pod, name)
		}
	}
	return sum
}

// Changes returns what puts the offer in the place of the one that stands on a node.
func (o Offer) Changes(node *corev1.Node) Changes {
	changes := Changes{}
	standing, _ := OfferOn(node)
	for name := range standing {
		if _, stays := o[name]; !stays {
			changes[name] = nil
		}
	}
	for name, amount := range o {
		changes.Set(node, name, amount)
	}
	return changes
}

// Advertise writes the offer and its record in one patch, so that no reader sees one without the other.
func (o Offer) Advertise(ctx context.Context, api *client.Client, node *corev1.Node) error {
	changes := o.Changes(node)
	standing, undone := OfferOn(node)
	if len(changes) == 0 && len(undone) == 0 && maps.Equal(standing, o) {
		return nil
	}
	var record *string // nil removes it
	if len(o) > 0 {
		text, _ := json.Marshal(o) // numbers cannot fail
		record = new(string(text))
	}
	return changes.patch(ctx, api, node.Name, map[string]*string{OfferAnnotation: record})
}
