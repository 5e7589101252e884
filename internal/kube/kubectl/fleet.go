package kubectl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/summary"
)

// The states that no agent publishes.
const (
	absent     summary.State = "absent"     // the node has no NodeState
	stale      summary.State = "stale"      // it says "placing", but the node has lost corral's label
	notReady   summary.State = "not-ready"  // it says "placing", but Kubernetes has lost the node
	unreadable summary.State = "unreadable" // as from an agent of another release
)

var errNotInstalled = errors.New("this cluster has no NodeStates; install corral's chart, or upgrade it")

// A node is what the API server knows of corral on one.
type node struct {
	Name string `json:"name"`
	summary.Node
	object *client.NodeState // nil unless it alone was asked for
}

// readNodes returns the nodes by name. If only is not empty, it names the one that is wanted.
func readNodes(ctx context.Context, api *client.Client, only string) ([]*node, error) {
	var selector client.Selector
	if only != "" {
		selector.Fields = client.Named(only)
	}
	nodes := map[string]*node{}
	err := api.NodeStates().Each(ctx, selector, func(object *client.NodeState) {
		n := nodeOf(object)
		if only != "" {
			n.object = object
		}
		nodes[n.Name] = n
	})
	if err != nil {
		return nil, withAdvice(err)
	}
	// An agent that has gone cannot correct its NodeState, so the Node overrules it.
	err = api.Nodes().Each(ctx, selector, func(object *corev1.Node) {
		n := nodes[object.Name]
		switch {
		case n == nil:
			nodes[object.Name] = &node{Name: object.Name, Node: summary.Node{State: absent}}
		case n.State == summary.Placing && slices.ContainsFunc(object.Status.Conditions, saysNotReady):
			n.Node = summary.Node{State: notReady}
		case n.State == summary.Placing && !mark.HasReadyLabel(object):
			n.Node = summary.Node{State: stale}
		}
	})
	if err != nil {
		return nil, withAdvice(err)
	}
	return slices.SortedFunc(maps.Values(nodes), func(a, b *node) int { return cmp.Compare(a.Name, b.Name) }), nil
}

func saysNotReady(c corev1.NodeCondition) bool {
	return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
}

func nodeOf(object *client.NodeState) *node {
	published, err := object.Summary()
	if err != nil {
		published = summary.Node{State: unreadable, Warnings: []string{"cannot read its NodeState: " + err.Error()}}
	}
	return &node{Name: object.Name, Node: published}
}

// withAdvice takes the error of a cluster-wide listing.
func withAdvice(err error) error {
	switch {
	case apierrors.IsNotFound(err):
		return errNotInstalled
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; this needs the ClusterRole corral-reader, "+
			"but `kubectl corral explain POD` works without it", err)
	default:
		return err
	}
}

// someOf names the first few of some nodes.
func someOf(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
