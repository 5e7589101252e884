package kubectl

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/cpuclaim"
	"github.com/corral-nri/corral/internal/kube/extender"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request/all"
)

// A trial is the answer that some nodes would give a pod. It ignores all that the stock scheduler checks.
type trial struct {
	Nodes   []string `json:"nodes"`
	Refusal string   `json:"refusal,omitempty"` // empty if they would take it
}

// A survey is what an operator can read of the whole cluster.
type survey struct {
	cluster  *extender.Cluster
	names    []string // of all nodes
	ceilings ceilings
	rejected []*node // those that have rejected their pool file
	// claims has those of every driver. It is nil if no node serves claims.
	claims map[cpuclaim.Object]bool
}

// tryEverywhere asks the extender's own code, so it gives the extender's answers. The commonest comes first.
func (s *survey) tryEverywhere(pod *corev1.Pod) []trial {
	_, refusals := s.cluster.Filter(pod, s.names)
	byRefusal := map[string][]string{}
	for _, name := range s.names {
		refusal := strings.TrimPrefix(refusals[name], "corral: ")
		byRefusal[refusal] = append(byRefusal[refusal], name)
	}
	var trials []trial
	for _, refusal := range slices.Sorted(maps.Keys(byRefusal)) {
		trials = append(trials, trial{Nodes: byRefusal[refusal], Refusal: refusal})
	}
	slices.SortStableFunc(trials, func(a, b trial) int { return cmp.Compare(len(b.Nodes), len(a.Nodes)) })
	return trials
}

func readCluster(ctx context.Context, api *client.Client) (*survey, error) {
	handlers := map[string]string{}
	cluster := extender.NewCluster(all.Sources, func(pod *corev1.Pod) string {
		return handlers[ptr.Deref(pod.Spec.RuntimeClassName, "")]
	})
	s := &survey{cluster: cluster, ceilings: ceilings{}}
	err := api.NodeStates().Each(ctx, client.Selector{}, func(object *client.NodeState) {
		state, err := object.State()
		if err != nil {
			state = nil // as the extender takes it
		}
		cluster.SetState(object.Name, state)
		if n := nodeOf(object); n.PoolError != "" {
			s.rejected = append(s.rejected, n)
		}
	})
	if err != nil {
		return nil, err
	}
	err = api.Nodes().Each(ctx, client.Selector{}, func(object *corev1.Node) {
		cluster.SetKubelet(object.Name, extender.KubeletOf(object))
		s.names = append(s.names, object.Name)
		s.ceilings.raiseTo(object.Status.Allocatable)
	})
	if err != nil {
		return nil, err
	}
	err = api.RuntimeClasses().Each(ctx, client.Selector{}, func(class *nodev1.RuntimeClass) {
		handlers[class.Name] = class.Handler
	})
	if err != nil {
		return nil, err
	}
	if err := s.readClaims(ctx, api); err != nil {
		return nil, err
	}
	err = api.Pods("").Each(ctx, client.Selector{Fields: client.NotEnded}, func(pod *corev1.Pod) {
		pod.ManagedFields = nil
		podspec.Trim(pod)
		cluster.SetPod(pod)
	})
	return s, err
}

// readClaims reads nothing unless some node serves claims, as the extender does.
func (s *survey) readClaims(ctx context.Context, api *client.Client) error {
	if !slices.ContainsFunc(s.names, s.cluster.ServesClaims) {
		return nil
	}
	s.claims = map[cpuclaim.Object]bool{}
	return api.ResourceClaims("").Each(ctx, client.Selector{}, func(claim *resourcev1.ResourceClaim) {
		s.claims[cpuclaim.Object{Namespace: claim.Namespace, Name: claim.Name}] = true
		s.cluster.SetClaim(claim)
	})
}

// lacksClaimOf reports whether a claim that may be for CPUs does not exist, so that a trial would mislead.
func (s *survey) lacksClaimOf(pod *corev1.Pod) bool {
	missing := func(use cpuclaim.Use) bool { return !s.claims[use.Object] }
	return s.claims != nil && slices.ContainsFunc(cpuclaim.Uses(pod), missing)
}
