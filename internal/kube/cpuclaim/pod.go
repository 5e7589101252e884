package cpuclaim

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// Object names a ResourceClaim or a ResourceClaimTemplate.
type Object struct {
	Namespace, Name string
	Template        bool
}

// A Use is an entry of a pod's spec.resourceClaims.
type Use struct {
	Name   string // by which the pod's containers refer to it
	Object Object
}

// Uses lists a pod's claims, of any driver. One from a template is the template until the pod's status names its claim.
func Uses(pod *corev1.Pod) []Use {
	if len(pod.Spec.ResourceClaims) == 0 {
		return nil
	}
	generated := map[string]*string{}
	for _, status := range pod.Status.ResourceClaimStatuses {
		generated[status.Name] = status.ResourceClaimName
	}
	var uses []Use
	for _, entry := range pod.Spec.ResourceClaims {
		object := Object{Namespace: pod.Namespace}
		switch {
		case entry.ResourceClaimName != nil:
			object.Name = *entry.ResourceClaimName
		case entry.ResourceClaimTemplateName == nil:
			continue
		case generated[entry.Name] != nil:
			object.Name = *generated[entry.Name]
		default:
			object.Name = *entry.ResourceClaimTemplateName
			object.Template = true
		}
		uses = append(uses, Use{Name: entry.Name, Object: object})
	}
	return uses
}

// OfPod returns a pod's claims of CPUs, on cores of so many threads. find returns nil for any other object.
func OfPod(pod *corev1.Pod, threads int, find func(Object) *Claim) []request.Claimed {
	if len(pod.Spec.ResourceClaims) == 0 {
		return nil
	}
	users := usersOf(pod)
	var uses []workload.ClaimUse
	for _, use := range Uses(pod) {
		claim := find(use.Object)
		if claim == nil {
			continue
		}
		uses = append(uses, workload.ClaimUse{
			Name:         use.Name,
			Users:        users[use.Name],
			Object:       use.Object.Name,
			FromTemplate: use.Object.Template,
			Spec:         &claim.spec,
		})
		delete(users, use.Name) // the API server refuses a second entry of that name only after the mutating webhooks
	}
	return request.ClaimedBy(uses, threads)
}

// usersOf returns the containers that refer to each of a pod's claims, by its name in the pod.
func usersOf(pod *corev1.Pod) map[string][]workload.ClaimUser {
	users := map[string][]workload.ClaimUser{}
	for c := range podspec.Containers(pod) {
		for _, reference := range c.Resources.Claims {
			user := workload.ClaimUser{Container: c.Name, Request: MainRequest(reference.Request)}
			users[reference.Name] = append(users[reference.Name], user)
		}
	}
	return users
}
