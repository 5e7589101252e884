package nri

import (
	"fmt"
	"maps"

	"k8s.io/utils/cpuset"
)

// checkClaims wants the prepared claims, and no others, to have their first CPUs, on cores that no other has.
func (o *Observer) checkClaims() error {
	devices, err := o.r.CDIDevices()
	if err != nil {
		return err
	}
	if len(devices) != len(o.Claims) {
		return fmt.Errorf("%d claims are prepared, but the CDI devices are %v", len(o.Claims), devices)
	}
	taken := cpuset.New()
	for _, claim := range o.Claims {
		if env := devices[claim.Device]; !maps.Equal(env, claim.Env) {
			return fmt.Errorf("P3: %s had %s, and now gives %v", claim.Name, claim.CPUs, env)
		}
		cores := widen(claim.CPUs, o.r.Machine.Cores)
		if !cores.Intersection(taken).IsEmpty() {
			return fmt.Errorf("P1: %s has %s, and other claims have the cores of %s", claim.Name, claim.CPUs, taken)
		}
		taken = taken.Union(cores)
	}
	return nil
}

// checkClaimants wants a claim's containers on exactly its CPUs, and all others outside the pool for claims.
func (o *Observer) checkClaimants(v view) error {
	for c, actual := range v.actual {
		claim := o.Wants[c].Claim
		own, holds := v.own[c]
		isClaimant := claim != nil && holds
		if isClaimant && !own.Equals(claim.CPUs) {
			return fmt.Errorf("P1: %s runs on %s, and its claim has %s", c, own, claim.CPUs)
		}
		inPool := !List(actual.CPUs).Intersection(o.ClaimPool).IsEmpty()
		if !isClaimant && c.Running() && inPool {
			return fmt.Errorf("P1: %s runs on %s without a claim, and %s are for claims", c, actual.CPUs, o.ClaimPool)
		}
	}
	return nil
}

// shareClaim reports whether two containers use the same claim.
func (o *Observer) shareClaim(a, b *Container) bool {
	claim := o.Wants[a].Claim
	return claim != nil && claim == o.Wants[b].Claim
}
