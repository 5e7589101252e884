package kubectl

import (
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/internal/kube/agent/publish"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/summary"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/apiserver"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/fleet"
)

const poolFile = `pools: {rt: {type: exclusive, cpus: "4-7"}}`

var healthy = summary.Finding{Check: "daemon", Level: "ok", Message: "corral is running and connected"}

// A testCluster has nodes of 8 CPUs on two NUMA nodes. Its kubeconfig's namespace is "shop".
type testCluster struct {
	*apiserver.Server
	t          *testing.T
	kubeconfig string
	poolFile   string
}

func newCluster(t *testing.T) *testCluster {
	return newClusterOf(t,
		apiserver.Nodes, apiserver.Pods, apiserver.Events, apiserver.RuntimeClasses, apiserver.NodeStates)
}

func newClusterOf(t *testing.T, kinds ...apiserver.Kind) *testCluster {
	c := &testCluster{Server: apiserver.Start(kinds...), t: t, poolFile: poolFile}
	t.Cleanup(c.Close)
	var err error
	c.kubeconfig, err = c.WriteKubeconfig(t.TempDir(), "shop")
	assert.OK(t, err)
	return c
}

// run returns all that a command prints, with one space for each run of white space.
func (c *testCluster) run(wantExit int, args ...string) string {
	c.t.Helper()
	return strings.Join(strings.Fields(c.runVerbatim(wantExit, args...)), " ")
}

func (c *testCluster) runVerbatim(wantExit int, args ...string) string {
	c.t.Helper()
	var out strings.Builder
	exit := Run(c.t.Context(), append([]string{"--kubeconfig", c.kubeconfig}, args...), &out, &out)
	if exit != wantExit {
		c.t.Fatalf("%s: exit status %d, want %d:\n%s", args, exit, wantExit, &out)
	}
	return out.String()
}

func (c *testCluster) addNode(name string, labelled bool) {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	object.Status.Allocatable = corev1.ResourceList{
		"cpu":              resource.MustParse("8"),
		"corral.nri.io/rt": resource.MustParse("4"),
	}
	if labelled {
		object.Labels = map[string]string{mark.ReadyLabel: "true"}
	}
	assert.OK(c.t, c.Add(apiserver.Nodes, object))
}

// place starts pods with the daemon's own code, and returns what the agent would publish.
func (c *testCluster) place(name string, pods ...*corev1.Pod) *publish.Node {
	machine := example.Generate(example.Shape{Sockets: 2, CoresPerSocket: 4, NodeMemory: 4 << 30})
	n := fleet.NewNode(name, machine, c.poolFile)
	for _, pod := range pods {
		pod.Spec.NodeName = name
		pod.Status.Phase = corev1.PodRunning
		assert.OK(c.t, c.Add(apiserver.Pods, pod))
		n.Admit(pod)
		for n.Starting() {
			n.Step(rand.New(rand.NewPCG(1, 1)))
		}
	}
	assert.OK(c.t, n.Refusals...)
	report := n.Report()
	report.Mode = status.Active
	report.Connected = true
	return &publish.Node{
		Object:   &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}},
		Report:   report,
		Pods:     n.Pods,
		State:    fit.State{Ready: true},
		Findings: []summary.Finding{healthy},
	}
}

func (c *testCluster) stateOf(n *publish.Node) *client.NodeState {
	state, err := n.NodeState()
	assert.OK(c.t, err)
	return state
}

// publish adds a node as its agent would leave it.
func (c *testCluster) publish(n *publish.Node) {
	c.addNode(n.Object.Name, n.Report.Mode == status.Active)
	assert.OK(c.t, c.Add(apiserver.NodeStates, c.stateOf(n)))
}

func (c *testCluster) addChartPod(component, node string, ready corev1.ConditionStatus) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "corral-system",
			Name:      component + "-" + node,
			Labels:    map[string]string{"app.kubernetes.io/name": "corral", componentLabel: component},
		},
		Spec:   corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	}
	assert.OK(c.t, c.Add(apiserver.Pods, pod))
}

// rtPod asks for CPUs of the pool "rt", and has the units that the webhook would add.
func rtPod(namespace, name, cpus string, conditions ...corev1.PodCondition) *corev1.Pod {
	amounts := corev1.ResourceList{"cpu": resource.MustParse(cpus), "corral.nri.io/rt": resource.MustParse(cpus)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   namespace,
			Name:        name,
			UID:         types.UID(namespace + "-" + name),
			Annotations: map[string]string{"corral.nri.io/pod": "rt"},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "app", Resources: corev1.ResourceRequirements{Requests: amounts, Limits: amounts}},
		}},
		Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: conditions},
	}
}

func unschedulable(message string) corev1.PodCondition {
	return corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: message}
}

func placedAs(state corev1.ConditionStatus, message string) corev1.PodCondition {
	return corev1.PodCondition{Type: mark.Placed, Status: state, Message: message}
}

func wantText(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("%q is not in:\n%s", text, output)
		}
	}
}

func wantNoText(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(output, text) {
			t.Errorf("%q is in:\n%s", text, output)
		}
	}
}
