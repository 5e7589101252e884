package node

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// Prepare gives a claim its CPUs, or refuses it and changes nothing. Of one that
// has them already, it takes only the pods that the claim is now reserved for.
func (n *Node) Prepare(claim *workload.Claim) (workload.PreparedClaim, error) {
	prepared, err := n.placeClaim(claim)
	if err != nil {
		return workload.PreparedClaim{}, fmt.Errorf("corral refused claim %.320s: %w", claim.FullName(), err)
	}
	n.setClaim(claim.UID, &prepared)
	return prepared, nil
}

func (n *Node) placeClaim(claim *workload.Claim) (workload.PreparedClaim, error) {
	cfg := n.Layout().Config()
	prepared, known := n.Prepared(claim.UID)
	if err := request.CheckPodsCover(cfg.ClaimPool(), claim, prepared.PodUIDs); err != nil {
		return workload.PreparedClaim{}, err
	}
	if known {
		prepared.PodUIDs = claim.PodUIDs
		return prepared, prepared.Check()
	}
	asks, err := request.ResolveClaim(cfg, claim)
	if err != nil {
		return workload.PreparedClaim{}, err
	}
	grant, err := n.allocator.PlaceClaim(asks)
	if err != nil {
		return workload.PreparedClaim{}, err
	}
	prepared = workload.PreparedClaim{
		Claim:        *claim,
		Pool:         asks.Pool,
		CPUs:         grant.CPUs(),
		IdleSiblings: grant.IdleSiblings(),
	}
	prepared.Shortfalls = nil // a resize would outdate them
	return prepared, nil
}

// Prepared returns a claim that has its CPUs.
func (n *Node) Prepared(uid string) (_ workload.PreparedClaim, known bool) {
	if prepared := n.machine.Claims[uid]; prepared != nil {
		return *prepared, true
	}
	return workload.PreparedClaim{}, false
}

// Unprepare frees a claim's CPUs, which nothing else does. A container that still runs on them leaves them.
func (n *Node) Unprepare(uid string) {
	if n.machine.Claims[uid] == nil {
		return
	}
	n.setClaim(uid, nil)
	n.allocator.ForgetClaim(uid)
	n.roomFreed = true
}

// RestoreClaims takes up the claims that an earlier corral prepared. It goes before Sync, and returns
// an error for each claim that it passes over.
func (n *Node) RestoreClaims(claims []workload.PreparedClaim) []error {
	var errs []error
	for _, claim := range claims {
		if n.machine.Claims[claim.UID] != nil {
			continue
		}
		if err := n.checkRestorable(&claim); err != nil {
			errs = append(errs, fmt.Errorf("claim %.320s is not restored: %w", claim.FullName(), err))
			continue
		}
		n.keepClaim(&claim)
		n.setClaim(claim.UID, &claim)
	}
	return errs
}

func (n *Node) checkRestorable(claim *workload.PreparedClaim) error {
	for _, other := range n.machine.Claims {
		if both := other.CPUs.And(claim.CPUs); !both.Empty() {
			return fmt.Errorf("another claim has CPU %s; make a new pod", both)
		}
	}
	return claim.Check()
}

// keepClaim has a claim hold those of its CPUs that the machine has now.
func (n *Node) keepClaim(claim *workload.PreparedClaim) {
	asks := request.ClaimIn(n.Layout().Config(), claim.Pool, &claim.Claim)
	n.allocator.KeepClaim(asks, claim.CPUs, claim.IdleSiblings)
}

// setClaim records a claim or, for nil, that it has ended, and has the containers that name it follow.
func (n *Node) setClaim(uid string, claim *workload.PreparedClaim) {
	machine := *n.machine // views share the old one
	machine.Claims = map[string]*workload.PreparedClaim{}
	maps.Copy(machine.Claims, n.machine.Claims)
	machine.Claims[uid] = claim
	if claim == nil {
		delete(machine.Claims, uid)
	}
	n.machine = &machine
	for _, c := range n.containers {
		if slices.Contains(c.ClaimUIDs(), uid) {
			n.followClaims(c)
		}
	}
}

// followClaims has Settle place a container anew, if the claims that it may use are not those that it runs on.
func (n *Node) followClaims(c *container) {
	n.resolve(c)
	runsOn := n.grantOf(c).Claims()
	if c.replaced || slices.Equal(runsOn, c.asks.Request.Claims) {
		return
	}
	if runsOn != nil {
		n.allocator.Stop(c.owner())
	}
	n.placeAgain(c)
}

// viewOfClaims returns those that hold any CPUs, by their namespaces and names.
func (n *Node) viewOfClaims() []placed.Claim {
	var claims []placed.Claim
	for uid, claim := range n.machine.Claims {
		if grant := n.allocator.Claimed(uid); grant != nil {
			claims = append(claims, placed.Claim{Claim: &claim.Claim, Grant: grant})
		}
	}
	slices.SortFunc(claims, func(a, b placed.Claim) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	})
	return claims
}
