// Package uninstall undoes what corral has done to a cluster, before the chart is removed.
package uninstall

import (
	"context"
	"errors"
	"fmt"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/podspec"
)

const nodesAtOnce = 100

// Options are the flags of `corral-kube release`.
type Options struct {
	Namespace string
	Selector  string // of the daemon's pods
	Webhooks  string // the name of the mutating webhook configuration

	// What the agents advertise and publish, besides the units of corral's pools.
	Pooler, Colocation, Volcano, ResourceTopology bool
}

type uninstaller struct {
	Options
	api *client.Client
}

// Run releases every node that it can. Its error names each that it has missed.
func Run(ctx context.Context, api *client.Client, options Options) error {
	u := &uninstaller{Options: options, api: api}
	// From here on, a pod that got units or a mark would never start.
	err := api.MutatingWebhooks().Delete(ctx, u.Webhooks, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	nodes, err := api.Nodes().List(ctx, client.Selector{})
	if err != nil {
		return err
	}
	daemons, err := api.Pods(u.Namespace).List(ctx, client.Selector{Labels: u.Selector})
	if err != nil {
		return err
	}
	daemonOf := newestByNode(daemons)

	var working errgroup.Group
	working.SetLimit(nodesAtOnce)
	failures := make([]error, len(nodes))
	for i, node := range nodes {
		working.Go(func() error {
			if err := u.leave(ctx, node, daemonOf[node.Name]); err != nil {
				failures[i] = fmt.Errorf("node %s: %w", node.Name, err)
				u.record(ctx, node, err)
			}
			return nil
		})
	}
	_ = working.Wait() // it would keep only the first failure

	if _, err := u.unmark(ctx, ""); err != nil {
		failures = append(failures, fmt.Errorf("the pods that have no node yet: %w", err))
	}
	if err := errors.Join(failures...); err != nil {
		const advice = "mend them and try again, or uninstall with --no-hooks"
		return fmt.Errorf("all is released but for these; %s:\n%w", advice, err)
	}
	return nil
}

// newestByNode prefers a pod that runs, since a node has two in an upgrade.
func newestByNode(daemons []*corev1.Pod) map[string]*corev1.Pod {
	runs := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
	better := func(pod, other *corev1.Pod) bool {
		if runs(pod) != runs(other) {
			return runs(pod)
		}
		return other.CreationTimestamp.Before(&pod.CreationTimestamp)
	}
	byNode := map[string]*corev1.Pod{}
	for _, pod := range daemons {
		other := byNode[pod.Spec.NodeName]
		if other == nil || better(pod, other) {
			byNode[pod.Spec.NodeName] = pod
		}
	}
	return byNode
}

// leave does all that can be done for one node. daemon is nil where corral has no pod.
func (u *uninstaller) leave(ctx context.Context, node *corev1.Node, daemon *corev1.Pod) error {
	marked, unmarkErr := u.unmark(ctx, node.Name)
	var releaseErr error
	switch {
	case daemon == nil && mark.HasHadAgent(node):
		// Another corral, or another manager, may have the node by now.
		u.record(ctx, node, errors.New("corral once ran here, but has no pod here now"))
	case daemon == nil:
	case !client.IsReady(node):
		releaseErr = errors.New("it is not ready")
	case daemon.Status.Phase != corev1.PodRunning:
		releaseErr = fmt.Errorf("corral's pod %s is %s", daemon.Name, daemon.Status.Phase)
	default:
		releaseErr = u.release(ctx, daemon, marked)
	}
	withdrawErr := u.withdraw(ctx, node.Name, daemon != nil)
	return errors.Join(unmarkErr, releaseErr, withdrawErr)
}

// unmark lets a node's pods start without corral in their next sandbox, as after a reboot.
// It reports whether any may wait for corral in its present one.
func (u *uninstaller) unmark(ctx context.Context, node string) (marked bool, err error) {
	pods, err := u.api.Pods("").List(ctx, client.Selector{Fields: client.OnNode(node)})
	failures := []error{err}
	for _, pod := range pods {
		if !podspec.Ended(pod) && mark.MayWait(pod) {
			marked = true
			err := client.Annotate(ctx, u.api.Pods(pod.Namespace), pod, mark.Required, mark.WithoutCorral(pod))
			failures = append(failures, err)
		}
	}
	return marked, errors.Join(failures...)
}

// record leaves an event on a node that was missed, which outlasts this program's log.
func (u *uninstaller) record(ctx context.Context, node *corev1.Node, why error) {
	log := logrus.WithField("node", node.Name)
	log.WithError(why).Warn("not released")
	_, err := u.api.Events(metav1.NamespaceDefault).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "corral-release."},
		InvolvedObject: client.AboutNode(node),
		Type:           corev1.EventTypeWarning,
		Reason:         "NotReleased",
		Message:        fmt.Sprintf("Containers here may stay pinned until they restart: %.900s", why),
		Source:         corev1.EventSource{Component: "corral"},
		Count:          1,
		FirstTimestamp: metav1.Now(),
		LastTimestamp:  metav1.Now(),
	}, metav1.CreateOptions{})
	if err != nil {
		log.WithError(err).Warn("cannot record an event")
	}
}
