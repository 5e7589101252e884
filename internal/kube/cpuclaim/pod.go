package cpuclaim

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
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
	uses := Uses(pod)
	if uses == nil {
		return nil
	}
	var claimed []request.Claimed
	type entry struct {
		claim *Claim
		at    int // in claimed
	}
	entries := map[string]entry{}
	seen := map[Object]int{} // a claim that the pod lists twice is still one; a template makes one for each entry
	for _, use := range uses {
		claim := find(use.Object)
		if claim == nil {
			continue
		}
		at, listed := seen[use.Object]
		if !listed || use.Object.Template {
			at = len(claimed)
			seen[use.Object] = at
			claimed = append(claimed, request.Claimed{Name: use.Name, CPUs: claim.CPUs(threads)})
		}
		if !use.Object.Template {
			claimed[at].Object = use.Object.Name
		}
		entries[use.Name] = entry{claim: claim, at: at}
	}
	for c := range podspec.Containers(pod) {
		for _, reference := range c.Resources.Claims {
			if e, found := entries[reference.Name]; found && e.claim.GivesCPUs(reference.Request) {
				claimed[e.at].Containers = append(claimed[e.at].Containers, c.Name)
			}
		}
	}
	return claimed
}

// mainRequest drops the subrequest from a request's name.
func mainRequest(name string) string {
	main, _, _ := strings.Cut(name, "/")
	return main
}
