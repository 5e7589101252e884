package uninstall

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/agent/dra"
	"github.com/corral-nri/corral/internal/kube/agent/publish"
	"github.com/corral-nri/corral/internal/kube/capacity"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/pinning"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/kube/units"
)

// withdraw does what a released daemon's agent does too, but that one may be down, or be deleted first.
// On a node without an agent, what bears another project's name may be that project's.
func (u *uninstaller) withdraw(ctx context.Context, name string, hasAgent bool) error {
	node, err := u.api.Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	changes := capacity.Offer{}.Changes(node)
	changes.Remove(node, func(resource corev1.ResourceName) bool {
		if units.IsResource(string(resource)) || config.IsBatchResource(string(resource)) {
			return true
		}
		return hasAgent && u.advertisesForOthers(resource)
	})
	failures := []error{
		changes.Apply(ctx, u.api, name),
		client.Annotate(ctx, u.api.Nodes(), node, capacity.OfferAnnotation, ""),
		dra.Withdraw(ctx, u.api, name),
	}
	pods, err := u.api.Pods("").List(ctx, client.Selector{Fields: client.OnNode(name)})
	if err != nil {
		failures = append(failures, err)
	} else {
		failures = append(failures, u.unlabel(ctx, node, pods), u.dropConditions(ctx, pods))
	}
	if hasAgent {
		// The NodeStates go with their CRD.
		publisher := publish.Publisher{Client: u.api, Volcano: u.Volcano, ResourceTopology: u.ResourceTopology}
		failures = append(failures, publisher.Withdraw(ctx, name))
	}
	return errors.Join(failures...)
}

// unlabel takes corral's label and annotation from a node, unless one of its pods needs the label.
// The annotation then stays too, so that the janitor of a later install knows the label as an agent's.
func (u *uninstaller) unlabel(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) error {
	if node.Labels[mark.ReadyLabel] != "" && slices.ContainsFunc(pods, mark.KeepsReadyLabel) {
		logrus.WithField("node", node.Name).Infof(
			"the label %[2]s stays, since a kubelet that restarts without it fails the pods that require it; "+
				"once they have ended, run: kubectl label node %[1]s %[2]s- && kubectl annotate node %[1]s %[3]s-",
			node.Name, mark.ReadyLabel, units.ThreadsAnnotation)
		return nil
	}
	return errors.Join(
		client.Annotate(ctx, u.api.Nodes(), node, units.ThreadsAnnotation, ""),
		client.Label(ctx, u.api.Nodes(), node, mark.ReadyLabel, ""),
	)
}

// dropConditions takes from a node's pods the condition that nobody will keep current.
func (u *uninstaller) dropConditions(ctx context.Context, pods []*corev1.Pod) error {
	var failures []error
	for _, pod := range pods {
		failures = append(failures, pinning.Set(ctx, u.api, pod, nil))
	}
	return errors.Join(failures...)
}

func (o Options) advertisesForOthers(resource corev1.ResourceName) bool {
	if podspec.IsBatchResource(resource) {
		return o.Colocation
	}
	return o.Pooler && strings.HasPrefix(string(resource), config.PoolerDomain)
}
