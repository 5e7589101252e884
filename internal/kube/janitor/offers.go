package janitor

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/capacity"
	"github.com/corral-nri/corral/internal/kube/client"
)

const (
	// colocationFlag is among the arguments of an agent that keeps its node's offer.
	colocationFlag = "--colocation"
	// offerGrace is how long an offer stays without its agent, and the time between two lowerings of it.
	offerGrace = 30 * time.Second
)

// lowerOffers keeps new batch pods from the nodes on which nothing would evict them.
func (j *janitor) lowerOffers(ctx context.Context) error {
	if !j.nodes.Synced() || !j.pods.Synced() {
		return nil
	}
	var failures []error
	for _, node := range j.offers.due(j.nodes.All(), j.pods.All(), time.Now()) {
		failures = append(failures, j.lowerOffer(ctx, node))
	}
	return errors.Join(failures...)
}

func (j *janitor) lowerOffer(ctx context.Context, node *corev1.Node) error {
	pods, err := j.api.Pods("").List(ctx, client.Selector{Fields: client.OnNode(node.Name)})
	if err != nil {
		return err
	}
	standing, _ := capacity.OfferOn(node)
	return standing.Lowered(pods).Advertise(ctx, j.api, node)
}

// unkeptOffers remembers when to lower each offer that no agent keeps.
type unkeptOffers struct {
	dueAt map[string]time.Time // by node
}

// due returns the nodes whose offer is to be lowered now. That recurs, since their pods end one by one.
func (u *unkeptOffers) due(nodes []*corev1.Node, pods []*corev1.Pod, now time.Time) (due []*corev1.Node) {
	kept := map[string]bool{}
	wanted := map[string]bool{}
	for _, pod := range pods {
		node := pod.Spec.NodeName
		kept[node] = kept[node] || keepsOffer(pod)
		wanted[node] = wanted[node] || slices.ContainsFunc(pod.Spec.Containers, colocates)
	}
	dueAt := map[string]time.Time{}
	for _, node := range nodes {
		if node.Annotations[capacity.OfferAnnotation] == "" || kept[node.Name] {
			continue
		}
		at, known := u.dueAt[node.Name]
		if !known {
			at = now.Add(offerGrace)
		}
		isWanted, hasPod := wanted[node.Name]
		turnedOff := hasPod && !isWanted
		if !now.Before(at) || turnedOff && !known {
			due = append(due, node)
			at = now.Add(offerGrace)
		}
		dueAt[node.Name] = at
	}
	u.dueAt = dueAt
	return due
}

func colocates(c corev1.Container) bool { return slices.Contains(c.Args, colocationFlag) }

// keepsOffer reports whether a pod's agent runs, with colocation on.
func keepsOffer(pod *corev1.Pod) bool {
	agent := slices.IndexFunc(pod.Spec.Containers, colocates)
	return agent >= 0 && slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Ready && c.Name == pod.Spec.Containers[agent].Name
	})
}
