package webhook

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const (
	convertingPools = `pools: {batch: {type: reclaimed, convert: true}, plain: {type: reclaimed}}
rules:
  - {match: {labels: {tier: batch}}, use: batch}
  - {match: {labels: {tier: sized}, qos: Guaranteed}, use: batch}`
	inBatch = "annotations: {corral.nri.io/pod: batch}"
	sized   = "limits: {cpu: 2, memory: 1Ki}"
)

func convertingPolicy(t *testing.T) *Policy {
	p := policy(t, map[string]string{"pools.yaml": convertingPools})
	p.Colocation = true
	p.QuotaMissesBatch = func(string) bool { return false }
	return p
}

// requestsOf gives what the scheduler counts: ordinary CPU and memory, and then the batch resources.
func requestsOf(pod *corev1.Pod) string {
	return fmt.Sprint(
		podspec.Read(pod, "").RequestedMilliCPU,
		podspec.Requested(pod, corev1.ResourceMemory),
		podspec.Requested(pod, config.BatchCPU),
		podspec.Requested(pod, config.BatchMemory),
	)
}

func TestConversionMovesRequestsAndKeepsLimits(t *testing.T) {
	const small = "resources: {requests: {cpu: 100m, memory: 10}}"
	for _, c := range []struct{ name, pod, want string }{
		{"requests", pod(inBatch, "requests: {cpu: 500m, memory: 100}, "+sized), "0 0 500 100"},
		{"only limits", pod(inBatch, sized), "0 0 2000 1024"},
		{"nothing", pod(inBatch, ""), "0 0 0 0"},
		{"by a rule", pod("labels: {tier: batch}", sized), "0 0 2000 1024"},
		{"a token amount", pod(inBatch, "limits: {cpu: 2, corral.nri.io/batch-cpu: 1}"), "0 0 2000 0"},
		{
			"an init container and a sidecar",
			podOf(inBatch, "initContainers: [{name: side, restartPolicy: Always, "+small+"}, "+
				"{name: init, resources: {requests: {cpu: 1}}}], containers: [{name: app, "+small+"}]"),
			"0 0 1100 20",
		},
		{
			"the pod's own request",
			podOf(inBatch, "resources: {requests: {cpu: 1, memory: 50}}, containers: [{name: a}, {name: b, "+small+"}]"),
			"0 0 1000 50",
		},
		{"the pod's own limit", podOf(inBatch, "resources: {"+sized+"}, containers: [{name: a}]"), "0 0 2000 1024"},
	} {
		p := convertingPolicy(t)
		var written corev1.Pod
		assert.OK(t, yaml.Unmarshal([]byte(c.pod), &written))
		admitted, err := admit(t, p, c.pod)
		assert.OK(t, err)
		assert.Equal(t, c.name, requestsOf(admitted), c.want)

		planned := request.Converted(p.read(&written))
		read := p.read(admitted)
		assert.Equal(t, c.name+": the class", read.QoS, planned.QoS)
		for i := range read.Containers {
			assert.Equal(t, c.name+": what the node sees", read.Containers[i].Resources, planned.Containers[i].Resources)
		}
		assert.Equal(t, c.name+": no other limit", podspec.Batch(admitted, config.Corral).Limit, workload.Amounts{})
	}
}

func TestPodsThatKeepTheirRequestsAreToldWhy(t *testing.T) {
	const requests = "requests: {cpu: 2, memory: 1Ki}, " + sized
	for _, c := range []struct {
		pod, why string
		quota    bool
		off      bool
	}{
		{pod: pod("annotations: {corral.nri.io/pod: plain}", requests)},
		{pod: pod("labels: {tier: sized}", requests), why: "its rule would no longer match"},
		{pod: pod(inBatch, requests), quota: true, why: "a ResourceQuota would not count it"},
		{pod: pod(inBatch, requests), off: true, why: "set the chart's colocation.enabled"},
		{pod: pod("labels: {tier: batch}", requests), off: true, why: "colocation is off"},
		{pod: pod("annotations: {corral.nri.io/pod: plain}", requests), off: true},
		{
			pod: podOf("annotations: {corral.nri.io/container.a: batch}",
				"containers: [{name: a, resources: {"+requests+"}}, {name: b}]"),
			why: "only some of its containers",
		},
	} {
		p := convertingPolicy(t)
		p.QuotaMissesBatch = func(string) bool { return c.quota }
		p.Colocation = !c.off
		admitted, err := admit(t, p, c.pod)
		assert.OK(t, err)
		assert.Equal(t, c.pod, requestsOf(admitted), "2000 1024 0 0")
		warnings, _ := p.Validate(admitted, false)
		told := strings.Join(warnings, "\n")
		assert.Equal(t, "the warning "+told, strings.Contains(told, c.why) && (told == "") == (c.why == ""), true)
	}
}

func TestAServiceCannotHaveBatchResources(t *testing.T) {
	_, err := admit(t, convertingPolicy(t), pod("", "limits: {corral.nri.io/batch-cpu: 500}"))
	assert.Equal(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "has batch resources, but would run in"), true)
}

func TestQuotasThatMissBatchWork(t *testing.T) {
	for spec, want := range map[string]bool{
		"hard: {pods: 1, limits.cpu: 1}": false,
		"hard: {cpu: 1}":                 true,
		"hard: {requests.cpu: 1, requests.corral.nri.io/batch-cpu: 1}":    false,
		"hard: {requests.memory: 1, requests.corral.nri.io/batch-cpu: 1}": true,
		"{hard: {pods: 1}, scopes: [NotBestEffort]}":                      true,
		"scopeSelector: {matchExpressions: [{scopeName: NotBestEffort}]}": true,
	} {
		var quota corev1.ResourceQuota
		assert.OK(t, yaml.Unmarshal([]byte(spec), &quota.Spec))
		assert.Equal(t, spec, MissesBatch(&quota), want)
	}
}
