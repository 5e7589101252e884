package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

// outline has each container's name and count of exclusive CPUs, and then each refusal's name and reason.
func outline(report *status.Report) string {
	var words []string
	for _, c := range report.Containers {
		words = append(words, fmt.Sprintf("%s:%d", c.Name, c.ExclusiveCPUs.Len()))
	}
	for _, r := range report.Refusals {
		words = append(words, r.Name+":"+r.Reason)
	}
	return strings.Join(words, " ")
}

func TestOrderOfStarting(t *testing.T) {
	for name, c := range map[string]struct {
		role workload.Role
		cpus int64
		want string
	}{
		"an init container gives its CPUs back": {workload.Init, 10, "c1:10"},
		"a sidecar keeps its CPUs":              {workload.Sidecar, 10, "c0:10 c1:no-room"},
		"a refused init container ends it":      {workload.Init, 20, "c0:no-room"},
		"a refused sidecar ends it":             {workload.Sidecar, 20, "c0:no-room"},
		"a refused main container does not":     {workload.Main, 20, "c1:10 c0:no-room"},
	} {
		containers := containersOf(c.cpus, 10)
		containers[0].Role = c.role
		pods := []workload.Pod{podWith("p", "exclusive", containers)}
		assert.Equal(t, name, outline(Place(all.Sources, fleetOf(t, "", small)[0], pods)), c.want)
	}
}

func TestPodLevelResourcesAreNotMultiplied(t *testing.T) {
	pods := parse(t, `
kind: Pod
metadata: {name: p, annotations: {corral.nri.io/pod: exclusive}}
spec:
  resources: {limits: {cpu: 6, memory: 2Gi}, requests: {cpu: 6, memory: 2Gi}}
  containers:
    - name: mesh
    - {name: engine, resources: {limits: {cpu: 4, memory: 1Gi}}}
`)
	assert.Equal(t, "grants", outline(Place(all.Sources, fleetOf(t, "", small)[0], pods)), "engine:4 mesh:2")
}

func TestMoreCPUsThanSharesCanTell(t *testing.T) {
	pods := parse(t, `
kind: Pod
metadata: {name: p, annotations: {corral.nri.io/pod: exclusive}}
spec: {containers: [{name: db, resources: {limits: {cpu: 320, memory: 1Gi}}}]}
`)
	report := Place(all.Sources, fleetOf(t, "", example.Shape{Sockets: 2, CoresPerSocket: 192})[0], pods)
	assert.Equal(t, "grants", outline(report), "db:320")
	assert.Equal(t, "request", report.Containers[0].MilliCPU, 320_000)
}

func TestDevices(t *testing.T) {
	given := podOf("given", "{pool: exclusive, numa: device}", 2)
	given.Containers[0].Devices.AddPCI("0000:af:00.1")
	pods := []workload.Pod{
		given,
		podOf("named", "{pool: exclusive, near: eth1}", 2),
		podOf("missing", "{pool: exclusive, near: eth9}", 2),
	}
	m := fleetOf(t, "", twoNodes)[0]
	assert.Equal(t, "names", DeviceNames(all.Sources, m.Layout.Config(), pods), []string{"0000:af:00.1", "eth1", "eth9"})

	m.Devices = Devices{"0000:af:00.1": 1, "eth1": 1}
	report := Place(all.Sources, m, pods)
	assert.Equal(t, "outline", outline(report), "c0:2 c0:2 c0:bad-request")
	for _, c := range report.Containers {
		assert.Equal(t, "NUMA node of "+c.Pod, c.NUMANodes.String(), "1")
	}
	assert.Mentions(t, errors.New(report.Refusals[0].Message), "eth9")
}

func TestADeviceThatAPluginWillChooseNeedsRoomOnOneNode(t *testing.T) {
	m := fleetOf(t, "", twoNodes)[0]
	asking := func(name string, cpus int64, resource string) workload.Pod {
		p := podOf(name, "{pool: exclusive, numa: device}", cpus)
		p.Containers[0].Extended = map[string]int64{resource: 1}
		return p
	}
	report := Place(all.Sources, m, []workload.Pod{
		asking("wide", int64(m.Layout.Online().Len()/2+2), "intel.com/sriov"),
		asking("fits", 2, "intel.com/sriov"),
		asking("without", 2, "corral.nri.io/exclusive"),
	})
	assert.Equal(t, "outline", outline(report), "c0:2 c0:numa c0:numa")
	assert.Equal(t, "the pod that is placed", report.Containers[0].Pod, "fits")
}

func TestDevicePools(t *testing.T) {
	miscounted := poolerPod("shared-b", 100)
	miscounted.Annotations = map[string]string{
		"nokia.k8s.io/cpus": `[{"container": "c", "processes": [{"process": "x", "pool": "shared-b", "cpus": 200}]}]`,
	}
	type pods = []workload.Pod
	for name, c := range map[string]struct {
		pods pods
		want string
	}{
		"exclusive":      {pods{poolerPod("exclusive-a", 3), poolerPod("exclusive-a", 2)}, "c:3 c:no-room"},
		"shared":         {pods{poolerPod("shared-b", 600), poolerPod("shared-b", 600)}, "c:0 c:no-room"},
		"no such pool":   {pods{poolerPod("exclusive-z", 1)}, "c:no-room"},
		"bad annotation": {pods{miscounted}, "c:bad-request"},
	} {
		assert.Equal(t, name, outline(Place(all.Sources, fleetOf(t, poolerFile, small)[0], c.pods)), c.want)
	}
}

func TestReplicasShareOneWarning(t *testing.T) {
	p := podOf("p", "shared", 1)
	p.Annotations["corral.nri.io/container.c9"] = "exclusive"
	report := Place(all.Sources, fleetOf(t, "", small)[0], []workload.Pod{p, p})
	assert.Equal(t, "warnings", len(report.Warnings), 1)
	assert.Mentions(t, errors.New(report.Warnings[0]), "default/p", "names no container")
}

func TestOtherProjectsManifestsAsTheyAre(t *testing.T) {
	// Katalyst's dedicated sample takes a whole NUMA node, and requests 1 CPU.
	const poolFile = "pools: {exclusive: {type: exclusive, allowUnrequested: true}}"
	m := fleetOf(t, poolFile, example.Shape{Sockets: 2, CoresPerSocket: 8, Threads: 2, NodeMemory: 64 << 30})[0]
	for name, want := range map[string]string{
		"katalyst/dedicated-normal-pod": "exclusive",
		"katalyst/reclaimed-deployment": "reclaimed",
		"katalyst/reclaimed-large-pod":  "reclaimed",
		"katalyst/reclaimed-normal-pod": "reclaimed",
		"katalyst/shared-large-pod":     "shared",
		"katalyst/shared-normal-pod":    "shared",
		"katalyst/shared-unlimited-pod": "shared",
		"koordinator/be-demo":           "reclaimed",
	} {
		report := Place(all.Sources, m, parse(t, string(assert.Sample(t, name+".yaml"))))
		var pools []string
		for _, c := range report.Containers {
			pools = append(pools, c.Pool)
		}
		assert.Equal(t, name, slices.Compact(pools), []string{want})
		assert.Equal(t, name, report.Refusals, []status.Refusal{})
	}
}

func TestSidecarStartsBesideTheDeviceOfALaterContainer(t *testing.T) {
	specs := make([]workload.ContainerSpec, 2)
	for i, name := range []string{"sidecar", "router"} {
		specs[i].Name = name
		specs[i].Written.Limit.MilliCPU = 2000
	}
	specs[0].Role = workload.Sidecar
	specs[1].Devices.AddPCI("0000:af:00.1")
	pod := workload.Pod{Annotations: map[string]string{"corral.nri.io/pod": "{pool: exclusive, scope: pod}"}}
	pod.SetSpec(workload.Written{}, specs)
	m := fleetOf(t, "", twoNodes)[0]
	m.Devices = Devices{"0000:af:00.1": 1}
	report := Place(all.Sources, m, []workload.Pod{pod})
	assert.Equal(t, "outline", outline(report), "router:2 sidecar:2")
	for _, c := range report.Containers {
		assert.Equal(t, "NUMA node of "+c.Name, c.NUMANodes.String(), "1")
	}
}

func TestTooManyExclusiveContainersAreRefusedOnAnyNumberOfMachines(t *testing.T) {
	huge := example.Shape{Sockets: 2, CoresPerSocket: 96, Threads: 2}
	fleet := fleetOf(t, "", huge, huge)
	pods := []workload.Pod{podOf("p", "{pool: exclusive, smt: any}", slices.Repeat([]int64{1}, 257)...)}
	assert.Equal(t, "one machine", outline(Place(all.Sources, fleet[0], pods)), "c256:bad-request")
	assert.Equal(t, "two machines", Compare(all.Sources, fleet, pods).Pods, PodCounts{Unplaced: 1})
}

func TestPodThatPinsNoContainerIsWarnedOf(t *testing.T) {
	const (
		pod      = "{kind: Pod, metadata: {name: p, annotations: {corral.nri.io/pod: exclusive, %s}}, spec: {%s}}"
		half     = "containers: [{name: a}, {name: b, resources: {requests: {cpu: 1500m}}}]"
		katalyst = "katalyst.kubewharf.io/qos_level: dedicated_cores"
	)
	for _, c := range []struct{ annotation, spec, want string }{
		{"", "resources: {requests: {cpu: 4}}, containers: [{name: a}]", "set spec.resources.limits.cpu"},
		{"", "containers: [{name: a, resources: {request: {cpu: 4}}}]", `"a" requests no CPU`},
		{"", half, `"b" requests 1500m, which is not a whole number of CPUs; request 2`},
		{"", "resources: {limits: {cpu: 4}}, containers: [{name: a}]", ""},
		{"", "containers: [{name: a}, {name: b, resources: {requests: {cpu: 2}}}]", ""},
		{"corral.nri.io/container.a: shared", "containers: [{name: a}]", ""},
		{katalyst, "containers: [{name: a, resources: {requests: {cpu: 1500m}}}]", ""},
	} {
		report := Place(all.Sources, fleetOf(t, "", small)[0], parse(t, fmt.Sprintf(pod, c.annotation, c.spec)))
		got := strings.Join(report.Warnings, "\n")
		if len(report.Refusals) > 0 || !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s %s: got %q and %v, want %q", c.annotation, c.spec, got, report.Refusals, c.want)
		}
	}
}
