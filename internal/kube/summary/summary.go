// Package summary is the status of a NodeState: what kubectl shows of a node. It leaves out what changes
// with time or with each ordinary pod, so that those cause no write.
package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/status"
)

// These keep the object small, whatever its node's pods are like.
const (
	mostContainers = 200 // beside the first of each grant
	mostUsers      = 10  // of one claim
	mostWarnings   = 10
	longestText    = 1000
)

// State is one word for what corral does on a node. Beside these, it can be any status.Mode but Active.
type State string

// The states that are no modes.
const (
	Placing      State = "placing"
	Disconnected State = "disconnected" // from the runtime
	Down         State = "down"         // the daemon does not answer its agent
)

// Node is a summary. Its first fields are the columns of `kubectl get nodestates`.
type Node struct {
	State  State  `json:"state"`
	Pinned int    `json:"pinned"` // containers
	Free   string `json:"free"`   // such as "exclusive=12,rt=4"

	StandingBack string         `json:"standingBack,omitempty"`
	Runtime      status.Runtime `json:"runtime,omitzero"`
	PoolFile     string         `json:"poolFile,omitempty"`
	PoolError    string         `json:"poolError,omitempty"` // why a newer pool file is not in force
	Reserved     bitset.Set     `json:"reserved,omitzero"`
	Pools        []Pool         `json:"pools,omitempty"`
	Containers   []Container    `json:"containers,omitempty"`
	Claims       []status.Claim `json:"claims,omitempty"`
	Warnings     []string       `json:"warnings,omitempty"`
	Findings     []Finding      `json:"findings,omitempty"`
}

// Pool is a shared or an exclusive pool. Its fields mean what those of status.Pool do.
type Pool struct {
	Name           string          `json:"name"`
	Type           config.PoolType `json:"type"`
	Borrows        bool            `json:"borrows,omitempty"`
	Disabled       bool            `json:"disabled,omitempty"`
	Locality       string          `json:"locality,omitempty"`
	CPUs           bitset.Set      `json:"cpus,omitzero"`
	ExcessMilliCPU int64           `json:"excessMilliCPU,omitempty"`
	Held           int             `json:"held,omitempty"` // CPUs, with their idle siblings
	Free           bitset.Set      `json:"free,omitzero"`
	Largest        int             `json:"largest"`
	LargestOneNode int             `json:"largestOneNode"`
}

// Finding is a result of `corral doctor` on the node.
type Finding struct {
	Check   string `json:"check"`
	Level   string `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Of sums up a daemon's last report. heard is whether that daemon still answers.
func Of(report *status.Report, heard bool) Node {
	n := Node{
		State:        stateOf(report, heard),
		StandingBack: report.StandingBack,
		Runtime:      report.Runtime,
		PoolFile:     report.Config.Path,
		PoolError:    clip(report.Config.Error),
		Reserved:     report.Reserved,
		Warnings:     clipAll(slices.Concat(report.Config.Warnings, report.Warnings)),
	}
	if n.State != Placing {
		return n // its CPUs would look free, though nobody can have them
	}
	n.Pools = poolsOf(report)
	n.Free = describeFree(n.Pools)
	n.Containers = containersOf(report)
	n.Claims = claimsOf(report)
	for i := range report.Containers {
		if report.Containers[i].Exclusive {
			n.Pinned++
		}
	}
	return n
}

func stateOf(report *status.Report, heard bool) State {
	switch {
	case !heard:
		return Down
	case report.Mode != status.Active:
		return State(report.Mode)
	case !report.Connected:
		return Disconnected
	default:
		return Placing
	}
}

func poolsOf(report *status.Report) []Pool {
	held := map[string]bitset.Set{}
	for i := range report.Containers {
		c := &report.Containers[i]
		held[c.Pool] = held[c.Pool].Or(c.ExclusiveCPUs).Or(c.PodCPUs).Or(c.Idle)
	}
	for _, c := range report.Claims {
		held[c.Pool] = held[c.Pool].Or(c.CPUs).Or(c.Idle)
	}
	var pools []Pool
	for _, p := range report.Pools {
		if p.Type == config.Reclaimed {
			continue // its CPUs follow the node's load
		}
		pools = append(pools, Pool{
			Name:           p.Name,
			Type:           p.Type,
			Borrows:        p.Borrows,
			Disabled:       p.Disabled,
			Locality:       p.Locality,
			ExcessMilliCPU: p.ExcessMilliCPU,
			CPUs:           p.CPUs,
			Held:           held[p.Name].Len(),
			Free:           p.Free,
			Largest:        p.Largest,
			LargestOneNode: p.LargestOneNode,
		})
	}
	return pools
}

func claimsOf(report *status.Report) []status.Claim {
	claims := slices.Clone(report.Claims)
	for i := range claims {
		users := claims[i].Containers
		claims[i].Containers = users[:min(len(users), mostUsers)]
	}
	return claims
}

func describeFree(pools []Pool) string {
	var parts []string
	for _, p := range pools {
		if p.Type == config.Exclusive {
			parts = append(parts, fmt.Sprintf("%s=%d", p.Name, p.Largest))
		}
	}
	return strings.Join(parts, ",")
}

func clip(text string) string { return fmt.Sprintf("%.*s", longestText, text) }

func clipAll(warnings []string) []string {
	var clipped []string
	for _, warning := range warnings[:min(len(warnings), mostWarnings)] {
		clipped = append(clipped, clip(warning))
	}
	if more := len(warnings) - mostWarnings; more > 0 {
		clipped = append(clipped, fmt.Sprintf("and %d more, which `corral status -o json` on the node lists", more))
	}
	return clipped
}

// Status returns the pool as a report has it, but for its containers and their requests.
func (p Pool) Status() status.Pool {
	return status.Pool{
		Name:           p.Name,
		Type:           p.Type,
		Borrows:        p.Borrows,
		Disabled:       p.Disabled,
		Locality:       p.Locality,
		ExcessMilliCPU: p.ExcessMilliCPU,
		CPUs:           p.CPUs,
		Free:           p.Free,
		Largest:        p.Largest,
		LargestOneNode: p.LargestOneNode,
	}
}
