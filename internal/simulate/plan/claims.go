package plan

import (
	"maps"
	"slices"
	"strconv"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// A claimKey tells a ResourceClaim from all others. Only one that is made from a template belongs to a pod.
type claimKey struct{ namespace, name, podUID string }

func keyOf(pod *workload.Pod, use *workload.ClaimUse) claimKey {
	if use.FromTemplate {
		return claimKey{namespace: pod.Namespace, name: pod.Name + "-" + use.Name, podUID: pod.UID}
	}
	return claimKey{namespace: pod.Namespace, name: use.Object}
}

// An allocatedClaim has its devices. It has no results if none of them is corral's.
type allocatedClaim struct {
	workload.Claim
	cpuRequests []string // the names of the requests that got CPUs
}

// claimBooks are what the scheduler knows of a machine's devices, and of the claims that have them.
type claimBooks struct {
	supplies  []supply
	plugins   Plugins
	allocated map[claimKey]allocatedClaim
}

func newClaimBooks(m *Machine) claimBooks {
	return claimBooks{
		supplies:  suppliesOf(m.Layout.Groups(), m.Plugins),
		plugins:   m.Plugins,
		allocated: map[claimKey]allocatedClaim{},
	}
}

// knownClaims returns those of a pod's claims that a manifest has.
func knownClaims(pod *workload.Pod) []*workload.ClaimUse {
	var uses []*workload.ClaimUse
	for i := range pod.ClaimUses {
		if use := &pod.ClaimUses[i]; use.Spec != nil {
			uses = append(uses, use)
		}
	}
	return uses
}

// binds reports whether a pod shares a claim that is allocated on this machine, and so can go nowhere else.
func (b *claimBooks) binds(pod *workload.Pod) bool {
	return slices.ContainsFunc(knownClaims(pod), func(use *workload.ClaimUse) bool {
		claim, allocated := b.allocated[keyOf(pod, use)]
		return allocated && !use.FromTemplate && claim.Results != nil
	})
}

// try finds devices for those of a pod's claims that have none yet, and changes nothing.
func (b *claimBooks) try(pod *workload.Pod) (*allocation, *status.Refusal) {
	var pending []*workload.ClaimUse
	listed := map[claimKey]bool{}
	for _, use := range knownClaims(pod) {
		key := keyOf(pod, use)
		if _, allocated := b.allocated[key]; !allocated && !listed[key] {
			pending = append(pending, use)
		}
		listed[key] = true
	}
	found, fits := allocate(b.supplies, b.plugins, pending)
	if !fits {
		return nil, refusalOf(pod, firstUser(pod, pending[0]), allocator.NoRoom, b.describeLack(pending, found))
	}
	return found, nil
}

func firstUser(pod *workload.Pod, use *workload.ClaimUse) string {
	if len(use.Users) == 0 {
		return pod.Containers[0].Name
	}
	return use.Users[0].Container
}

// reserve returns all of a pod's claims, as an allocation leaves them.
func (b *claimBooks) reserve(pod *workload.Pod, found *allocation) map[claimKey]allocatedClaim {
	claims := map[claimKey]allocatedClaim{}
	for _, use := range knownClaims(pod) {
		key := keyOf(pod, use)
		if _, listed := claims[key]; listed {
			continue
		}
		claim, allocated := b.allocated[key]
		if !allocated {
			claim = found.claimOf(use)
			claim.UID = "claim-" + strconv.Itoa(len(b.allocated)+len(claims))
			claim.Namespace = key.namespace
			claim.Name = key.name
		}
		claim.PodUIDs = slices.Concat(claim.PodUIDs, []string{pod.UID})
		claims[key] = claim
	}
	return claims
}

func (a *allocation) claimOf(use *workload.ClaimUse) allocatedClaim {
	claim := allocatedClaim{Claim: workload.Claim{Options: use.Spec.Options}}
	for _, p := range a.picks {
		if p.claim == use && p.supply.isGroup() {
			claim.Results = append(claim.Results, workload.ClaimResult{Device: p.supply.group.Device, CPUs: p.amount})
			claim.cpuRequests = append(claim.cpuRequests, p.choice.Names...)
		}
	}
	return claim
}

// prepareClaims has a pod's claims allocated and prepared, and returns the variables of each container.
// Their devices stay taken even if the node refuses one, as in a cluster.
func (k *Kubelet) prepareClaims(pod *workload.Pod) (map[string][]string, *status.Refusal) {
	if pod.ClaimUses == nil {
		return nil, nil
	}
	found, refusal := k.claims.try(pod)
	if refusal != nil {
		return nil, refusal
	}
	claims := k.claims.reserve(pod, found)
	k.claims.supplies = found.supplies
	maps.Copy(k.claims.allocated, claims)

	defer k.node.Settle()
	variables := map[string][]string{}
	for _, use := range knownClaims(pod) {
		claim := claims[keyOf(pod, use)]
		if claim.Results == nil {
			continue
		}
		prepared, err := k.node.Prepare(&claim.Claim)
		if err != nil {
			return nil, refusalOf(pod, firstUser(pod, use), reasonOf(err), err.Error())
		}
		for _, container := range use.ContainersWith(claim.cpuRequests) {
			variables[container] = append(variables[container], prepared.Variable())
		}
	}
	return variables, nil
}
