package resize

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

const twoCPUs = `{"app":{"requests":{"cpu":"2"}}}`

func annotatedPod(t *testing.T, resources, policy string) *corev1.Pod {
	t.Helper()
	const text = `
spec:
  containers:
    - name: app
      resources: {requests: {cpu: 1, memory: 1Gi}, limits: {memory: 1Gi}}`
	pod := &corev1.Pod{}
	assert.OK(t, yaml.Unmarshal([]byte(text), pod))
	pod.Annotations = map[string]string{ResourcesKey: resources, PolicyKey: policy}
	return pod
}

func pending(pod *corev1.Pod) ([]Change, error) {
	request, err := Parse(pod)
	if err != nil {
		return nil, err
	}
	return request.Pending(pod)
}

func TestPending(t *testing.T) {
	for _, c := range []struct{ resources, want string }{
		{
			resources: `{"app":{"requests":{"cpu":"2"},"limits":{"cpu":"4"}},"unknown":{"requests":{"cpu":"9"}}}`,
			want: `[{"name":"app","resources":` +
				`{"limits":{"cpu":"4","memory":"1Gi"},"requests":{"cpu":"2","memory":"1Gi"}}}]`,
		},
		{resources: `{"app":{"requests":{"cpu":"1000m"}}}`, want: "null"},
		{resources: `{"app":{"requests":{"cpu":1,"memory":"1073741824e0"}}}`, want: "null"},
		{
			resources: `{"app":{"requests":{"cpu":"9"}}}`,
			want:      `[{"name":"app","resources":{"limits":{"memory":"1Gi"},"requests":{"cpu":"9","memory":"1Gi"}}}]`,
		},
	} {
		changes, err := pending(annotatedPod(t, c.resources, ""))
		assert.OK(t, err)
		got, err := json.Marshal(changes)
		assert.OK(t, err)
		assert.Equal(t, c.resources, string(got), c.want)
	}
}

func TestRefusals(t *testing.T) {
	for resources, want := range map[string]string{
		`{"app":{"limits":{"cpu":"1"}}}`:        "from Burstable to Guaranteed",
		`{"app":{"requests":{"cpu":"-1"}}}`:     "negative",
		`{"app":{"requests":{"memory":"2Gi"}}}`: "above its limit",
		`{"app":{"limits":{"a/b":"1"}}}`:        "only cpu and memory",
		`[`:                                     "write {",
	} {
		_, err := pending(annotatedPod(t, resources, ""))
		assert.Mentions(t, err, want)
	}
}

func TestRestartNeedsTheContainersOwnPolicy(t *testing.T) {
	pod := annotatedPod(t, twoCPUs, `{"app":"Restart"}`)
	_, err := pending(pod)
	assert.Mentions(t, err, "RestartContainer")

	pod.Spec.Containers[0].ResizePolicy = []corev1.ContainerResizePolicy{
		{ResourceName: corev1.ResourceCPU, RestartPolicy: corev1.RestartContainer},
	}
	_, err = pending(pod)
	assert.OK(t, err)
}

func TestQuantitiesAreBounded(t *testing.T) {
	for _, amount := range []string{
		`"1e999999999"`, `1e999999999`, `"-1e999999999"`, `"1e-999999999"`, `"0e999999999"`, `" 1E+999999999 "`,
		`"1e19"`, strings.Repeat("9", 1000),
	} {
		_, err := Parse(annotatedPod(t, `{"app":{"requests":{"cpu":`+amount+`}}}`, ""))
		assert.Mentions(t, err, "out of range")
	}
}

func TestTheSpecsQuantitiesAreBounded(t *testing.T) {
	pod := annotatedPod(t, twoCPUs, "")
	pod.Spec.Containers[0].Resources.Limits[corev1.ResourceCPU] = resource.MustParse("1e100000")
	_, err := pending(pod)
	assert.Mentions(t, err, "out of range")
}

func TestAnnotationsAreBounded(t *testing.T) {
	padding := strings.Repeat(" ", longestAnnotation)
	_, err := Parse(annotatedPod(t, twoCPUs+padding, ""))
	assert.Mentions(t, err, "longer than 16 KiB")
	_, err = Parse(annotatedPod(t, twoCPUs, "{}"+padding))
	assert.Mentions(t, err, PolicyKey, "longer than 16 KiB")
}

func TestIgnored(t *testing.T) {
	assert.OK(t, Ignored(annotatedPod(t, twoCPUs, "")))
	assert.OK(t, Ignored(annotatedPod(t, twoCPUs, `{"app":"Restart"}`)))
	for _, c := range []struct{ resources, policy, want string }{
		{`{"ap":{"requests":{"cpu":"2"}}}`, "", `unknown container "ap"`},
		{`{"app":{"request":{"cpu":"2"}}}`, "", `did you mean "requests"?`},
		{twoCPUs, `Restart`, `write {"CONTAINER": "Restart"}`},
		{twoCPUs, `{"db":"Restart"}`, `unknown container "db"`},
		{twoCPUs, `{"app":"restart"}`, `did you mean "Restart"?`},
	} {
		assert.Mentions(t, Ignored(annotatedPod(t, c.resources, c.policy)), c.want)
	}
}
