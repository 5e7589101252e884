package webhook

import (
	"fmt"
	"testing"

	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestANodesOwnPodsDoNotWaitForCorral(t *testing.T) {
	const (
		daemonSet = "ownerReferences: [{kind: DaemonSet, controller: true}],"
		network   = "hostNetwork: true, priority: 2000001000,"
		waits     = "annotations: {" + mark.Tolerant + ": 'false'}"
	)
	p := policy(t, map[string]string{"pools.yaml": pools})
	for _, c := range []struct{ name, metadata, spec, units, tolerant string }{
		{name: "an ordinary pod", units: "25"},
		{name: "a DaemonSet's", metadata: daemonSet},
		{name: "on the host's network", spec: "hostNetwork: true,"},
		{name: "critical", spec: "priority: 2000000000,"},
		{name: "kube-proxy", metadata: daemonSet, spec: network, tolerant: "true"},
		{name: "one that asks for its pool", metadata: daemonSet + placed("web"), units: "25"},
		{name: "one that wants to wait", metadata: daemonSet + waits, spec: network, tolerant: "false"},
	} {
		got, err := admit(t, p, fmt.Sprintf(
			"{metadata: {labels: {tier: web}, %s}, spec: {%s containers: [{name: app, resources: {requests: {cpu: 250m}}}]}}",
			c.metadata, c.spec))
		assert.OK(t, err)
		assert.Equal(t, c.name+": units", limits(&got.Spec.Containers[0])["web"], c.units)
		assert.Equal(t, c.name+": exempt", got.Annotations[mark.Tolerant], c.tolerant)
	}
}

func TestInitContainerHasUnitsOnlyIfTheyCount(t *testing.T) {
	got, err := admit(t, policy(t, map[string]string{"pools.yaml": pools}), `
metadata: {labels: {tier: web}}
spec:
  initContainers:
    - {name: small, resources: {requests: {cpu: 1}}}
    - {name: large, resources: {requests: {cpu: 2}}}
    - {name: sidecar, restartPolicy: Always, resources: {requests: {cpu: 100m}}}
  containers: [{name: app, resources: {requests: {cpu: 1}}}]`)
	assert.OK(t, err)
	for i, want := range []string{"", "200", "10"} {
		c := &got.Spec.InitContainers[i]
		assert.Equal(t, c.Name, limits(c)["web"], want)
	}
}

// requesting returns a container with a CPU request.
func requesting(name, cpu string) string {
	return fmt.Sprintf("{name: %s, resources: {requests: {cpu: %s}}}", name, cpu)
}

const (
	inRT      = "annotations: {corral.nri.io/pod: rt}"
	inWeb     = "annotations: {corral.nri.io/pod: web}"
	asSet     = "annotations: {corral.nri.io/pod: '{pool: rt, scope: pod}'}"
	podOfFour = "resources: {requests: {cpu: 4}, limits: {cpu: 4}}, "
)

func TestPodsFigureIsChargedOnce(t *testing.T) {
	const (
		twoBare = "containers: [{name: a}, {name: b}]"
		lsr     = "labels: {koordinator.sh/qosClass: LSR}, " + inRT
		mixed   = "annotations: {corral.nri.io/pod: '{pool: rt, cpus: 2, shared: web}'}"
		sidecar = "{name: s, restartPolicy: Always}"
	)
	p := policy(t, map[string]string{"pools.yaml": pools})
	p.Files[0].Pool("rt").AllowUnrequested = true // for the option shared beside a limit
	for _, c := range []struct {
		name, metadata, spec, pool string
		want                       []string
	}{
		{
			name: "bare containers", metadata: inRT, pool: "rt", want: []string{"4", ""},
			spec: podOfFour + twoBare,
		},
		{
			name: "beside one with CPUs of its own", metadata: inRT, pool: "rt", want: []string{"2", "2", ""},
			spec: podOfFour + "containers: [{name: a}, " + requesting("own", "2") + ", {name: b}]",
		},
		{
			name: "after a sidecar and an init container", metadata: inRT, pool: "rt", want: []string{"4", "", "", ""},
			spec: podOfFour + "initContainers: [" + sidecar + ", {name: i}], " + twoBare,
		},
		{
			name: "an init container that sets the figure", metadata: inRT, pool: "rt", want: []string{"4", "2"},
			spec: "initContainers: [" + requesting("i", "4") + "], containers: [" + requesting("a", "2") + "]",
		},
		{
			name: "in a shared pool", metadata: inWeb, pool: "web", want: []string{"300", "", "100"},
			spec: podOfFour + "containers: [{name: a}, {name: b}, " + requesting("own", "1") + "]",
		},
		{
			name: "what exclusive CPUs leave to a shared pool", metadata: mixed, pool: "web", want: []string{"200", ""},
			spec: "resources: {limits: {cpu: 6}}, " + twoBare,
		},
		{
			name: "a set", metadata: asSet, pool: "rt", want: []string{"", "", "4", ""},
			spec: podOfFour + "initContainers: [" + sidecar + ", " + requesting("i", "3") + "], " +
				"containers: [" + requesting("a", "2") + ", {name: b}]",
		},
		{
			name: "a set of the containers' sum, in whole cores", metadata: asSet, pool: "rt", want: []string{"4", ""},
			spec: "containers: [" + requesting("a", "100m") + ", " + requesting("b", "2") + "]",
		},
		{
			name: "a grant for the whole pod", metadata: lsr, pool: "rt", want: []string{"4", ""},
			spec: "priority: 9000, " + podOfFour + "containers: [" + requesting("a", "1") + ", {name: b}]",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			pod, err := admit(t, p, podOf(c.metadata, c.spec))
			assert.OK(t, err)
			var got []string
			for container := range podspec.Containers(pod) {
				got = append(got, limits(container)[c.pool])
			}
			assert.Equal(t, "units", got, c.want)
		})
	}
}
