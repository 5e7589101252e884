// Package janitor withdraws what an agent has advertised on a node, once that agent has gone and cannot do so itself.
package janitor

import (
	"context"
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
		Reconcile: j.removeLabels,
	})
	loops.Run(ctx, run.Loop{
		Name:      "lower the offers that no agent keeps",
		Every:     5 * time.Second,
		Reconcile: j.lowerOffers,
	})
	loops.Wait()
}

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
