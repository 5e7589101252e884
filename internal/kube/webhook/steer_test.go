package webhook

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

const twoCPUs = "containers: [{name: app, resources: {requests: {cpu: 2}}}]"

func steering(t *testing.T) *Policy {
	t.Helper()
	p := policy(t, map[string]string{"pools.yaml": pinnedByLabel})
	p.Steering = Steering{NodeAffinity: true, SchedulerName: "corral"}
	nodes := map[string]*corev1.Node{"ready": {}, "bare": {}}
	nodes["ready"].Labels = map[string]string{mark.ReadyLabel: "true"}
	p.Node = func(name string) *corev1.Node { return nodes[name] }
	return p
}

func TestWhichPodsAreSteered(t *testing.T) {
	const (
		daemonSet = ", ownerReferences: [{kind: DaemonSet, controller: true}]"
		onOneNode = `annotations: {corral.nri.io/pod: "{pool: shared, numa: single}"}`
		network   = "hostNetwork: true, priority: 2000001000, "
	)
	for _, c := range []struct {
		name, metadata, spec, scheduler string
		affinity                        bool
	}{
		{name: "an ordinary pod"},
		{name: "one that asks", metadata: inExclusive, affinity: true, scheduler: "corral"},
		{name: "a shared one that asks for a NUMA node", metadata: onOneNode, affinity: true, scheduler: "corral"},
		{name: "one that a rule pins", metadata: labelled, scheduler: "corral"},
		{name: "a DaemonSet's that asks", metadata: inExclusive + daemonSet, affinity: true, scheduler: "corral"},
		{name: "a DaemonSet's that a rule pins", metadata: labelled + daemonSet},
		{name: "a CNI plugin's", metadata: inExclusive + daemonSet, spec: network},
		{name: "with a node", metadata: inExclusive, spec: "nodeName: ready, "},
		{name: "with a scheduler", metadata: inExclusive, spec: "schedulerName: own, ", affinity: true, scheduler: "own"},
		{
			name: "with the default scheduler", metadata: inExclusive, spec: "schedulerName: default-scheduler, ",
			affinity: true, scheduler: "corral",
		},
	} {
		got := admitted(t, steering(t), podOf(c.metadata, c.spec+twoCPUs))
		assert.Equal(t, c.name+": affinity", got.Spec.Affinity != nil, c.affinity)
		assert.Equal(t, c.name+": scheduler", got.Spec.SchedulerName, c.scheduler)
	}
}

func TestOrdinaryPodNeedsTheExtenderBesideFixedPools(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pools})
	p.Steering.SchedulerName = "corral"
	for spec, want := range map[string]string{
		twoCPUs:                         "corral",
		"hostNetwork: true, " + twoCPUs: "",
		"containers: [{name: app}]":     "",
	} {
		assert.Equal(t, spec, admitted(t, p, podOf("", spec)).Spec.SchedulerName, want)
	}
}

func TestAffinityNarrowsEveryTerm(t *testing.T) {
	const (
		ready = "{key: corral.nri.io/ready, operator: In, values: ['true']}"
		zone  = "{key: zone, operator: Exists}"
		named = "matchFields: [{key: metadata.name, operator: In, values: [a]}]"
	)
	required := func(terms string) string {
		return "{nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
	}
	for before, after := range map[string]string{
		"null": required("{matchExpressions: [" + ready + "]}"),
		required("{matchExpressions: [" + zone + "]}, {" + named + "}, {}"): required(
			"{matchExpressions: [" + zone + ", " + ready + "]}, {" + named + ", matchExpressions: [" + ready + "]}, {}"),
	} {
		want := &corev1.Affinity{}
		assert.OK(t, yaml.UnmarshalStrict([]byte(after), want))
		got := admitted(t, steering(t), podOf(inExclusive, "affinity: "+before+", "+twoCPUs))
		assert.Equal(t, before, got.Spec.Affinity, want)
	}
}

func TestNamedNodeMustBeReady(t *testing.T) {
	p := steering(t)
	for _, node := range []string{"bare", "absent"} {
		_, err := admit(t, p, podOf(inExclusive, "nodeName: "+node+", "+twoCPUs))
		assert.Mentions(t, err, node, mark.ReadyLabel)
	}
	admitted(t, p, podOf("", "nodeName: bare, "+twoCPUs))
	p.Steering.NodeAffinity = false
	admitted(t, p, podOf(inExclusive, "nodeName: bare, "+twoCPUs))
	assert.Equal(t, "affinity", admitted(t, p, podOf(inExclusive, twoCPUs)).Spec.Affinity, nil)
}
