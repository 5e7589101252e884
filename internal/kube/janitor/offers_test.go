package janitor

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/capacity"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func offering(name string) *corev1.Node {
	node := &corev1.Node{}
	node.Name = name
	node.Annotations = map[string]string{capacity.OfferAnnotation: `{"corral.nri.io/batch-cpu":1}`}
	trimNode(node)
	return node
}

func agentOn(node string, ready bool, args ...string) *corev1.Pod {
	pod := &corev1.Pod{}
	pod.Spec.NodeName = node
	pod.Spec.Containers = []corev1.Container{{Name: "corral"}, {Name: "agent", Args: args}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "agent", Ready: ready}, {Name: "corral", Ready: true}}
	trimPod(pod)
	return pod
}

func TestOnlyOffersThatNoAgentKeepsAreLowered(t *testing.T) {
	nodes := []*corev1.Node{
		offering("turned off"),
		offering("dead agent"),
		offering("no pod"),
		offering("kept"),
		nodeOf("no offer", "2"),
	}
	pods := []*corev1.Pod{
		agentOn("turned off", true),
		agentOn("dead agent", false, colocationFlag),
		agentOn("kept", true, colocationFlag),
		agentOn("kept", false),
	}
	var offers unkeptOffers
	start := time.Now()
	assert.Equal(t, "at once", offers.due(nodes, pods, start), nodes[:1])
	assert.Equal(t, "a moment later", offers.due(nodes, pods, start.Add(time.Second)), nil)
	assert.Equal(t, "after the grace", offers.due(nodes, pods, start.Add(offerGrace)), nodes[:3])
}
