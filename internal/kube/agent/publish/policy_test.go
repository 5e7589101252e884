package publish

import (
	"testing"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestOnlyAnEnforcedPolicyIsDeclared(t *testing.T) {
	const rule = "rules: [{match: {qos: Guaranteed, wholeCPUs: true}, use: "
	const narrow = "rules: [{match: {namespaces: [a]}, use: {pool: exclusive, numa: single}}]"
	const rt = "pools: {rt: {type: exclusive, cpus: 4-7, defaults: {numa: single}}}\n"
	for _, test := range []struct {
		file, nrt, volcano, cpuManager string
		free                           int64 // in the second zone
		shortfall                      bool
	}{
		{"pools: {}", "none", "restricted", "static", 4, true},
		{"dialects: []", "none", "none", "none", 4, true},
		{narrow, "none", "restricted", "static", 4, true},
		{rule + "shared}]", "none", "restricted", "static", 4, true},
		{rule + "exclusive}]", "best-effort", "restricted", "static", 4, true},
		{rule + "exclusive}]\ndialects: []", "best-effort", "best-effort", "static", 4, true},
		{rule + "{pool: exclusive, numa: single}}]", "single-numa-node", "restricted", "static", 4, false},
		{rt + rule + "rt}]", "single-numa-node", "restricted", "static", 2, false},
	} {
		cfg, problems := config.File{Text: test.file}.Parse()
		if cfg == nil {
			t.Fatalf("%s: %v", test.file, problems)
		}
		n := exampleNode()
		other := n.Report.Pools[0]
		other.Name = "rt"
		other.Largest = 2
		n.Report.Pools = append(n.Report.Pools, other)
		n.Policies = PoliciesOf(cfg, "restricted")

		zoned := n.resourceTopology()
		declared := n.numatopology().Spec.Policies
		assert.Equal(t, test.file+": the NodeResourceTopology's", zoned.Attributes[0].Value, test.nrt)
		assert.Equal(t, test.file+": its free CPUs", zoned.Zones[1].Resources[0].Available.Value(), test.free)
		assert.Equal(t, test.file+": Volcano's", declared["TopologyManagerPolicy"], test.volcano)
		assert.Equal(t, test.file+": its CPU manager", declared["CPUManagerPolicy"], test.cpuManager)
		assert.Equal(t, test.file+": a shortfall", n.Policies.Shortfall() != "", test.shortfall)
	}
}

func TestTheFingerprintLeavesOutOnlyPendingPods(t *testing.T) {
	var pods []*corev1.Pod
	for _, phase := range []corev1.PodPhase{corev1.PodRunning, corev1.PodPending, corev1.PodSucceeded} {
		pods = append(pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: string(phase)},
			Status:     corev1.PodStatus{Phase: phase},
		})
	}
	schedulers := podfingerprint.NewFingerprint(2)
	assert.OK(t, schedulers.Add("prod", "Succeeded"))
	assert.OK(t, schedulers.Add("prod", "Running"))
	assert.OK(t, schedulers.Check(Fingerprint(pods)))
}
