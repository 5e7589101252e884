package janitor

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/units"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func nodeOf(name, threads string) *corev1.Node {
	node := &corev1.Node{}
	node.Name = name
	node.Labels = map[string]string{mark.ReadyLabel: "true"}
	node.Annotations = map[string]string{units.ThreadsAnnotation: threads}
	node.Status.Conditions = []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse},
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
	}
	trimNode(node)
	return node
}

func podOn(node string, daemonReady, agentReady bool) *corev1.Pod {
	pod := &corev1.Pod{}
	pod.Spec.NodeName = node
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Ready: daemonReady}, {Ready: agentReady}}
	trimPod(pod)
	return pod
}

func TestOnlyNodesThatCorralHasGoneFromAreCleared(t *testing.T) {
	down := nodeOf("down", "2")
	down.Status.Conditions[0].Status = corev1.ConditionUnknown
	nodes := []*corev1.Node{
		nodeOf("no pod", "2"),
		nodeOf("dead pod", "2"),
		nodeOf("daemon only", "2"),
		nodeOf("agent only", "2"),
		nodeOf("upgrading", "2"),
		nodeOf("labelled by hand", ""),
		down,
	}
	pods := []*corev1.Pod{
		podOn("dead pod", false, false),
		podOn("daemon only", true, false),
		podOn("agent only", false, true),
		podOn("upgrading", true, true),
		podOn("upgrading", false, false),
	}
	var r roll
	start := time.Now()
	assert.Equal(t, "at once", r.call(nodes, pods, start), nil)
	assert.Equal(t, "after the grace", r.call(nodes, pods, start.Add(mark.ReadyGrace)), nodes[:2])
}

func TestEachReplacementGetsTheWholeGrace(t *testing.T) {
	nodes := []*corev1.Node{nodeOf("n", "2")}
	var r roll
	start := time.Now()
	r.call(nodes, nil, start)
	r.call(nodes, []*corev1.Pod{podOn("n", true, true)}, start.Add(time.Second))
	assert.Equal(t, "as the second begins", r.call(nodes, nil, start.Add(mark.ReadyGrace)), nil)
	assert.Equal(t, "a grace later", r.call(nodes, nil, start.Add(2*mark.ReadyGrace)), nodes)
}
