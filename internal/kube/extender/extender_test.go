package extender

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/topology"
)

func noHandler(*corev1.Pod) string { return "" }

func newCluster() *Cluster { return NewCluster(all.Sources, noHandler) }

func parse(t testing.TB, annotations, cpus string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	const text = `
metadata: {name: p, namespace: a, uid: p%d, annotations: {%s}}
spec: {containers: [{name: app, resources: {requests: {cpu: %s}}}]}`
	assert.OK(t, yaml.Unmarshal(fmt.Appendf(nil, text, rand.Uint64(), annotations, cpus), pod))
	return pod
}

const exclusive = "corral.nri.io/pod: exclusive"

func emptyNode() *fit.State { return &fit.State{Ready: true, Machine: example.Example()} }

// bindTo shows a pod as bound, with its container in some state.
func bindTo(pod *corev1.Pod, node string, state corev1.ContainerState) {
	pod.Spec.NodeName = node
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", State: state}}
}

func TestNodeWithoutAGoodStateIsRefusedOnlyToPodsThatNeedCorral(t *testing.T) {
	c := newCluster()
	for _, name := range []string{"good", "rebooted", "silent"} {
		c.SetState(name, emptyNode())
	}
	c.SetState("down", &fit.State{})
	c.SetState("malformed", &fit.State{Ready: true, Machine: &topology.Machine{}})
	c.SetKubelet("rebooted", Kubelet{BootID: "another"})
	unheard := parse(t, exclusive, "2")
	longAgo := metav1.NewTime(time.Now().Add(-time.Hour))
	bindTo(unheard, "silent", corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: longAgo}})
	c.SetPod(unheard)
	nodes := []string{"good", "missing", "down", "malformed", "rebooted", "silent"}
	for _, annotations := range []string{"", "corral.nri.io/pod: shared"} {
		accepted, _ := c.Filter(parse(t, annotations, "2"), nodes)
		assert.Equal(t, "without need", accepted, nodes)
	}
	accepted, reasons := c.Filter(parse(t, exclusive, "2"), nodes)
	assert.Equal(t, "accepted", accepted, nodes[:1])
	for name, want := range map[string]string{
		"missing":   "not published",
		"down":      "not placing",
		"malformed": "malformed",
		"rebooted":  "out of date",
		"silent":    "out of date",
	} {
		assert.Mentions(t, errors.New(reasons[name]), want)
	}
}

func TestScorePrefersAlignmentAndThenATightFit(t *testing.T) {
	c := newCluster()
	nodes := []string{"split", "two caches", "roomy", "tight"}
	for i, shape := range []example.Shape{
		{Sockets: 2, CoresPerSocket: 6},
		{CachesPerSocket: 2, CoresPerSocket: 12},
		{CoresPerSocket: 64},
		{CoresPerSocket: 16},
	} {
		c.SetState(nodes[i], &fit.State{Ready: true, Machine: example.Generate(shape)})
	}
	scores := c.Score(parse(t, exclusive, "8"), nodes)
	assert.Equal(t, "the scores", scores, []int64{1, 6, 7, 8})
}

func TestNamedDeviceIsFollowed(t *testing.T) {
	c := newCluster()
	state := emptyNode()
	state.Devices = map[string]int{"eth1": 1}
	c.SetState("n", state)
	assumption, err := c.Assume(parse(t, "corral.nri.io/pod: '{pool: exclusive, numa: device, near: eth1}'", "2"), "n")
	assert.OK(t, err)
	assert.Equal(t, "the plan", assumption.Plan, `{"app":"8,24"}`)
	_, err = c.Assume(parse(t, "corral.nri.io/pod: '{pool: exclusive, near: eth2}'", "2"), "n")
	assert.Mentions(t, err, `no device "eth2"`)
}

func post(e *Extender, verb string, body []byte) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	e.Routes().ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/"+verb, bytes.NewReader(body)))
	return w
}

func TestBindRechecksAndRoomWakesARefusedPod(t *testing.T) {
	var pod *corev1.Pod
	var bound *corev1.Binding
	var failure error
	e := &Extender{Cluster: newCluster()}
	e.Get = func(context.Context, *extenderv1.ExtenderBindingArgs) (*corev1.Pod, error) { return pod, nil }
	e.Bind = func(_ context.Context, b *corev1.Binding) error {
		bound = b
		return failure
	}
	e.SetState("n", emptyNode())
	bind := func() string {
		pod = parse(t, exclusive, "16")
		var result extenderv1.ExtenderBindingResult
		const args = `{"PodName": "p", "PodNamespace": "a", "PodUID": "p", "Node": "n"}`
		assert.OK(t, json.Unmarshal(post(e, "bind", []byte(args)).Body.Bytes(), &result))
		return result.Error
	}
	failure = apierrors.NewBadRequest("refused")
	assert.Equal(t, "a binding that fails", bind(), "corral: refused")
	failure = nil
	assert.Equal(t, "the next", bind(), "")
	assert.Equal(t, "its plan", bound.Annotations[request.PlanKey], `{"app":"8-15,24-31"}`)
	first := pod
	assert.Mentions(t, errors.New(bind()), "asked for 16 exclusive CPUs")

	e.Filter(pod, []string{"n"})
	assert.Equal(t, "while it is full", e.Unblocked(), nil)
	e.RemovePod(first.UID)
	assert.Equal(t, "once there is room", e.Unblocked(), []*corev1.Pod{pod})
	assert.Equal(t, "a second time", e.Unblocked(), nil)
}

func TestBadRequestsGetAClearStatus(t *testing.T) {
	e := &Extender{Cluster: newCluster(), Ready: func() bool { return false }}
	for body, want := range map[string]int{
		"": 400, "{": 400, "{}": 400, `{"Pod": {}, "Nodes": {}}`: 400, `{"Pod": 1, "PodName": 1}`: 400,
		strings.Repeat(" ", MaxRequestBytes+1): 413,
	} {
		for _, verb := range []string{"filter", "prioritize", "preempt", "bind"} {
			assert.Equal(t, fmt.Sprintf("%s %.30q", verb, body), post(e, verb, []byte(body)).Code, want)
		}
	}
}

// call posts arguments to a verb, and decodes its answer.
func call[Result any](t *testing.T, e *Extender, verb string, args any) (result Result) {
	t.Helper()
	body, err := json.Marshal(args)
	assert.OK(t, err)
	assert.OK(t, json.Unmarshal(post(e, verb, body).Body.Bytes(), &result))
	return result
}

func TestOnlyPodsThatNeedCorralWaitForTheClusterToBeRead(t *testing.T) {
	for annotations, passes := range map[string]bool{"": true, exclusive: false} {
		pod := parse(t, annotations, "2")
		bound := false
		e := &Extender{Cluster: newCluster(), Ready: func() bool { return false }}
		e.Get = func(context.Context, *extenderv1.ExtenderBindingArgs) (*corev1.Pod, error) { return pod, nil }
		e.Bind = func(context.Context, *corev1.Binding) error {
			bound = true
			return nil
		}
		e.SetState("n", emptyNode()) // its pods may be yet to come

		args := extenderv1.ExtenderArgs{Pod: pod, NodeNames: &[]string{"n"}}
		filtered := call[extenderv1.ExtenderFilterResult](t, e, "filter", args)
		if passes {
			assert.Equal(t, "the filter", filtered, extenderv1.ExtenderFilterResult{NodeNames: args.NodeNames})
		} else {
			assert.Mentions(t, errors.New(filtered.Error), "still reading")
		}
		assert.Equal(t, "it may preempt", len(preempt(t, e, pod, victimsByNode{"n": {pod}})) == 1, passes)
		post(e, "bind", []byte(`{"PodName": "p", "PodNamespace": "a", "PodUID": "p", "Node": "n"}`))
		assert.Equal(t, "it is bound", bound, passes)
	}
}

// BenchmarkFilter tries a pod with one exclusive container on 500 nodes.
func BenchmarkFilter(b *testing.B) {
	c := newCluster()
	nodes := make([]string, 500)
	for i := range nodes {
		nodes[i] = fmt.Sprint("node-", i)
		c.SetState(nodes[i], emptyNode())
	}
	for _, shared := range []int{0, 100, 1000} {
		b.Run(fmt.Sprint(shared, " shared containers"), func(b *testing.B) {
			pod := parse(b, exclusive, "2")
			for i := range shared {
				pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: fmt.Sprint("c", i)})
			}
			for b.Loop() {
				accepted, _ := c.Filter(pod, nodes)
				assert.Equal(b, "accepted", len(accepted), len(nodes))
			}
		})
	}
}
