package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

const (
	// ClaimDriver names the driver that serves claims for CPUs, and its DeviceClass.
	ClaimDriver = "dra.cpu"
	// ClaimCapacity is the capacity by which a claim asks for CPUs.
	ClaimCapacity = ClaimDriver + "/cpu"
	// ClaimVariablePrefix and a claim's UID make the variable by which a container shows that it uses the claim.
	ClaimVariablePrefix = "DRA_CPUSET_"
)

// Kubernetes' limits on a claim, and corral's on a container.
const (
	MaxClaimResults    = 32
	MaxClaimPods       = 256
	MaxContainerClaims = 32
	maxUIDLength       = 64
)

// Claim is a ResourceClaim as the scheduler has allocated it. It crosses the status socket as JSON.
type Claim struct {
	UID       string        `json:"uid"`
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	PodUIDs   []string      `json:"podUIDs"` // of the pods that it is reserved for
	Results   []ClaimResult `json:"results"`
	// Options come from its opaque config. They name no pool and no count.
	Options config.Placement `json:"options"`
	// Shortfalls say, by a pod's UID, how its CPU request fails to cover its claims. Only the agent sees a pod's spec.
	Shortfalls map[string]string `json:"shortfalls,omitempty"`
}

// ClaimResult is a count of CPUs in one group of the pool.
type ClaimResult struct {
	Device string `json:"device"`
	CPUs   int    `json:"cpus"`
}

// PreparedClaim is a claim with its CPUs. It is all that a restarted daemon needs to know of it.
type PreparedClaim struct {
	Claim
	Pool         string     `json:"pool"`
	CPUs         bitset.Set `json:"cpus"`
	IdleSiblings bitset.Set `json:"idleSiblings,omitzero"`
}

// FullName returns the claim's name with its namespace.
func (c *Claim) FullName() string { return c.Namespace + "/" + c.Name }

// Variable returns the claim's entry in its containers' environment.
func (p *PreparedClaim) Variable() string { return ClaimVariablePrefix + p.UID + "=" + p.CPUs.String() }

// Check refuses a claim that no API server would have. The UID of one that passes is safe in a file's name.
func (c *Claim) Check() error {
	switch {
	case !IsUID(c.UID):
		return fmt.Errorf("the claim's UID %.64q must be 1 to %d letters, digits and dashes", c.UID, maxUIDLength)
	case len(c.PodUIDs) == 0 || len(c.PodUIDs) > MaxClaimPods:
		return fmt.Errorf("it is reserved for %d pods, and must be for 1 to %d", len(c.PodUIDs), MaxClaimPods)
	case len(c.Results) == 0 || len(c.Results) > MaxClaimResults:
		return fmt.Errorf("it has %d devices of %s, and must have 1 to %d", len(c.Results), ClaimDriver, MaxClaimResults)
	}
	for _, result := range c.Results {
		if result.CPUs < 1 || result.CPUs > bitset.Limit {
			return fmt.Errorf("it asks for %d CPUs of the device %.64q; set %s to a whole number from 1 to %d",
				result.CPUs, result.Device, ClaimCapacity, bitset.Limit)
		}
	}
	return nil
}

// IsUID reports whether text could be the UID of a claim.
func IsUID(text string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
	return text != "" && len(text) <= maxUIDLength && strings.Trim(text, allowed) == ""
}

// ClaimUIDs returns, in order, the claims that a container's variables name. It stops at one more than
// MaxContainerClaims. The values are not read: a claim's CPUs are those that it was given.
func (c *Container) ClaimUIDs() []string {
	var uids []string
	for _, variable := range c.Env {
		rest, named := strings.CutPrefix(variable, ClaimVariablePrefix)
		if !named {
			continue
		}
		uid, _, _ := strings.Cut(rest[:min(len(rest), maxUIDLength+1)], "=")
		if IsUID(uid) && !slices.Contains(uids, uid) {
			uids = append(uids, uid)
		}
		if len(uids) > MaxContainerClaims {
			break
		}
	}
	slices.Sort(uids)
	return uids
}
