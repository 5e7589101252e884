package kubectl

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/testkit/apiserver"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestExplainShowsOnlyThePodThatItIsAskedOf(t *testing.T) {
	const pins = "app: CPUs 6, NUMA nodes 1, pool rt"
	c := newCluster(t)
	c.publish(c.place("a", rtPod("bank", "ledger", "2"), rtPod("shop", "cart", "1", placedAs(corev1.ConditionTrue, pins))))
	full := unschedulable("0/1 nodes are available: 1 Insufficient corral.nri.io/rt. preemption: none.")
	assert.OK(t, c.Add(apiserver.Pods, rtPod("shop", "search", "2", full)))
	placed := &corev1.Event{Reason: "Placed", Message: "It has CPU 6"}
	placed.Namespace = "shop"
	assert.OK(t, c.Add(apiserver.Events, placed))

	for _, user := range []string{"--as=shop", "--as="} {
		cart := c.run(0, "explain", "pod/cart", user)
		wantText(t, cart, "Verdict pinned Node a Asks corral.nri.io/pod: rt", pins, "Placed: It has CPU 6")
		search := c.run(0, "explain", "search", user)
		wantText(t, search, "Verdict unscheduled", `Pool "rt" has too little room on 1 node`, "needs 2 of its units")
		asJSON := c.run(0, "explain", "cart", "-o", "json", user) + c.run(0, "explain", "search", "-o", "json", user)
		wantNoText(t, cart+search+asJSON, "bank", "ledger")
	}
	wantText(t, c.run(0, "explain", "cart"), "shop/cart/app Pool rt Exclusive 6", "It asks for")
	wantText(t, c.run(0, "explain", "search"), `a: container app: asked for 2 exclusive CPUs of pool "rt", but too few`)
	wantText(t, c.run(1, "explain", "ledger", "-n", "bank", "--as=shop"), "forbidden")
}

func TestExplainSaysWhenCorralIsNotInTheWay(t *testing.T) {
	c := newCluster(t)
	c.publish(c.place("a"))
	c.addNode("bare", false)
	tainted := unschedulable("0/1 nodes are available: 1 node(s) had untolerated taint(s).")
	assert.OK(t, c.Add(apiserver.Pods, rtPod("shop", "cart", "1", tainted)))
	output := c.run(0, "explain", "cart")
	wantText(t, output, "untolerated taint", "a: corral has no objection", "bare: corral has not published")
	wantNoText(t, output, "too little room")
}

func TestAPodCannotSteerTheTerminal(t *testing.T) {
	c := newCluster(t)
	pod := rtPod("shop", "cart", "1")
	pod.Annotations["corral.nri.io/pod"] = "\x1b[2J\u202e\u009b"
	assert.OK(t, c.Add(apiserver.Pods, pod))
	for _, form := range []string{"text", "json"} {
		output := c.run(0, "explain", "cart", "-o", form)
		wantText(t, output, "[2J")
		wantNoText(t, output, "\x1b", "\u202e", "\u009b")
	}
}

func TestVerdicts(t *testing.T) {
	bound := func(phase corev1.PodPhase, conditions ...corev1.PodCondition) *corev1.Pod {
		pod := rtPod("shop", "cart", "1", conditions...)
		pod.Spec.NodeName = "a"
		pod.Status.Phase = phase
		return pod
	}
	failing := func(message string) *corev1.Pod {
		pod := bound(corev1.PodPending)
		waiting := &corev1.ContainerStateWaiting{Reason: "CreateContainerError", Message: message}
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{
			{Name: "setup", State: corev1.ContainerState{Waiting: waiting}},
		}
		return pod
	}
	waiting := func(reasons string) *corev1.Pod {
		return rtPod("shop", "cart", "1", unschedulable("0/9 nodes are available: "+reasons+"."))
	}
	confined := waiting("9 node(s) didn't match Pod's node affinity/selector")
	confined.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
			{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: mark.ReadyLabel}}},
		}},
	}}
	for _, test := range []struct {
		pod  *corev1.Pod
		want verdict
		why  string
	}{
		{bound(corev1.PodSucceeded, placedAs(corev1.ConditionTrue, "app: CPUs 2")), ended, "holds no CPUs"},
		{bound(corev1.PodRunning, placedAs(corev1.ConditionFalse, "app: not pinned")), notPinned, "app: not pinned"},
		{bound(corev1.PodRunning, placedAs(corev1.ConditionUnknown, "app: CPUs 2")), unknown, "does not answer"},
		{bound(corev1.PodRunning), notPinned, "no exclusive CPUs"},
		{failing("rpc error: desc = corral refused container x"), refused, "setup: corral refused container x"},
		{failing(`NRI: required plugin "corral" not present`), refused, "setup: required plugin"},
		{failing(`the name "corral-demo" is taken`), starting, "not all of its containers"},
		{failing("no such image"), starting, "setup waits: CreateContainerError: no such image"},
		{rtPod("shop", "cart", "1"), unscheduled, `"default-scheduler" has not tried`},
		{waiting("2 Insufficient cpu, 7 Insufficient memory"), unscheduled, "1 CPU, which is more"},
		{waiting("2 Insufficient corral.nri.io/rt-2, 7 Insufficient corral.nri.io/rt"), unscheduled, "room on 7 nodes"},
		{confined, unscheduled, "corral does not on 9 nodes"},
	} {
		got, why := judge(test.pod)
		assert.Equal(t, test.why, got, test.want)
		wantText(t, strings.Join(why, " "), test.why)
	}
}

func TestARejectedPoolFileShowsToOperatorsOnly(t *testing.T) {
	const reason = "pool big wants 80 CPUs"
	c := newCluster(t)
	a := c.place("a", rtPod("shop", "cart", "1"))
	a.Report.Config.Error = reason
	c.publish(a)
	c.publish(c.place("b"))
	assert.OK(t, c.Add(apiserver.Pods, rtPod("shop", "search", "1")))

	wantText(t, c.run(0, "nodes"), "a placing,pool-file-rejected rt", "b placing rt")
	wantText(t, c.run(0, "nodes", "-o", "json"), `"poolError": "`+reason)
	for _, pod := range []string{"cart", "search"} {
		wantText(t, c.run(0, "explain", pod), "pool file is rejected on a, so", reason)
		wantNoText(t, c.run(0, "explain", pod, "--as=shop"), reason)
	}
}

func TestExplainAdvisesOnlyWhatCanHelp(t *testing.T) {
	c := newCluster(t)
	c.publish(c.place("a"))
	full := unschedulable("0/1 nodes are available: 1 Insufficient cpu, 1 Insufficient corral.nri.io/rt.")
	for name, cpus := range map[string]string{"huge": "250", "whole": "4", "least": "1"} {
		assert.OK(t, c.Add(apiserver.Pods, rtPod("shop", name, cpus, full)))
	}
	huge := c.run(0, "explain", "huge")
	wantText(t, huge, "No node could ever fit it", "no node has more than 4", "requests 250 CPUs", "at most 8 CPUs")
	wantNoText(t, huge, "another pod", "250000m", "is not there")
	whole := c.run(0, "explain", "whole")
	wantText(t, whole, "Ask for fewer, or wait")
	wantNoText(t, whole, "could ever", "is not there")
	wantText(t, c.run(0, "explain", "huge", "--as=shop"), "or is not there", "requests 250 CPUs")
	for _, user := range []string{"--as=shop", "--as="} {
		wantNoText(t, c.run(0, "explain", "least", user), "Ask for fewer")
	}
	wantText(t, ceilings{}.poolShortage("corral.nri.io/rt", 1, "1 node"), `No node offers pool "rt"`)
}
