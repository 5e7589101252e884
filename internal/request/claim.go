package request

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/workload"
)

// ResolveClaim returns what a new claim asks of the allocator. An error refuses it.
func ResolveClaim(cfg *config.Config, claim *workload.Claim) (*allocator.Claim, error) {
	if err := claim.Check(); err != nil {
		return nil, err
	}
	pool := cfg.ClaimPool()
	if pool == nil {
		return nil, errors.New("no pool of this node serves claims; give an exclusive pool dra: true")
	}
	if err := pool.CheckAllows(optionsOf(claim)); err != nil {
		return nil, err
	}
	return ClaimIn(cfg, pool.Name, claim), nil
}

// ClaimIn returns a claim as the allocator takes it, with the defaults of a pool that may since have gone.
func ClaimIn(cfg *config.Config, poolName string, claim *workload.Claim) *allocator.Claim {
	counts := map[string]int{}
	for _, result := range claim.Results {
		counts[result.Device] += result.CPUs
	}
	placement := placementOf(cfg, poolName, claim)
	return &allocator.Claim{UID: claim.UID, Namespace: claim.Namespace, Placement: placement, Counts: counts}
}

// optionsOf drops what is not a claim's to say.
func optionsOf(claim *workload.Claim) config.Placement {
	o := claim.Options
	return config.Placement{
		NUMA: o.NUMA, L3: o.L3, SMT: o.SMT, Memory: o.Memory, MemoryKinds: o.MemoryKinds, Stated: o.Stated,
	}
}

func placementOf(cfg *config.Config, poolName string, claim *workload.Claim) config.Placement {
	p := optionsOf(claim)
	if pool := cfg.Pool(poolName); pool != nil {
		p = p.WithDefaults(pool.Defaults)
	}
	p.Pool = poolName
	// A pool's default cannot steer by devices, since the scheduler has chosen the node.
	p.Near = ""
	if p.NUMA == config.NUMADevice {
		p.NUMA = config.NUMAPrefer
	}
	return p
}

// ownClaims returns the prepared claims that a container names, if all are its pod's. Anyone can write
// the variables, so they only say which claims to look up.
func (d *Draft) ownClaims() ([]*workload.PreparedClaim, error) {
	servesClaims := len(d.Node.Claims) > 0 || d.Node.Layout != nil && d.Config.ClaimPool() != nil
	if !servesClaims {
		return nil, nil
	}
	uids := d.Container.ClaimUIDs()
	if len(uids) > workload.MaxContainerClaims {
		return nil, fmt.Errorf("it has more than %d variables %s*; use fewer claims",
			workload.MaxContainerClaims, workload.ClaimVariablePrefix)
	}
	var claims []*workload.PreparedClaim
	for _, uid := range uids {
		claim := d.Node.Claims[uid]
		if claim == nil || claim.Namespace != d.Pod.Namespace || !slices.Contains(claim.PodUIDs, d.Pod.UID) {
			return nil, fmt.Errorf("its variable %s%s names no claim that is prepared for its pod; "+
				"remove the variable, or make a new pod with a claim of its own", workload.ClaimVariablePrefix, uid)
		}
		claims = append(claims, claim)
	}
	return claims, nil
}

// resolveOnClaims asks for the CPUs of some claims, whatever the rules and the annotations say.
// The claims have paid for them. Where they differ on memory, the one that demands the most counts.
func (d *Draft) resolveOnClaims(claims []*workload.PreparedClaim) error {
	r := &d.Request
	var names []string
	cpus := 0
	for i, claim := range claims {
		p := placementOf(d.Config, claim.Pool, &claim.Claim)
		if i == 0 || memoryDemand(p.Memory) > memoryDemand(r.Memory) {
			r.Placement = p
		}
		r.Claims = append(r.Claims, claim.UID)
		names = append(names, claim.Name)
		cpus += claim.CPUs.Len()
	}
	r.CPUs = cpus
	d.Origin = Origin{Kind: ByClaim, Text: "claim " + strings.Join(names, " and claim ")}
	if err := d.checkSandbox(); err != nil {
		return err
	}
	d.boundByPod()
	return d.addDevices()
}

func memoryDemand(m config.Memory) int {
	return slices.Index([]config.Memory{config.MemoryAny, config.MemoryAuto, config.MemoryLocal, config.MemoryStrict}, m)
}
