package koordinator

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// The policies of NUMA alignment that limit a pod. Every grant meets BestEffort.
const (
	restricted = "Restricted"
	singleNode = "SingleNUMANode"
)

var numaPolicies = []string{"BestEffort", restricted, singleNode}

// topologySpec is how a pod of the class LSE, LSR or LS wants to lie on NUMA nodes.
type topologySpec struct {
	policy string
	err    error
}

func (r *reading) readTopology(pod *workload.Pod) error {
	if _, set := pod.Annotations[topologyKey]; !set {
		return nil
	}
	if r.class != config.Critical && r.class != config.Service {
		r.ignore(topologyKey, errors.New("it needs the label "+ClassLabel+": LSE, LSR or LS"))
		return nil
	}
	text, err := request.Annotation(pod, topologyKey, maxSettingsBytes)
	if err != nil {
		return err
	}
	var spec struct{ NUMATopologyPolicy, SingleNUMANodeExclusive string }
	if err := unmarshal([]byte(text), &spec); err != nil {
		r.topology.err = fmt.Errorf(`annotation %s: %w; write {"numaTopologyPolicy": %q}`, topologyKey, err, singleNode)
		return nil
	}
	err = errors.Join(
		oneOf("numaTopologyPolicy", spec.NUMATopologyPolicy, numaPolicies...),
		oneOf("singleNUMANodeExclusive", spec.SingleNUMANodeExclusive, "Preferred", "Required"),
	)
	if err != nil {
		r.topology.err = fmt.Errorf("annotation %s: %w", topologyKey, err)
		return nil
	}
	r.topology.policy = spec.NUMATopologyPolicy
	r.addOtherFields(topologyKey, text, "numaTopologyPolicy")
	if r.class == config.Service && r.topology.policy != "" && r.topology.policy != singleNode {
		r.add("annotation " + topologyKey + ": only " + singleNode + " narrows the CPUs of an LS pod")
	}
	return nil
}

// align holds a wish to the pod's policy, or else to its node's.
func (s *topologySpec) align(node workload.NodeHints, wish *request.Wish) error {
	if s.err != nil {
		return s.err
	}
	if s.policy != "" && node.NUMAPolicy != "" && s.policy != node.NUMAPolicy {
		return fmt.Errorf("annotation %s: it requires %s, and this node %s; use another node",
			topologyKey, s.policy, node.NUMAPolicy)
	}
	switch policy := cmp.Or(s.policy, node.NUMAPolicy); {
	case wish.Type != config.Exclusive:
		// A pod that Koordinator's scheduler has bound to one NUMA node stays on that.
		wish.Traits.OneNode = policy == singleNode && wish.Traits.Nodes.Len() != 1
	case policy == restricted:
		wish.Traits.MostNodes = allocator.FewestPossible
	case policy == singleNode:
		wish.Traits.MostNodes = allocator.OneOnly
		// A pool's allow limits what a pod chooses, and not what its node does.
		if s.policy != "" {
			wish.Placement.NUMA = config.NUMASingle
		}
	}
	return nil
}
