package scenarios

import (
	"strings"
	"testing"

	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
)

func TestUnpaidGrantsStayAndAreNamed(t *testing.T) {
	const wholeNode = `{"numa_binding": "true", "numa_exclusive": "true"}`
	n := newNode(t, plain, generous)
	both := n.run(n.pod("{pool: exclusive, shared: shared}"), whole(2))
	alone := n.run(n.speaking(1, "", level, "dedicated_cores", memoryExtras, wholeNode), whole(1))
	n.reload("")
	n.restart()

	n.runsOn(alone, "4-7,12-15")
	contains(t, "its warnings", strings.Join(n.statusOf(alone).Warnings, "\n"), "new pod", "request 4 CPUs")
	assert.Equal(t, "the CPUs beside the shared pool", n.statusOf(both).ExclusiveCPUs.Len(), 2)
	refusal := n.statusOf(both).RestartRefusal
	if refusal == nil {
		t.Fatal("the status does not say that a restart would be refused")
	}
	contains(t, "the refusal", refusal.Message, "void its CPU limit")
}

func TestResizeThatUnpinsIsExplained(t *testing.T) {
	n := newNode(t, plain)
	c := n.run(n.speaking(1, "", native.PodKey, "exclusive"), whole(1))
	assert.OK(t, c.Update(milli(1200).Resources))
	contains(t, "the explanation", strings.Join(n.statusOf(c).Why, " "), native.PodKey, "passes it over", "1200m")
	placements := n.status().Placements
	assert.Equal(t, "the pool of the last placement", placements[len(placements)-1].Pool, "shared")
}

func TestForgeryEarnsNothingAtAdoption(t *testing.T) {
	onEach(t, nri.Flavors(), func(t *testing.T, n *node) {
		n.reload(`web: {type: shared, cpus: "6-7,14-15"}, exclusive: {type: exclusive, maxPerNamespace: 1}`)
		forging := func(annotation, cpus string, milliCPU int64) *container {
			return n.run(n.pod(annotation), spec{
				Resources:   nri.CPU(milliCPU, 0),
				Env:         map[string]string{"CORRAL_CPUS": cpus, "CORRAL_POOL": "exclusive"},
				Annotations: map[string]string{"corral.nri.io/lifted-quota": "100000"},
			})
		}
		var waiting, ordinary *container
		n.restart(func() {
			waiting = forging("{pool: exclusive, shared: shared}", "1,9", 2000)
			ordinary = forging("web", "6-7,14-15", 100)
		})
		for range 2 {
			assert.OK(t, n.Nudge())
			n.restart()
			assert.Equal(t, "what the waiting one holds", n.statusOf(waiting).ExclusiveCPUs.String(), "")
			assert.Equal(t, "what the ordinary one holds", n.statusOf(ordinary).ExclusiveCPUs.String(), "")
		}
	})
}

func TestSmallerCachesServeWhereALargeOneIsNotPaidFor(t *testing.T) {
	m := example.Generate(example.Shape{CoresPerSocket: 12})
	m.L3 = []cpuset.CPUSet{list("0-1"), list("2-7"), list("8-9"), list("10-11")}
	n := bareNode(t, plain, m).start("")
	const ownCache = "{pool: exclusive, l3: exclusive}"
	n.runsOn(n.run(n.pod(ownCache), whole(4)), "8-11")
	_, err := n.pod(ownCache).Create(whole(4))
	assert.Mentions(t, err, "request 6 CPUs")
}

func TestBurstThatIsCutDownIsReported(t *testing.T) {
	const key = "koordinator.sh/cpuBurst"
	n := newNode(t, plain)
	greedy := n.run(n.speaking(1, "", key, `{"cfsQuotaBurstPercent": 5000}`), whole(1))
	modest := n.run(n.speaking(1, "", key, `{"cfsQuotaBurstPercent": 110}`), whole(1))
	warningsOf := func(c *container) string { return strings.Join(n.statusOf(c).Warnings, "\n") }
	contains(t, "its warnings on a node without bursts", warningsOf(greedy), "burst", "no effect")

	const burst = "colocation: {burst: {quotaPercent: 200}}"
	n.reload("", burst)
	contains(t, "its warnings", warningsOf(greedy), "200%", "allowUnrequested")
	assert.Equal(t, "the warnings of one within the settings", warningsOf(modest), "")
	n.reload("shared: {type: shared, allowUnrequested: true}", burst)
	assert.Equal(t, "its warnings where its pool allows it", warningsOf(greedy), "")
}

func TestMemoryProtectionThatIsCutDownIsReported(t *testing.T) {
	const key = "koordinator.sh/memoryQOS"
	n := newNode(t, plain)
	greedy := n.run(n.speaking(1, "", key, `{"minLimitPercent": 100, "lowLimitPercent": 90}`), whole(1))
	modest := n.run(n.speaking(1, "", key, `{"minLimitPercent": 50}`), whole(1))
	warningsOf := func(c *container) string { return strings.Join(n.statusOf(c).Warnings, "\n") }
	contains(t, "its warnings where no class has protection", warningsOf(modest), "memory.min is 0%")

	n.reload("", "colocation: {classes: {critical: {memory: {minPercent: 50, lowPercent: 80}}}}")
	contains(t, "its warnings", warningsOf(greedy), "memory.min is 50%", "memory.low is 80%", "classes.critical.memory")
	assert.Equal(t, "the warnings of one within the settings", warningsOf(modest), "")
}
