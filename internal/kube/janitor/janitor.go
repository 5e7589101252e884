// Package janitor withdraws what an agent has advertised on a node, once that agent has gone and cannot do so itself.
package janitor

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/kube/capacity"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/kube/run"
	"github.com/corral-nri/corral/internal/kube/units"
)

// NodePods selects the pods of corral's DaemonSet.
const NodePods = "app.kubernetes.io/name=corral,app.kubernetes.io/component=node"

type janitor struct {
	api    *client.Client
	nodes  *client.Mirror[*corev1.Node]
	pods   *client.Mirror[*corev1.Pod]
	roll   roll
	offers unkeptOffers
}

// Run serves the cluster until ctx ends. Several may run at once, and an agent that lives undoes a mistake.
func Run(ctx context.Context, api *client.Client, namespace string) {
	j := &janitor{
		api:   api,
		nodes: api.Nodes().Mirror(ctx, client.Watch[*corev1.Node]{Trim: trimNode}),
		pods:  api.Pods(namespace).Mirror(ctx, client.Watch[*corev1.Pod]{Labels: NodePods, Trim: trimPod}),
	}
	var loops run.Group
	loops.Run(ctx, run.Loop{
		Name:      "clear the nodes that corral has gone from",
		Every:     5 * time.Second,
		Reconcile: j.reconcile,
	})
	loops.Run(ctx, run.Loop{
		Name:      "lower the offers that no agent keeps",
		Every:     5 * time.Second,
		Reconcile: j.lowerOffers,
	})
	loops.Wait()
}

func (j *janitor) reconcile(ctx context.Context) error {
	if !j.nodes.Synced() || !j.pods.Synced() {
		return nil
	}
	var failures []error
	for _, node := range j.roll.call(j.nodes.All(), j.pods.All(), time.Now()) {
		failures = append(failures, j.withdraw(ctx, node))
	}
	return errors.Join(failures...)
}

func (j *janitor) withdraw(ctx context.Context, node *corev1.Node) error {
	return client.Label(ctx, j.api.Nodes(), node, mark.ReadyLabel, "")
}

// A roll remembers since when each node has been without corral.
type roll struct {
	missedSince map[string]time.Time
}

// call returns the nodes that have been ready, but without their agent, for the whole grace.
func (r *roll) call(nodes []*corev1.Node, pods []*corev1.Pod, now time.Time) (abandoned []*corev1.Node) {
	attended := make(map[string]bool, len(pods))
	for _, pod := range pods {
		if isAlive(pod) {
			attended[pod.Spec.NodeName] = true
		}
	}
	missedSince := map[string]time.Time{}
	for _, node := range nodes {
		if attended[node.Name] || node.Labels[mark.ReadyLabel] == "" || !hasHadAgent(node) || !client.IsReady(node) {
			continue
		}
		since, missedBefore := r.missedSince[node.Name]
		if !missedBefore {
			since = now
		}
		missedSince[node.Name] = since
		if now.Sub(since) >= mark.ReadyGrace {
			abandoned = append(abandoned, node)
		}
	}
	r.missedSince = missedSince
	return abandoned
}

// isAlive takes either container: a ready daemon places containers, and an agent that runs keeps the node itself.
func isAlive(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Ready })
}

// hasHadAgent is false where corral runs as a service of the host, and the operator has set the label.
func hasHadAgent(node *corev1.Node) bool { return node.Annotations[units.ThreadsAnnotation] != "" }

func trimNode(node *corev1.Node) {
	node.Labels = map[string]string{mark.ReadyLabel: node.Labels[mark.ReadyLabel]}
	node.Annotations = map[string]string{
		units.ThreadsAnnotation:  node.Annotations[units.ThreadsAnnotation],
		capacity.OfferAnnotation: node.Annotations[capacity.OfferAnnotation],
	}
	node.Spec = corev1.NodeSpec{}
	isOther := func(c corev1.NodeCondition) bool { return c.Type != corev1.NodeReady }
	node.Status = corev1.NodeStatus{
		Conditions:  slices.Clone(slices.DeleteFunc(node.Status.Conditions, isOther)),
		Capacity:    onlyBatch(node.Status.Capacity),
		Allocatable: onlyBatch(node.Status.Allocatable),
	}
}

func onlyBatch(list corev1.ResourceList) (batch corev1.ResourceList) {
	for name, amount := range list {
		if podspec.IsBatchResource(name) {
			podspec.Set(&batch, name, amount)
		}
	}
	return batch
}

func trimPod(pod *corev1.Pod) {
	pod.ObjectMeta = metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion}
	pod.Spec = corev1.PodSpec{NodeName: pod.Spec.NodeName, Containers: pod.Spec.Containers}
	for i, c := range pod.Spec.Containers {
		pod.Spec.Containers[i] = corev1.Container{Name: c.Name, Args: c.Args}
	}
	pod.Status = corev1.PodStatus{ContainerStatuses: pod.Status.ContainerStatuses}
	for i, c := range pod.Status.ContainerStatuses {
		pod.Status.ContainerStatuses[i] = corev1.ContainerStatus{Name: c.Name, Ready: c.Ready}
	}
}
