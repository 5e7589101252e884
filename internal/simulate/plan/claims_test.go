package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

const (
	claimPool  = "pools: {claims: {type: exclusive, countPerNUMA: 8, dra: true}}"
	socketPool = "pools: {claims: {type: exclusive, countPerNUMA: 8, dra: true, groupBy: socket}}"
	gpuRequest = "{name: gpu, exactly: {deviceClassName: gpu.a.io}}"
	sameNode   = "constraints: [{matchAttribute: resource.kubernetes.io/numaNode}]"
	otherNodes = "constraints: [{distinctAttribute: resource.kubernetes.io/numaNode}]"
)

var withSMT = example.Shape{Sockets: 2, CoresPerSocket: 8, Threads: 2}

func cpuRequest(name, amount string) string {
	return fmt.Sprintf("{name: %s, exactly: {deviceClassName: dra.cpu, capacity: {requests: {dra.cpu/cpu: %s}}}}",
		name, amount)
}

// claimants are the replicas of a pod whose container c requests some CPUs, and has a claim of its own.
func claimants(replicas, cpus int, rest string, requests ...string) string {
	return fmt.Sprintf(`
kind: ResourceClaimTemplate
metadata: {name: t}
spec: {spec: {devices: {requests: [%s], %s}}}
---
kind: Deployment
metadata: {name: p}
spec:
  replicas: %d
  template:
    spec:
      resourceClaims: [{name: own, resourceClaimTemplateName: t}]
      containers: [{name: c, resources: {requests: {cpu: %d}, claims: [{name: own}]}}]
`, strings.Join(requests, ", "), rest, replicas, cpus)
}

// pinsOf has each container's count of exclusive CPUs and its NUMA nodes.
func pinsOf(report *status.Report) string {
	var pins []string
	for _, c := range report.Containers {
		pins = append(pins, fmt.Sprintf("%d@%s", c.ExclusiveCPUs.Len(), c.NUMANodes))
	}
	return strings.Join(pins, " ")
}

func TestClaimsGetTheGroupsThatTheSchedulerWouldChoose(t *testing.T) {
	two := cpuRequest("a", "2")
	fallback := "{name: a, firstAvailable: [" +
		"{name: large, deviceClassName: dra.cpu, capacity: {requests: {dra.cpu/cpu: 6}}}," +
		"{name: small, deviceClassName: dra.cpu}]}"
	for name, c := range map[string]struct {
		poolFile, manifests    string
		gpus                   []int
		pins, refusal, warning string
	}{
		"the first group that fits": {
			manifests: claimants(3, 6, "", cpuRequest("a", "6")),
			pins:      "6@0 6@1",
			refusal:   "free: 2 CPUs in cpudevnuma000, 2 CPUs in cpudevnuma001",
		},
		"whole cores": {manifests: claimants(3, 4, "", cpuRequest("a", "2500m")), pins: "4@0 4@0 4@1"},
		"fallbacks":   {manifests: claimants(3, 6, "", fallback), pins: "6@0 6@1 2@0"},
		"a count": {
			manifests: claimants(1, 4, "", "{name: a, exactly: {deviceClassName: dra.cpu, count: 2}}"),
			pins:      "4@0-1",
		},
		"two requests":          {manifests: claimants(1, 4, "", two, cpuRequest("b", "2")), pins: "4@0"},
		"two distinct requests": {manifests: claimants(1, 4, otherNodes, two, cpuRequest("b", "2")), pins: "4@0-1"},
		"beside a GPU": {
			manifests: claimants(3, 2, sameNode, two, gpuRequest),
			gpus:      []int{1, 1},
			pins:      "2@1 2@1",
			refusal:   "0 of gpu.a.io on NUMA node 1",
		},
		"a GPU whose place is not known": {
			manifests: claimants(1, 2, sameNode, two, gpuRequest),
			pins:      "2@0",
			warning:   "give --device gpu.a.io=PLACE",
		},
		"a socket has no NUMA node": {
			poolFile:  socketPool,
			manifests: claimants(1, 2, sameNode, two, gpuRequest),
			gpus:      []int{1},
			refusal:   "given the constraint on resource.kubernetes.io/numaNode",
		},
		"more than a group has, whatever the constraint": {
			manifests: claimants(1, 10, sameNode, cpuRequest("a", "10"), gpuRequest),
			gpus:      []int{1},
			refusal:   `the claim "own", which asks for 10 CPUs in one group; free: 8 CPUs in`,
		},
		"more groups than there are": {
			manifests: claimants(1, 6, "", "{name: a, exactly: {deviceClassName: dra.cpu, count: 3}}"),
			refusal:   "asks for a core in each of 3 groups; free",
		},
		"only the constraint is in the way": {
			manifests: claimants(1, 12, sameNode, cpuRequest("a", "6"), cpuRequest("b", "5500m")),
			refusal:   "6 CPUs in one group and 5.5 CPUs in one group, given the constraint on",
		},
		"too small a request": {manifests: claimants(1, 3, "", cpuRequest("a", "3")), refusal: "is 3, and must be 4"},
		"no pool":             {poolFile: "pools: {}", manifests: claimants(1, 2, "", two), refusal: "dra: true"},
		"options": {
			manifests: claimants(1, 4, "config: [{opaque: {driver: dra.cpu, parameters: {smt: one-per-core}}}]",
				cpuRequest("a", "4")),
			pins: "2@0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := fleetOf(t, cmp.Or(c.poolFile, claimPool), withSMT)[0]
			if c.gpus != nil {
				m.Plugins = Plugins{"gpu.a.io": c.gpus}
			}
			report := Place(all.Sources, m, parse(t, c.manifests))
			assert.Equal(t, "the pins", pinsOf(report), c.pins)
			assert.Equal(t, "the claims", len(report.Claims), len(report.Containers))
			var refusals []string
			for _, refusal := range report.Refusals {
				refusals = append(refusals, refusal.Message)
			}
			wantOnly(t, "refusals", refusals, c.refusal)
			wantOnly(t, "warnings", WarningsOf(report), c.warning)
		})
	}
}

// wantOnly expects one message that has some words, or for "" none.
func wantOnly(t *testing.T, what string, messages []string, words string) {
	t.Helper()
	if len(messages) != min(len(words), 1) || !strings.Contains(strings.Join(messages, ""), words) {
		t.Errorf("the %s are %q, want %q", what, messages, words)
	}
}

func TestOnlyTheContainersThatNameItsCPUsRunOnAClaim(t *testing.T) {
	pods := parse(t, `
kind: ResourceClaim
metadata: {name: both}
spec: {devices: {requests: [`+cpuRequest("cores", "2")+", "+gpuRequest+`]}}
---
kind: Pod
metadata: {name: p}
spec:
  resourceClaims: [{name: own, resourceClaimName: both}]
  containers:
    - {name: a, resources: {requests: {cpu: 2}, claims: [{name: own}]}}
    - {name: b, resources: {claims: [{name: own, request: cores}]}}
    - {name: c, resources: {claims: [{name: own, request: gpu}]}}
`)
	report := Place(all.Sources, fleetOf(t, claimPool, withSMT)[0], pods)
	assert.Equal(t, "the containers", outline(report), "a:2 b:2 c:0")
	assert.Equal(t, "the CPUs of b", report.Containers[1].CPUs, report.Containers[0].CPUs)
}

func TestClaimsGoToTheMachinesThatHaveRoom(t *testing.T) {
	pods := parse(t, claimants(5, 6, "", cpuRequest("a", "6")))
	result := Compare(all.Sources, fleetOf(t, claimPool, withSMT, withSMT), pods)
	want := PodCounts{Placed: 4, Unplaced: 1}
	assert.Equal(t, "with the extender", result.Pods, want)
	assert.Equal(t, "without", result.Spreading.Pods, want)
}

func TestPodsOfOneClaimGoToOneMachine(t *testing.T) {
	shared := strings.NewReplacer(
		"kind: ResourceClaimTemplate", "kind: ResourceClaim",
		"spec: {spec: {devices", "spec: {devices",
		", }}}", "}}",
		"resourceClaimTemplateName", "resourceClaimName",
	).Replace(claimants(2, 2, "", cpuRequest("a", "2")))
	outcome := Compare(all.Sources, fleetOf(t, claimPool, withSMT, withSMT), parse(t, shared)).Spreading
	assert.Equal(t, "the pods", outcome.Pods, PodCounts{Placed: 1, Refused: 1})
	assert.Equal(t, "the machine that refuses the second", outcome.Refusals[0].Machine, outcome.Containers[0].Machine)
}

func TestAHopelessSearchForDevicesEnds(t *testing.T) {
	var requests []string
	for i := range 31 {
		requests = append(requests, fmt.Sprintf("{name: g%d, exactly: {deviceClassName: gpu.a.io}}", i))
	}
	m := fleetOf(t, claimPool, withSMT)[0]
	m.Plugins = Plugins{"gpu.a.io": slices.Repeat([]int{0, 1}, 32)}
	report := Place(all.Sources, m, parse(t, claimants(1, 10, "", append(requests, cpuRequest("a", "10"))...)))
	wantOnly(t, "refusals", []string{report.Refusals[0].Message}, "in 20000 tries")
}
