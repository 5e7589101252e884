package webhook

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/cpuclaim"
	"github.com/corral-nri/corral/internal/kube/units"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// mostClaims bounds the objects that are read for one pod.
const mostClaims = 32

var errTooManyClaims = fmt.Errorf("it reads at most %d for one pod", mostClaims)

// podClaims is what the webhook has found of a pod's claims of CPUs.
type podClaims struct {
	claimed []request.Claimed
	objects map[cpuclaim.Object]*cpuclaim.Claim // nil for another driver's
	// unread warns of the first object that could not be read, and so may be any driver's.
	unread []string
}

// claimPools returns the pools that serve claims, on any node.
func (p *Policy) claimPools() []*config.Pool {
	var pools []*config.Pool
	for _, file := range p.Files {
		if pool := file.ClaimPool(); pool != nil {
			pools = append(pools, pool)
		}
	}
	return pools
}

// readClaims reads nothing unless some node serves claims.
func (p *Policy) readClaims(pod *corev1.Pod) *podClaims {
	found := &podClaims{}
	if len(pod.Spec.ResourceClaims) == 0 {
		return found
	}
	pools := p.claimPools()
	if pools == nil {
		return found
	}
	found.objects = map[cpuclaim.Object]*cpuclaim.Claim{}
	for i, use := range cpuclaim.Uses(pod) {
		if i == mostClaims {
			found.noteUnread(use, errTooManyClaims)
			break
		}
		claim, err := p.Claim(use.Object)
		if err != nil {
			found.noteUnread(use, err)
		}
		found.objects[use.Object] = claim
	}
	find := func(object cpuclaim.Object) *cpuclaim.Claim { return found.objects[object] }
	found.claimed = cpuclaim.OfPod(pod, p.Threads(units.Resource(pools[0].Name)), find)
	return found
}

func (c *podClaims) noteUnread(use cpuclaim.Use, err error) {
	if c.unread == nil {
		c.unread = []string{fmt.Sprintf("corral cannot read the pod's claim %.63q: %v; "+
			"if it is for CPUs, see that the pod's CPU request covers it", use.Name, err)}
	}
}

// capacityWarnings are no denial, since another alternative of such a request may yet be met.
func (c *podClaims) capacityWarnings(pod *corev1.Pod) []string {
	var warnings []string
	for _, use := range cpuclaim.Uses(pod) {
		claim := c.objects[use.Object]
		if claim == nil || claim.UnknownCapacities == nil {
			continue
		}
		warnings = append(warnings, fmt.Sprintf(
			"claim %.63q: no device of %s has the capacity %.96q, so that request is never met; did you mean %q?",
			use.Name, workload.ClaimDriver, claim.UnknownCapacities[0], workload.ClaimCapacity))
	}
	return warnings
}

// checkClaims denies a pod only if no node's pool would serve it.
func (p *Policy) checkClaims(pod *corev1.Pod, read *workload.Pod, claims *podClaims, template bool) error {
	if claims.claimed == nil {
		return nil
	}
	var denial error
	for _, pool := range p.claimPools() {
		err := claims.checkServedBy(pool, pod)
		// A LimitRange may yet give a template's pods their requests.
		if err == nil && (!template || read.RequestedMilliCPU > 0) {
			err = request.CheckCovered(pool, read, claims.claimed)
		}
		if err == nil {
			return nil
		}
		if denial == nil || pool.CheckOpenTo(pod.Namespace) == nil { // an open pool has the more useful complaint
			denial = err
		}
	}
	return denial
}

func (c *podClaims) checkServedBy(pool *config.Pool, pod *corev1.Pod) error {
	for _, use := range cpuclaim.Uses(pod) {
		claim := c.objects[use.Object]
		if claim == nil {
			continue
		}
		if err := checkClaim(pool, pod.Namespace, claim); err != nil {
			return fmt.Errorf("claim %.63q: %w", use.Name, err)
		}
	}
	return nil
}

func checkClaim(pool *config.Pool, namespace string, claim *cpuclaim.Claim) error {
	if err := pool.CheckOpenTo(namespace); err != nil {
		return err
	}
	if claim.TakesAll && !pool.AllowUnrequested {
		return errors.New("allocationMode: All takes more CPUs on a larger node, so no request can cover it; give a count")
	}
	options, err := config.ParseClaimConfigs(claim.Configs)
	if err != nil {
		return fmt.Errorf("its config for %s: %w", workload.ClaimDriver, err)
	}
	return pool.CheckAllows(options)
}

// checkStillCovered lets a pod that has too little for its claims stay as it is, or grow.
func (p *Policy) checkStillCovered(was, pod *workload.Pod, claimed []request.Claimed) error {
	if claimed == nil || request.Uncovered(pod, claimed) <= request.Uncovered(was, claimed) {
		return nil
	}
	pools := p.claimPools()
	if slices.ContainsFunc(pools, func(pool *config.Pool) bool { return pool.AllowUnrequested }) {
		return nil
	}
	return request.CheckCovered(pools[0], pod, claimed)
}
