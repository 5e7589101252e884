package uninstall

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/agent/publish"
	"github.com/corral-nri/corral/internal/kube/capacity"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/pinning"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/kube/units"
)

func hasHadCorral(node *corev1.Node) bool { return node.Annotations[units.ThreadsAnnotation] != "" }

// withdraw does what a released daemon's agent does too, but that one may be down, or be deleted first.
// On a node without an agent, what bears another project's name may be that project's.
func (u *uninstaller) withdraw(ctx context.Context, name string, hasAgent bool) error {
	node, err := u.api.Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	changes := capacity.Changes{}
	changes.Remove(node, func(resource corev1.ResourceName) bool {
		if units.IsResource(string(resource)) {
			return true
		}
		return hasAgent && u.advertisesForOthers(resource)
	})
	failures := []error{
		changes.Apply(ctx, u.api, name),
		client.Annotate(ctx, u.api.Nodes(), node, units.ThreadsAnnotation, ""),
		client.Label(ctx, u.api.Nodes(), node, mark.ReadyLabel, ""),
		u.dropConditions(ctx, name),
	}
	if hasAgent {
		// The NodeStates go with their CRD.
		publisher := publish.Publisher{Client: u.api, Volcano: u.Volcano, ResourceTopology: u.ResourceTopology}
		failures = append(failures, publisher.Withdraw(ctx, name))
	}
	return errors.Join(failures...)
}

// dropConditions takes from a node's pods the condition that nobody will keep current.
func (u *uninstaller) dropConditions(ctx context.Context, node string) error {
	pods, err := u.api.Pods("").List(ctx, client.Selector{Fields: "spec.nodeName=" + node})
	failures := []error{err}
	for _, pod := range pods {
		failures = append(failures, pinning.Set(ctx, u.api, pod, nil))
	}
	return errors.Join(failures...)
}

func (o Options) advertisesForOthers(resource corev1.ResourceName) bool {
	for _, names := range podspec.BatchNames {
		if slices.Contains(names[:], resource) {
			return o.Colocation
		}
	}
	return o.Pooler && strings.HasPrefix(string(resource), config.PoolerDomain)
}
