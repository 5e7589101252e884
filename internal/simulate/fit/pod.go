package fit

import (
	"fmt"
	"slices"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// mostSettings bounds what a long-lived pod remembers of pool files that have since changed.
const mostSettings = 32

// Pod is a pod, and how far it has got. It is not safe for concurrent use.
type Pod struct {
	workload.Pod
	// Done has the containers that will not run again, and Started when the running ones did.
	Done    map[string]bool
	Started map[string]time.Time
	Batch   Batch
	// Claims are those for CPUs. They count only on a node that has a pool for them.
	Claims []request.Claimed

	resolver request.Resolver
	demands  map[settings]*demand
}

// settings is all that a demand depends on. The machine bears only on requests for devices, which it leaves out.
type settings struct {
	file  *config.Config
	hints workload.NodeHints
}

// A demand is what a pod asks of the allocator.
type demand struct {
	requests  []allocator.Request // one a container
	merged    []allocator.Request // fewer, to the same effect on a trial
	claiming  []allocator.Request // of the containers that run on claims, which are in neither list
	claimed   int64               // the thousandths of a CPU that the claims take
	aligned   bool                // some container needs CPUs or NUMA nodes that a node may lack
	reclaimed bool                // some container goes in a reclaimed pool
	err       error               // of the first container that any node with these settings would refuse
}

// NewPod returns a pod of which no container has started. It needs a UID.
func NewPod(resolver request.Resolver, pod workload.Pod) *Pod {
	return &Pod{Pod: pod, resolver: resolver, demands: map[settings]*demand{}}
}

// WithClaims returns a copy that has other claims. It reads nothing that a trial writes.
func (p *Pod) WithClaims(claims []request.Claimed) *Pod {
	copied := *p
	copied.Claims = claims
	copied.demands = map[settings]*demand{}
	return &copied
}

// Requests returns what each container asks of a node.
func (p *Pod) Requests(layout *allocator.Layout, hints workload.NodeHints) []request.Result {
	results := p.resolver.ResolvePod(layout.Config(), &p.Pod, request.NodeFacts{Layout: layout, Hints: hints})
	request.LeaveToClaims(results, p.claimsUnder(layout.Config()))
	return results
}

// claimsUnder returns none where the pool file serves no claims, since another driver does there.
func (p *Pod) claimsUnder(file *config.Config) []request.Claimed {
	if p.Claims == nil || file.ClaimPool() == nil {
		return nil
	}
	return p.Claims
}

// NeedsCorral reports whether a pod asks for more than a node without corral gives it.
func (p *Pod) NeedsCorral() bool {
	results := p.resolver.ResolvePod(config.Default(), &p.Pod, request.NodeFacts{})
	return slices.ContainsFunc(results, func(r request.Result) bool {
		return r.Err != nil || r.Request.Pool != config.SharedPool || r.Aligned()
	})
}

// demandOn remembers its answers, since most nodes have the same settings.
func (p *Pod) demandOn(layout *allocator.Layout, hints workload.NodeHints) *demand {
	key := settings{file: layout.Config(), hints: hints}
	if d := p.demands[key]; d != nil {
		return d
	}
	if len(p.demands) >= mostSettings {
		clear(p.demands)
	}
	p.demands[key] = demandOf(layout.Config(), p.Requests(layout, hints), p.claimsUnder(layout.Config()))
	return p.demands[key]
}

func demandOf(file *config.Config, results []request.Result, claims []request.Claimed) *demand {
	d := &demand{requests: make([]allocator.Request, 0, len(results)), claimed: request.ClaimedMilliCPU(claims)}
	for i := range results {
		result := &results[i]
		if result.Err != nil && d.err == nil {
			d.err = fmt.Errorf("container %s: %w", result.Request.Container, result.Err)
		}
		if result.Origin.Kind == request.ByClaim {
			d.claiming = append(d.claiming, result.Request)
			continue
		}
		// The stock scheduler counts devices exactly.
		if result.Err != nil || result.Origin.Kind == request.ByDevices {
			continue
		}
		r := result.Request
		r.Detail = allocator.CauseOnly
		d.requests = append(d.requests, r)
		d.aligned = d.aligned || result.Aligned()
		d.reclaimed = d.reclaimed || file.IsReclaimed(r.Pool)
	}
	d.merged = mergeShared(d.requests)
	return d
}
