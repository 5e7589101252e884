package dra

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/kube/cpuclaim"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
)

// shortfalls says, by their UIDs, which of a claim's pods request too little for their claims. The webhook
// may have been down, or have seen a pod before its claim existed.
func (d *Driver) shortfalls(ctx context.Context, object *resourcev1.ResourceClaim) (map[string]string, error) {
	shortfalls := map[string]string{}
	for _, consumer := range object.Status.ReservedFor {
		if !isPod(consumer) {
			continue
		}
		// The agent's watch may be behind the kubelet's, which would wait a minute before it tried again.
		pod, err := d.API.Pods(object.Namespace).Get(ctx, consumer.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && (pod.UID != consumer.UID || podspec.Ended(pod)) {
			continue
		}
		if err != nil {
			return nil, err
		}
		claimed, err := d.claimedBy(ctx, pod, object)
		if err != nil {
			return nil, err
		}
		read := podspec.Read(pod, "")
		if shortfall := request.Shortfall(&read, claimed); shortfall != nil {
			shortfalls[string(pod.UID)] = fmt.Sprintf("pod %s: %v", pod.Name, shortfall)
		}
	}
	return shortfalls, nil
}

func isPod(consumer resourcev1.ResourceClaimConsumerReference) bool {
	return consumer.APIGroup == "" && consumer.Resource == "pods"
}

// claimedBy returns all of a pod's claims of CPUs, of which object is one.
func (d *Driver) claimedBy(
	ctx context.Context, pod *corev1.Pod, object *resourcev1.ResourceClaim,
) ([]request.Claimed, error) {
	const threads = 1 // the scheduler has rounded an allocated claim already
	own := cpuclaim.Read(object)
	claims := map[cpuclaim.Object]*cpuclaim.Claim{{Namespace: object.Namespace, Name: object.Name}: own}
	for _, use := range cpuclaim.Uses(pod) {
		if _, known := claims[use.Object]; known || use.Object.Template {
			continue
		}
		other, err := d.API.ResourceClaims(pod.Namespace).Get(ctx, use.Object.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		claims[use.Object] = cpuclaim.Read(other)
	}
	claimed := cpuclaim.OfPod(pod, threads, func(o cpuclaim.Object) *cpuclaim.Claim { return claims[o] })
	if slices.ContainsFunc(claimed, func(c request.Claimed) bool { return c.Object == object.Name }) {
		return claimed, nil
	}
	// A pod's spec does not list the claim that the scheduler makes for its extended resources.
	unlisted := request.Claimed{Name: object.Name, Object: object.Name, CPUs: own.CPUs(threads)}
	if extended := pod.Status.ExtendedResourceClaimStatus; extended != nil {
		for _, mapping := range extended.RequestMappings {
			if own.GivesCPUs(mapping.RequestName) {
				unlisted.Containers = append(unlisted.Containers, mapping.ContainerName)
			}
		}
	}
	return append(claimed, unlisted), nil
}
