package all

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/koordinator"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/request/volcano"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const (
	generousPools     = "pools: {exclusive: {type: exclusive, allowUnrequested: true}}"
	memoryEnhancement = "katalyst.kubewharf.io/memory_enhancement"
)

func onWholeNodes() text {
	return text{
		katalyst.LevelKey: katalyst.Dedicated,
		memoryEnhancement: `{"numa_binding": "true", "numa_exclusive": "true"}`,
	}
}

// place returns the first refusal of a pod on the empty node.
func (n *node) place(pod *workload.Pod) error {
	a := allocator.New(n.Layout)
	for _, result := range n.resolveAll(pod) {
		if result.Err != nil {
			return result.Err
		}
		if _, err := a.Place(result.Request); err != nil {
			return err
		}
	}
	return nil
}

func TestPodPaysForEachCoreThatItKeeps(t *testing.T) {
	const reservesNone = "reserved: {cpus: []}\n"
	usual := newNode(t, reservesNone)
	generous := newNode(t, reservesNone+generousPools)
	for _, annotations := range []text{
		{native.PodKey: "{pool: exclusive, l3: exclusive}"},
		{native.PodKey: "{pool: exclusive, l3: exclusive, cpus: 1}"},
		{native.PodKey: "{pool: exclusive, l3: exclusive, scope: pod}"},
		onWholeNodes(),
	} {
		assert.Mentions(t, usual.place(app(7000, annotations)), "keep 8 cores", "pays for 7", "request 8 CPUs")
		assert.OK(t, usual.place(app(8000, annotations)), generous.place(app(1000, annotations)))
	}
}

func TestPodLevelRequestPaysOnlyOnce(t *testing.T) {
	const cache = "{pool: exclusive, l3: exclusive, cpus: 1}"
	pod := podOf(text{native.ContainerPrefix + "a": cache, native.ContainerPrefix + "b": "{pool: exclusive, cpus: 1}"})
	pod.SetSpec(guaranteed(8000), []workload.ContainerSpec{
		container("b", workload.Written{}),
		container("a", workload.Written{}),
	})
	assert.Mentions(t, newNode(t, "").place(pod), "keep 9 cores", "pays for 8")
}

func TestLessThanOneCPUPaysForNoCore(t *testing.T) {
	dedicated := text{katalyst.LevelKey: katalyst.Dedicated}
	newNode(t, "").refuses(t, app(10, dedicated), "requests 10m", "requests.cpu to 1", "allowUnrequested")
	newNode(t, "").gives(t, app(1100, dedicated), "{pool: exclusive, cpus: 2}")
	newNode(t, generousPools).gives(t, app(10, dedicated), "{pool: exclusive, cpus: 1}")
}

func TestSharedOptionCannotVoidALimit(t *testing.T) {
	const granted = "{pool: exclusive, cpus: 1, shared: shared}"
	both := text{native.PodKey: "{pool: exclusive, shared: shared}"}
	burstable := requesting(1000)
	burstable.Limit.MilliCPU = 2000
	for _, limited := range []*workload.Pod{app(1000, both), podOf(both, container("app", burstable))} {
		newNode(t, "").refuses(t, limited, "void its CPU limit", "allowUnrequested")
		newNode(t, generousPools).gives(t, limited, granted)
	}
	newNode(t, "").gives(t, podOf(both, container("app", requesting(1000))), granted)
}

func TestBurstOfAPodStaysWithinItsNodes(t *testing.T) {
	const greedy = `{"policy": "auto", "cfsQuotaBurstPercent": 5000, "cfsQuotaBurstPeriodSeconds": -1}`
	burstOn := func(poolFile string, settings config.Burst) config.Burst {
		resolved := newNode(t, poolFile).gives(t, app(500, text{"koordinator.sh/cpuBurst": greedy}), "shared")
		return resolved.QoS.BurstUnder(settings)
	}
	settings := config.Burst{Kernel: true, Quota: true, QuotaPercent: 200, Period: new(time.Minute)}
	assert.Equal(t, "by default", burstOn("", settings), settings)
	assert.Equal(t, "whether it turns raising on", burstOn("", config.Burst{QuotaPercent: 200}).Quota, false)
	allowed := burstOn("pools: {shared: {type: shared, allowUnrequested: true}}", settings)
	assert.Equal(t, "where its pool allows", allowed, config.Burst{Kernel: true, Quota: true, QuotaPercent: 5000})
}

func TestAllowBindsPodsInEveryDialectAndNotRules(t *testing.T) {
	n := newNode(t, `pools: {exclusive: {type: exclusive, allow: [memory]}}
rules: [{name: spread, match: {qos: Guaranteed}, use: {pool: exclusive, numa: spread}}]`)
	const spec = "scheduling.koordinator.sh/resource-spec"
	n.refuses(t, app(2000, text{native.PodKey: "{pool: exclusive, smt: any}"}), native.PodKey, "option smt")
	n.refuses(t, inClass("LSR", app(2000, text{spec: `{"preferredCPUBindPolicy": "SpreadByPCPUs"}`})), "option smt")
	n.refuses(t, app(8000, onWholeNodes()), "option numa")
	n.refuses(t, app(2000, text{native.PodKey: "exclusive", volcano.PolicyKey: volcano.SingleNode}), "option numa")
	n.gives(t, app(2000, text{native.PodKey: "{pool: exclusive, memory: any}"}), "{pool: exclusive, cpus: 2, memory: any}")

	byRule := n.gives(t, app(2000, nil), "{pool: exclusive, cpus: 2, numa: spread}")
	assert.Equal(t, "its origin", byRule.Origin.Text, `rule "spread"`)
	n.Hints.BindPolicy = "SpreadByPCPUs"
	n.gives(t, inClass("LSR", app(2000, nil)), "{pool: exclusive, cpus: 2, smt: one-per-core}")
}

func TestDisabledPoolIsClosedInEveryDialect(t *testing.T) {
	n := newNode(t, "pools: {exclusive: {type: exclusive, disabled: true}, rt: {type: exclusive}}")
	for _, pod := range []*workload.Pod{
		app(2000, text{native.PodKey: "exclusive"}),
		app(2000, text{katalyst.LevelKey: katalyst.Dedicated}),
		app(2000, text{volcano.PolicyKey: volcano.BestEffort}),
		inClass("LSR", app(2000, nil)),
	} {
		n.refuses(t, pod, `pool "exclusive" is disabled`)
	}
}

func withUnits(pod *workload.Pod, resources ...string) *workload.Pod {
	pod.Containers[0].Extended = map[string]int64{}
	for _, resource := range resources {
		pod.Containers[0].Extended[resource] = 2
	}
	return pod
}

func TestDialectThatIsOffIsReported(t *testing.T) {
	const pooled = config.PoolerDomain + "exclusive-a"
	n := newNode(t, "dialects: []")
	for key, pod := range map[string]*workload.Pod{
		koordinator.ClassLabel: inClass("LSR", app(2000, nil)),
		katalyst.LevelKey:      app(2000, text{katalyst.LevelKey: katalyst.Dedicated}),
		memoryEnhancement:      app(2000, text{memoryEnhancement: strings.Repeat("x", 1<<20)}),
		volcano.PolicyKey:      app(2000, text{volcano.PolicyKey: volcano.SingleNode}),
		pooled:                 withUnits(app(2000, nil), pooled),
	} {
		result := n.resolve(pod)
		assert.OK(t, result.Err)
		assert.Equal(t, "the pool with "+key, result.Request.Pool, "shared")
		notes := result.QoS.Unsupported
		if len(notes) != 1 || !strings.HasPrefix(notes[0], key+" has no effect") {
			t.Fatalf("the notes on %s are %q", key, notes)
		}
		finding := request.Finding{Kind: request.Unmet, Key: key, Message: notes[0]}
		assert.Equal(t, "the findings", Sources.Check(n.cfg, pod), []request.Finding{finding})
		assert.Equal(t, "the stamps", len(Sources.Stamps(n.cfg, pod)), 0)
	}
	assert.Equal(t, "the findings of a plain pod", len(Sources.Check(n.cfg, app(2000, text{"a": "b"}))), 0)
}

func TestResourceAloneNamesAPool(t *testing.T) {
	n := newNode(t, `pools: {rt: {type: exclusive}, theirs: {type: exclusive, namespaces: [trading]}}
rules: [{match: {container: ruled}, use: {pool: rt, smt: any}}]`)
	admitted := func(pod *workload.Pod, resources ...string) *workload.Pod {
		stamps := Sources.Stamps(n.cfg, withUnits(pod, resources...))
		maps.Copy(stamps, pod.Annotations)
		pod.Annotations = stamps
		return pod
	}
	const rt, theirs = "corral.nri.io/rt", "corral.nri.io/theirs"
	placed := admitted(app(2000, nil), rt)
	n.gives(t, placed, "{pool: rt, cpus: 2}")
	assert.Equal(t, "its findings", len(Sources.Check(n.cfg, placed)), 0)
	n.gives(t, admitted(podOf(nil, container("ruled", guaranteed(2000))), rt), "{pool: rt, cpus: 2, smt: any}")

	n.refuses(t, admitted(app(10, nil), rt), "whole number")
	n.refuses(t, admitted(app(2000, nil), theirs), "not open")
	n.refuses(t, admitted(app(2000, nil), "corral.nri.io/none"), "unknown pool")
	for _, pod := range []*workload.Pod{
		admitted(app(2000, text{native.PodKey: "shared"}), theirs),
		admitted(app(2000, text{native.PodKey: "rt"}), rt, theirs),
	} {
		finding := Sources.Check(n.cfg, pod)[0]
		assert.Equal(t, "the kind of finding", finding.Kind, request.Invalid)
		assert.Equal(t, "its key", finding.Key, theirs)
	}
}

func TestAnnotationThatPassesOverAContainerSaysWhy(t *testing.T) {
	n := newNode(t, "")
	pod := app(1200, text{native.PodKey: "exclusive"})
	const want = "Its pod's annotation corral.nri.io/pod passes it over, " +
		"because an exclusive pool needs a whole number of CPUs, and it requests 1200m."
	assert.Equal(t, "the reason", n.gives(t, pod, "shared").Origin.PassedOver, want)
	assert.Equal(t, "the kind of finding", Sources.Check(n.cfg, pod)[0].Kind, request.Unmet)
	assert.Equal(t, "without the annotation", n.gives(t, app(1200, nil), "shared").Origin.PassedOver, "")
}

func TestOrdinaryContainersStayOffPoolersExclusivePools(t *testing.T) {
	for pools, want := range map[string]string{
		`{exclusive-a: {cpus: 2-15}, shared-a: {cpus: "1,17"}}`:      "0,16",
		`{exclusive-a: {cpus: 2-15}, shared-a: {cpus: "0-1,16-17"}}`: "0-1,16-17",
		`{exclusive-a: {cpus: 0-15}}`:                                "16-31",
	} {
		n := newNode(t, "nodeSelector: {role: any}\npools: "+pools)
		assert.Equal(t, pools, allocator.New(n.Layout).CPUsOf(config.SharedPool).String(), want)
	}
}
