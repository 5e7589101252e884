package scenarios

import (
	"slices"
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
	"github.com/corral-nri/corral/internal/workload"
)

const (
	level        = "katalyst.kubewharf.io/qos_level"
	memoryExtras = "katalyst.kubewharf.io/memory_enhancement"
	resourceSpec = "scheduling.koordinator.sh/resource-spec"
)

// speaking makes a pod of so many CPUs, from its Koordinator class and its annotations: key, value, key, value.
func (n *node) speaking(cpus float64, class string, annotations ...string) *nri.Pod {
	p := nri.PodSpec{
		MilliCPU:    int64(1000 * cpus),
		Labels:      map[string]string{"koordinator.sh/qosClass": class},
		Annotations: map[string]string{},
	}
	for i := 0; i < len(annotations); i += 2 {
		p.Annotations[annotations[i]] = annotations[i+1]
	}
	return n.runPod(p)
}

func TestPodSharesOneGrantUntilItEnds(t *testing.T) {
	onEach(t, withCgroups(), func(t *testing.T, n *node) {
		neighbour := n.shared()
		batch := n.run(n.speaking(0, "BE"), milli(0))
		pod := n.speaking(4, "LSR")
		setup := n.run(pod, named("setup", milli(100)))
		had := setup.Actual().CPUs
		assert.OK(t, setup.Stop())
		n.holds(n.exclusive(2), 2)
		app := n.run(pod, milli(3500))
		sidecar := n.run(pod, named("sidecar", milli(500)))
		for range 2 {
			n.runsOn(app, had)
			n.runsOn(sidecar, had)
			n.holds(sidecar, 4, neighbour, batch)
			n.restart()
		}
		assert.OK(t, app.Stop())
		n.holds(sidecar, 4, neighbour, batch)
		assert.OK(t, pod.Remove())
		assert.Equal(t, "the shared CPUs", cpus(neighbour).Size(), 14)
	})
}

func TestKoordinatorsBindPolicies(t *testing.T) {
	m := example.Generate(example.Shape{CoresPerSocket: 6, Threads: 2})
	for i := range m.Cores {
		m.Cores[i] = list([]string{"0-1", "2-3", "4-5", "6-7", "8-9", "10-11"}[i])
	}
	n := bareNode(t, plain, m).start("reserved: {cpus: []}")
	try := func(cpus float64, spec string) (string, error) {
		pod := n.speaking(cpus, "LSE", resourceSpec, spec)
		defer func() { assert.OK(t, pod.Remove()) }()
		c, err := pod.Run(milli(int64(1000 * cpus)))
		if err != nil {
			return "", err
		}
		return c.Actual().CPUs, nil
	}
	for spec, want := range map[string]string{
		`{"preferredCPUBindPolicy":"FullPCPUs","preferredCPUExclusivePolicy":"PCPULevel"}`: "0-3",
		`{"preferredCPUBindPolicy":"SpreadByPCPUs"}`:                                       "0,2,4,6",
	} {
		got, err := try(4, spec)
		assert.OK(t, err)
		assert.Equal(t, spec, got, want)
	}
	got, _ := try(8, `{"preferredCPUBindPolicy":"SpreadByPCPUs"}`)
	assert.Equal(t, "a preference that cannot be met", got, "0-7")
	_, err := try(8, `{"requiredCPUBindPolicy":"SpreadByPCPUs"}`)
	assert.Mentions(t, err, "asked for 8")
	_, err = try(1.5, "{}")
	assert.Mentions(t, err, "whole number")
	_, err = try(2, `{"preferredCPUBindPolicy":"FullPCPU"}`)
	assert.Mentions(t, err, `"FullPCPUs"`)
	assert.OK(t, n.agent().SetFacts(t.Context(), &workload.Facts{Hints: workload.NodeHints{BindPolicy: "SpreadByPCPUs"}}))
	got, _ = try(2, "{}")
	assert.Equal(t, "by the node's label", got, "0,2")
}

func TestNUMANodeLevelKeepsPodsApart(t *testing.T) {
	n := newNode(t, plain)
	apart := func() *container {
		return n.run(n.speaking(2, "LSR", resourceSpec, `{"preferredCPUExclusivePolicy":"NUMANodeLevel"}`), whole(2))
	}
	first := apart()
	second := apart()
	n.holds(first, 2)
	n.holds(second, 2)
	nodes := []string{n.statusOf(first).NUMANodes.String(), n.statusOf(second).NUMANodes.String()}
	slices.Sort(nodes)
	assert.Equal(t, "their NUMA nodes", nodes, []string{"0", "1"})
	n.holds(apart(), 2)
}

func TestKatalystsDedicatedPods(t *testing.T) {
	n := newNode(t, plain)
	const wholeNode = `{"numa_binding": "true", "numa_exclusive": "true"}`
	neighbour := n.shared()
	pod := n.speaking(2.6, "",
		level, "dedicated_cores",
		memoryExtras, `{"numa_binding": "true"}`,
		request.DedicatedKey, `{"cpus":2,"init":["setup"]}`,
	)
	n.runsOn(n.run(pod, named("setup", whole(1))), all)
	bound := n.run(pod, milli(1500))
	n.holds(bound, 2, neighbour)
	n.runsOn(n.run(pod, named("sidecar", milli(1100))), bound.Actual().CPUs)
	assert.Equal(t, "its memory", bound.Actual().Mems, "0")

	alone := n.run(n.speaking(4, "", level, "dedicated_cores", memoryExtras, wholeNode), whole(4))
	for range 2 {
		n.runsOn(alone, "4-7,12-15")
		n.holds(alone, 8, neighbour, bound)
		n.restart()
	}
	_, err := n.speaking(1, "", level, "dedicated_cores", memoryExtras, wholeNode).Run(whole(1))
	assert.Mentions(t, err, "whole NUMA nodes")
	assert.OK(t, alone.Pod.Remove())
	tooLarge := n.speaking(9, "", level, "dedicated_cores", memoryExtras, `{"numa_binding": "true"}`)
	n.refusesFor(allocator.NUMA, tooLarge, whole(9))
	n.holds(n.run(n.speaking(1, "", level, "dedicated_cores", request.DedicatedKey, `{"cpus":8}`), whole(1)), 1)
}

func TestKatalystsSharedPods(t *testing.T) {
	n := newNode(t, plain, `pools: {web: {type: shared, cpus: "7,15"}}
katalyst: {aliases: {reclaimed_cores: {example.com/tier: batch}}}`)
	const cpuExtras = "katalyst.kubewharf.io/cpu_enhancement"
	n.runsOn(n.run(n.speaking(1, "", cpuExtras, `{"cpuset_pool": "web"}`), whole(1)), "7,15")
	n.runsOn(n.run(n.speaking(1, "", level, "system_cores", cpuExtras, `{"cpuset_pool": "w"}`), whole(1)), "7,15")
	aliased := n.run(n.speaking(0, "", "example.com/tier", "batch"), milli(0))
	assert.Equal(t, "the pool by an alias", n.statusOf(aliased).Pool, "reclaimed")
	bound := func() *container {
		return n.run(n.speaking(3, "", memoryExtras, `{"numa_binding": "true", "oom_priority": "1"}`), whole(3))
	}
	first := bound()
	second := bound()
	for range 2 {
		n.runsOn(first, "0-3,8-11")
		n.runsOn(second, "4-6,12-14")
		assert.Equal(t, "its memory", second.Actual().Mems, "1")
		n.restart()
	}
	const warning = `Katalyst's enhancement "oom_priority" has no effect in corral`
	assert.Equal(t, "its first warning", n.statusOf(first).Warnings[0], warning)
	for value, want := range map[string]string{
		`{"cpuset_pool": "db"}`:  `no shared pool "db"`,
		`{"numa_binding": true}`: "object of strings",
	} {
		_, err := n.speaking(1, "", cpuExtras, value).Run(whole(1))
		assert.Mentions(t, err, want)
	}
}

func TestDialectsInConflictAreBothNamed(t *testing.T) {
	n := newNode(t, plain, `pools: {rt: {type: exclusive, cpus: "7,15"}}`)
	_, err := n.speaking(2, "BE", level, "dedicated_cores").Run(whole(2))
	assert.Mentions(t, err, "qosClass: BE", "qos_level: dedicated_cores")
	_, err = n.speaking(2, "LS", native.PodKey, "exclusive").Run(whole(2))
	assert.Mentions(t, err, "qosClass: LS", native.PodKey)
	n.run(n.speaking(0, "BE", level, "reclaimed_cores"), milli(0))
	n.runsOn(n.run(n.speaking(2, "LSR", native.PodKey, "rt"), milli(500)), "7,15")
}

func TestNamespaceLimitsHoldInEveryDialect(t *testing.T) {
	n := newNode(t, plain, `pools:
  exclusive: {type: exclusive, maxPerNamespace: 4}
  batch: {type: reclaimed, namespaces: [jobs]}`)
	for _, pod := range []*nri.Pod{n.speaking(6, "LSE"), n.speaking(6, "", level, "dedicated_cores")} {
		n.refusesFor(allocator.NamespaceLimit, pod, whole(1))
	}
	// Every refusal of whole NUMA nodes has the same reason, so only the message names the limit.
	const wholeNode = `{"numa_binding": "true", "numa_exclusive": "true"}`
	_, err := n.speaking(1, "", level, "dedicated_cores", memoryExtras, wholeNode).Run(whole(1))
	assert.Mentions(t, err, "maxPerNamespace")
	for _, pod := range []*nri.Pod{n.speaking(0, "BE"), n.speaking(0, "", level, "reclaimed_cores")} {
		n.refusesFor(allocator.Namespace, pod, milli(0))
	}
}

func TestBatchStaysOffTheSiblingOfAnExclusiveCPU(t *testing.T) {
	n := newNode(t, plain)
	batch := n.run(n.pod("reclaimed"), milli(100))
	service := n.shared()
	holder := n.run(n.pod("{pool: exclusive, smt: any}"), whole(1))
	n.runsOn(batch, rest(holder))
	assert.Equal(t, "a service's CPUs", cpus(service).Size(), 15)
}

func TestBestEffortIsBatchOnlyUnderKoordinatorsSettings(t *testing.T) {
	n := newNode(t, plain)
	c := n.run(n.runPod(nri.PodSpec{QoS: "besteffort"}), milli(0))
	assert.Equal(t, "its pool", n.statusOf(c).Pool, "shared")
	assert.OK(t, n.agent().SetFacts(t.Context(), &workload.Facts{Hints: workload.NodeHints{BestEffortIsBatch: true}}))
	assert.Equal(t, "its pool", n.statusOf(c).Pool, "reclaimed")
}
