// Package webhook is the admission webhook. It checks a pod's annotations while its
// author can still be told, and adds what the scheduler and the runtime need.
package webhook

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/cpuclaim"
	"github.com/corral-nri/corral/internal/request"
)

// Policy is all that the webhook's decisions depend on.
type Policy struct {
	Resolver request.Resolver
	// Files are the pool files that a node may have. Without any, the webhook decides nothing.
	Files []*config.Config
	// Threads returns the most threads a core has, on the nodes that offer a resource.
	Threads func(resource string) int
	Handler func(*corev1.Pod) string // of its runtime class
	// Quotas returns the pools' resources that a namespace has a ResourceQuota on.
	Quotas func(namespace string) []string
	// QuotaMissesBatch reports whether MissesBatch holds for some ResourceQuota of a namespace.
	QuotaMissesBatch func(namespace string) bool
	// Node returns a node, or nil if there is none of that name.
	Node func(name string) *corev1.Node
	// Claim reads a claim or a template, and returns nil for one that is not for CPUs.
	Claim    func(cpuclaim.Object) (*cpuclaim.Claim, error)
	Steering Steering
	Pooler   Pooler
	// Colocation is whether the agents advertise batch resources. Without that, no pod is converted.
	Colocation bool
	// DryRun changes no pod, and turns each denial into a warning.
	DryRun bool
}

// Candidates adds to a ConfigMap's files the defaults, if some node can end up with those.
func Candidates(files []*config.Config) []*config.Config {
	if other, err := config.Select(files, map[string]string{"": ""}); err == nil && !slices.Contains(files, other) {
		return append(files, other)
	}
	return files
}

// speaks reports whether a dialect is on for some node.
func (p *Policy) speaks(dialect config.Dialect) bool {
	return slices.ContainsFunc(p.Files, func(file *config.Config) bool { return file.Speaks(dialect) })
}

// anyPool reports whether the pool of that name matches in some file. It is nil in a file that lacks it.
func (p *Policy) anyPool(name string, match func(*config.Pool) bool) bool {
	return slices.ContainsFunc(p.Files, func(file *config.Config) bool { return match(file.Pool(name)) })
}

// avoids reports whether a pod's nodeSelector keeps it off all the nodes that have a pool file.
func avoids(pod *corev1.Pod, file *config.Config) bool {
	if file.MatchAnyLabel {
		return false
	}
	for key, value := range file.NodeSelector {
		if wanted, selects := pod.Spec.NodeSelector[key]; selects && wanted != value {
			return true
		}
	}
	return false
}
