package kubectl

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// These are Kubernetes' own words.
const (
	claimsDoNotFit = "cannot allocate all claims"    // in the scheduler's message
	failedPrepare  = "FailedPrepareDynamicResources" // the reason of the kubelet's event
)

// claimsOf says what each of a pod's claims is made from.
func claimsOf(pod *corev1.Pod) []string {
	var claims []string
	for _, claim := range pod.Spec.ResourceClaims {
		switch {
		case claim.ResourceClaimName != nil:
			claims = append(claims, fmt.Sprintf("claim %s: the ResourceClaim %s", claim.Name, *claim.ResourceClaimName))
		case claim.ResourceClaimTemplateName != nil:
			claims = append(claims,
				fmt.Sprintf("claim %s: from the template %s", claim.Name, *claim.ResourceClaimTemplateName))
		}
	}
	return claims
}

// claimShortage explains why some nodes, such as "2 nodes", cannot serve a pod's claims.
func claimShortage(nodes string) string {
	return fmt.Sprintf("Its claims do not fit on %s. A request for CPUs needs that many free in one group of a pool "+
		"with dra: true, and matchAttribute narrows the groups. `kubectl corral status NODE` shows what is free.", nodes)
}
