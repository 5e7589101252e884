// Package volcano translates Volcano's topology policy.
package volcano

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// PolicyKey is the pod's annotation.
const PolicyKey = "volcano.sh/numa-topology-policy"

const maxPolicyBytes = 1 << 10

// The policies.
const (
	None       = "none"
	BestEffort = "best-effort"
	Restricted = "restricted"
	SingleNode = "single-numa-node"
)

// Policies lists them.
var Policies = []string{None, BestEffort, Restricted, SingleNode}

// Source aligns the containers of a Guaranteed pod to NUMA nodes.
var Source = request.Source{Dialect: config.Volcano, Sign: sign, Read: read}

func sign(_ *config.Config, pod *workload.Pod) string {
	if policy := pod.Annotations[PolicyKey]; policy == "" || policy == None {
		return ""
	}
	return PolicyKey
}

type reading struct {
	policy string
	origin request.Origin
	err    error
}

func read(_ *config.Config, pod *workload.Pod) (request.Reading, error) {
	if pod.QoS != config.Guaranteed {
		return nil, nil
	}
	policy, err := request.Annotation(pod, PolicyKey, maxPolicyBytes)
	if err != nil || policy == "" || policy == None {
		return nil, err
	}
	at := slices.Index(Policies, policy)
	if at < 0 {
		fix := suggest.Fix(policy, Policies)
		return &reading{err: fmt.Errorf("annotation %s: unknown policy %s; %s", PolicyKey, suggest.Quote(policy), fix)}, nil
	}
	origin := request.Origin{Kind: request.ByPod, Text: "annotation " + PolicyKey + ": " + policy}
	return &reading{policy: Policies[at], origin: origin}, nil
}

func (r *reading) Apply(d *request.Draft) error {
	if d.Final {
		return nil
	}
	if r.err != nil {
		d.Origin = request.Origin{Kind: request.ByPod, Text: "annotation " + PolicyKey}
		return r.err
	}
	// Volcano's nodes pin every container of whole CPUs, so one that asks for nothing else is exclusive.
	if !d.Origin.Asked() && !d.Exclusive() && d.WholeCPUs() {
		d.Origin = r.origin
		pool, err := request.PoolFor(d.Config, config.Exclusive, "")
		if err != nil {
			return fmt.Errorf("%s: %w", r.origin.Text, err)
		}
		d.Request.Placement = config.Placement{Pool: pool, CPUs: int(d.MilliCPU / 1000)}
	}
	if !d.Exclusive() || r.policy == BestEffort {
		return nil
	}
	narrowest := config.Placement{NUMA: config.NUMASingle}
	d.Forbid(r.origin, d.Config.Pool(d.Request.Pool).CheckAllows(narrowest))
	return r.align(d)
}

func (r *reading) align(d *request.Draft) error {
	switch {
	case d.Request.NUMA == config.NUMASpread:
		return request.Conflict(d.Origin, r.origin)
	case r.policy == Restricted:
		d.Request.MostNodes = allocator.FewestPossible
	default:
		d.Request.MostNodes = allocator.OneOnly
		if d.Request.NUMA == config.NUMAPrefer {
			d.Request.NUMA = config.NUMASingle
		}
	}
	return nil
}
