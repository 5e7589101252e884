package all

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const (
	topologyKey = "scheduling.koordinator.sh/numa-topology-spec"
	evictionKey = "koordinator.sh/eviction-policy"
)

// warns checks that a pod runs with one warning, which a node and the webhook word alike.
func (n *node) warns(t *testing.T, pod *workload.Pod, words string) {
	t.Helper()
	result := n.resolve(pod)
	assert.OK(t, result.Err)
	notes := result.QoS.Unsupported
	if len(notes) != 1 || !strings.Contains(notes[0], words) {
		t.Errorf("%v %v: got the warnings %q, want one with %q", pod.Labels, pod.Annotations, notes, words)
	}
	assert.Equal(t, "the findings", Sources.Check(n.cfg, pod), request.Warnings(notes))
}

func TestBadSettingOfKoordinatorsIsReported(t *testing.T) {
	n := newNode(t, usualPools)
	for _, c := range []struct{ class, key, value, want string }{
		{"lsr", "a", "b", `did you mean "LSR"?`},
		{"LS", specKey, `{}`, "needs the label"},
		{"LSR", specKey, `{"preferedCPUBindPolicy": "FullPCPUs"}`, `field "preferedCPUBindPolicy"`},
		{"BE", topologyKey, `{}`, "needs the label"},
		{"", topologyKey, `{}`, "needs the label"},
		{"LS", topologyKey, `{"numaTopologyPolicy": "Restricted"}`, "only SingleNUMANode"},
		{"LSR", topologyKey, `{"singleNUMANodeExclusive": "Required"}`, `field "singleNUMANodeExclusive"`},
		{"LSR", statusKey, `{"cpuset": "1-"}`, statusKey + " has no effect"},
		{"BE", resourcesKey, `{`, resourcesKey + " has no effect"},
		{"BE", resourcesKey, `{"containers": {"app": {"limits": {"kubernetes.io/batch-cpu": "a"}}}}`, `"a" is no quantity`},
		{"LS", burstKey, `{"policy": "Auto"}`, `did you mean "auto"?`},
		{"LS", burstKey, `{"cfsQuotaBurstPercent": 99}`, "cfsQuotaBurstPercent is 99"},
		{"LS", burstKey, `{"sharePoolThresholdPercent": 10}`, `field "sharePoolThresholdPercent"`},
		{"", burstKey, `auto`, burstKey + " has no effect"},
		{"LS", memoryQoSKey, `{"policy": "None"}`, `did you mean "none"?`},
		{"LS", memoryQoSKey, `{"throttlingPercent": 101}`, "throttlingPercent is 101"},
		{"LS", memoryQoSKey, `{"throttlingPercent": "1"}`, memoryQoSKey + " has no effect"},
		{"LS", memoryQoSKey, `{"throttling": 1}`, `field "throttling"`},
		{"BE", evictionKey, `BECPUEvict`, "never evicted"},
		{"BE", evictionKey, `["BECPUEvict", "MemoryEvict"]`, `word "MemoryEvict"`},
		{"", "node.koordinator.sh/resctrl", `{}`, `annotation "node.koordinator.sh/resctrl" has no effect`},
		{"LS", "koordinator.sh/networkQOS", `{}`, `annotation "koordinator.sh/networkQOS" has no effect`},
		{"LS", "Koordinator.sh/cpuburst", `{}`, `did you mean "koordinator.sh/cpuBurst"?`},
	} {
		n.warns(t, inClass(c.class, app(2000, text{c.key: c.value})), c.want)
	}
	pod := app(100, text{"notkoordinator.sh/a": "", "koordinator.sh": ""})
	pod.Labels = text{"koordinator.sh/priority": "1"}
	n.warns(t, pod, `label "koordinator.sh/priority" has no effect`)
}

func TestBadSettingOfKatalystsIsReported(t *testing.T) {
	n := newNode(t, usualPools)
	for _, c := range []struct{ level, enhancement, want string }{
		{katalyst.Shared, `{"numa_binding": "True"}`, `numa_binding: unknown value "True"; did you mean "true"?`},
		{katalyst.Dedicated, `{"numa_exclusive": "yes"}`, `numa_exclusive: unknown value "yes"`},
		{katalyst.Shared, `{"cpu_burst_policy": "Static"}`, `did you mean "static"?`},
		{katalyst.Shared, `{"cpu_burst_policy": "static", "cpu_burst_percent": "NaN"}`, "no percentage"},
		{katalyst.Reclaimed, `{"suppression_tolerance_rate": "abc"}`, `"abc" is no ratio`},
		{katalyst.Reclaimed, `{"rss_overuse_threshold": "-1"}`, `"-1" is no ratio`},
		{katalyst.Shared, `{"rss_overuse_threshold": "2"}`, "without reclaimed_cores"},
		{katalyst.Shared, `{"cpu_burst_percent": "20"}`, "without cpu_burst_policy"},
		{katalyst.Dedicated, `{"numa_exclusive": "true"}`, "without dedicated_cores and numa_binding"},
		{katalyst.Reclaimed, `{"cpuset_pool": "web"}`, "without shared_cores"},
		{katalyst.System, numaBinding, "another level"},
	} {
		n.warns(t, atLevel(c.level, c.enhancement), c.want)
	}
	n.warns(t, app(100, text{"katalyst.kubewharf.io/qos-level": ""}), `did you mean "`+katalyst.LevelKey)
	n.warns(t, app(100, text{"katalyst.kubewharf.io/network_enhancement": "{}"}), "network_enhancement")
	newNode(t, `katalyst: {defaults: {numa_binding: "on"}}`).warns(t, atLevel(katalyst.Shared, ""), `value "on"`)

	none := atLevel(katalyst.Shared, `{"cpu_burst_policy": "static", "cpu_burst_percent": "0"}`)
	assert.Equal(t, "a burst of 0", n.gives(t, none, "shared").QoS.BurstPercent, new(0))
}

func TestResourcesThatMisleadAreReported(t *testing.T) {
	n := newNode(t, usualPools)
	for resource, want := range (text{
		"kubernetes.io/mid-cpu":    "stays Pending",
		"kubernetes.io/mid-memory": "stays Pending",
		katalyst.ReclaimedCPU:      "both cpu and",
		katalyst.ReclaimedMemory:   "both memory and",
	}) {
		pod := atLevel(katalyst.Reclaimed, "")
		assert.Equal(t, "the findings without it", len(Sources.Check(n.cfg, pod)), 0)
		pod.Containers[0].Extended = map[string]int64{resource: 1}
		assert.Mentions(t, errors.New(fmt.Sprint(Sources.Check(n.cfg, pod))), resource, want)
	}
}

func TestKoordinatorsNUMAPolicies(t *testing.T) {
	const anywhere, single = "{pool: exclusive, cpus: 2}", "{pool: exclusive, cpus: 2, numa: single}"
	aligned := func(class, policy string) *workload.Pod {
		return inClass(class, app(2000, text{topologyKey: `{"numaTopologyPolicy": "` + policy + `"}`}))
	}
	n := newNode(t, usualPools)
	for _, c := range []struct {
		pods, nodes, placement string
		most                   allocator.NodeLimit
	}{
		{"", "", anywhere, allocator.AnyNumber},
		{"BestEffort", "", anywhere, allocator.AnyNumber},
		{"Restricted", "", anywhere, allocator.FewestPossible},
		{"", "Restricted", anywhere, allocator.FewestPossible},
		{"SingleNUMANode", "", single, allocator.OneOnly},
		{"SingleNUMANode", "SingleNUMANode", single, allocator.OneOnly},
		{"", "SingleNUMANode", anywhere, allocator.OneOnly},
	} {
		n.Hints.NUMAPolicy = c.nodes
		assert.Equal(t, fmt.Sprint(c), n.gives(t, aligned("LSR", c.pods), c.placement).Request.MostNodes, c.most)
		service := n.gives(t, aligned("LS", c.pods), "shared")
		assert.Equal(t, fmt.Sprint("LS under ", c), service.Request.OneNode, c.most == allocator.OneOnly)
	}
	n.Hints.NUMAPolicy = "SingleNUMANode"
	n.refuses(t, aligned("LSR", "Restricted"), "use another node")
	n.refuses(t, aligned("LSR", "SingleNumaNode"), topologyKey, `did you mean "SingleNUMANode"?`)
	n.refuses(t, inClass("LSR", app(2000, text{topologyKey: "Restricted"})), topologyKey, "write {")
	n.refuses(t, inClass("LSR", app(2000, text{native.PodKey: "{pool: exclusive, numa: spread}"})), "different CPUs")
}
