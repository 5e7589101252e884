package all

import (
	"fmt"
	"slices"
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/koordinator"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/internal/workload/crio"
)

type text = map[string]string

const usualPools = `pools:
  rt: {type: exclusive}
  web: {type: shared, cpus: "7,23"}
`

// A node has the CPUs 0-7 and 16-23 on one NUMA node, and 8-15 and 24-31 on the other.
type node struct {
	cfg *config.Config
	request.NodeFacts
}

func newNode(t testing.TB, poolFile string) *node {
	t.Helper()
	cfg, problems := config.Parse([]byte(poolFile))
	assert.OK(t, problems.Err())
	layout, problems := allocator.NewLayout(example.Example(), cfg)
	assert.OK(t, problems.Err())
	return &node{cfg: cfg, NodeFacts: request.NodeFacts{Layout: layout}}
}

func (n *node) resolveAll(pod *workload.Pod) []request.Result {
	return Sources.ResolvePod(n.cfg, pod, n.NodeFacts)
}

// resolve returns the result of the first container.
func (n *node) resolve(pod *workload.Pod) request.Result { return n.resolveAll(pod)[0] }

// gives checks the placement of the first container, and returns all that it asks for.
func (n *node) gives(t *testing.T, pod *workload.Pod, placement string) request.Resolved {
	t.Helper()
	result := n.resolve(pod)
	assert.OK(t, result.Err)
	assert.Equal(t, fmt.Sprint(pod.Labels, pod.Annotations), result.Request.String(), placement)
	return result.Resolved
}

func (n *node) refuses(t *testing.T, pod *workload.Pod, words ...string) {
	t.Helper()
	assert.Mentions(t, n.resolve(pod).Err, words...)
}

func guaranteed(milliCPU int64) workload.Written {
	return workload.Written{Range: workload.Range{Limit: workload.Amounts{MilliCPU: milliCPU, Memory: 1 << 30}}}
}

func requesting(milliCPU int64) workload.Written {
	return workload.Written{Range: workload.Range{Request: workload.Amounts{MilliCPU: milliCPU}}, HasCPURequest: true}
}

func container(name string, written workload.Written) workload.ContainerSpec {
	return workload.ContainerSpec{Container: workload.Container{Name: name}, Written: written}
}

func podOf(annotations text, containers ...workload.ContainerSpec) *workload.Pod {
	pod := &workload.Pod{UID: "uid", Namespace: "default", Annotations: annotations, CRIO: crio.Read(annotations)}
	pod.SetSpec(workload.Written{}, containers)
	return pod
}

// app returns a Guaranteed pod of one container.
func app(milliCPU int64, annotations text) *workload.Pod {
	return podOf(annotations, container("app", guaranteed(milliCPU)))
}

func inClass(class string, pod *workload.Pod) *workload.Pod {
	pod.Labels = text{koordinator.ClassLabel: class}
	return pod
}

func TestDialectsInConflictAreBothNamed(t *testing.T) {
	n := newNode(t, usualPools)
	dedicated := text{katalyst.LevelKey: katalyst.Dedicated}
	n.refuses(t, inClass("BE", app(2000, dedicated)), "qosClass: BE", "qos_level: dedicated_cores")
	n.refuses(t, inClass("LSR", app(2000, dedicated)), "qosClass: LSR", "qos_level: dedicated_cores")
	n.refuses(t, inClass("LS", app(2000, text{native.PodKey: "exclusive"})), "qosClass: LS", native.PodKey)
	n.refuses(t, inClass("LSR", app(2000, text{native.PodKey: "{pool: rt, cpus: 1}"})), "qosClass: LSR", native.PodKey)
	n.gives(t, inClass("BE", app(100, text{katalyst.LevelKey: katalyst.Reclaimed})), "reclaimed")
}

func TestAnnotationRefinesADialect(t *testing.T) {
	n := newNode(t, usualPools)
	pod := podOf(text{native.PodKey: "{pool: rt, numa: single}"},
		container("sidecar", requesting(500)), container("app", requesting(1500)))
	n.gives(t, inClass("LSR", pod), "{pool: rt, cpus: 2, numa: single}")
	n.gives(t, inClass("LS", app(100, text{native.PodKey: "web"})), "web")
}

func TestDialectComesBeforeTheRules(t *testing.T) {
	n := newNode(t, "rules: [{match: {qos: Guaranteed}, use: {pool: exclusive, cpus: 4}}]")
	n.refuses(t, app(2000, nil), "rule on line 1")
	n.gives(t, inClass("LS", app(2000, nil)), "shared")
}

func TestOrigins(t *testing.T) {
	n := newNode(t, "rules: [{match: {qos: Guaranteed}, use: exclusive}]")
	n.Hints.BestEffortIsBatch = true
	for want, pod := range map[request.OriginKind]*workload.Pod{
		request.ByDefault:  app(100, nil),
		request.ByRule:     app(1000, nil),
		request.ByQoSClass: podOf(nil, container("app", workload.Written{})),
		request.ByPod:      app(100, text{katalyst.LevelKey: "unknown"}),
	} {
		assert.Equal(t, "the kind", n.resolve(pod).Origin.Kind, want)
	}
}

func TestPoolMustBeOpenToTheNamespace(t *testing.T) {
	n := newNode(t, "pools: {batch: {type: reclaimed, namespaces: [jobs]}}")
	n.refuses(t, inClass("BE", app(100, nil)), `not open to namespace "default"`)
	n.Hints.BestEffortIsBatch = true
	n.gives(t, podOf(nil, container("app", workload.Written{})), "shared")
}

func TestGVisorHasNoExclusiveCPUs(t *testing.T) {
	pod := inClass("LSR", app(2000, nil))
	pod.RuntimeHandler = "runsc"
	newNode(t, usualPools).refuses(t, pod, "qosClass: LSR", "gVisor")
}

func TestMoreCPUsThanSharesCanTell(t *testing.T) {
	const unseen = "256 CPUs or more"
	n := newNode(t, usualPools)
	burstable := func(milliCPU int64, annotations text) *workload.Pod {
		return podOf(annotations, container("app", requesting(milliCPU)))
	}
	for _, annotations := range []text{
		{native.PodKey: "exclusive"},
		{native.PodKey: "{pool: exclusive, cpus: 300}"},
		{katalyst.LevelKey: katalyst.Dedicated},
	} {
		n.gives(t, app(300_000, annotations), "{pool: exclusive, cpus: 300}")
		n.refuses(t, burstable(300_000, annotations), unseen, "Guaranteed")
	}
	n.gives(t, burstable(255_000, text{native.PodKey: "exclusive"}), "{pool: exclusive, cpus: 255}")
	n.gives(t, burstable(300_000, text{native.PodKey: "{pool: rt, cpus: 256}"}), "{pool: rt, cpus: 256}")
	n.gives(t, burstable(300_000, nil), "shared")

	halves := func(written workload.Written) *workload.Pod {
		return inClass("LSR", podOf(nil, container("a", written), container("b", written)))
	}
	n.gives(t, halves(guaranteed(150_000)), "{pool: exclusive, cpus: 300}")
	n.refuses(t, halves(requesting(150_000)), unseen)
}

func TestPodLevelResourcesMakeOneGrant(t *testing.T) {
	n := newNode(t, usualPools)
	pod := podOf(text{native.PodKey: "exclusive"})
	// Left out, the pod's request would be its containers' sum.
	whole := guaranteed(6000)
	whole.Request = whole.Limit
	whole.HasCPURequest = true
	pod.SetSpec(whole, []workload.ContainerSpec{
		container("mesh", workload.Written{}),
		container("engine", requesting(4000)),
		container("log", workload.Written{}),
	})

	a := allocator.New(n.Layout)
	free := a.CPUsOf(config.SharedPool).Len()
	for _, result := range n.resolveAll(pod) {
		_, err := a.Place(result.Request)
		assert.OK(t, result.Err, err)
	}
	cpusOf := func(name string) bitset.Set {
		return a.Grant(allocator.Owner{PodUID: pod.UID, Container: name}).CPUs()
	}
	assert.Equal(t, "the CPUs that the pod holds", free-a.CPUsOf(config.SharedPool).Len(), 6)
	assert.Equal(t, "the CPUs of the two without figures", cpusOf("mesh"), cpusOf("log"))
	assert.Equal(t, "the engine's count", cpusOf("engine").Len(), 4)
}

func TestPodPaysForItsRequestAndNotItsLimit(t *testing.T) {
	podLevel := requesting(2000)
	podLevel.Limit.MilliCPU = 8000
	pod := podOf(text{native.PodKey: "exclusive"})
	pod.SetSpec(podLevel, []workload.ContainerSpec{container("app", workload.Written{})})
	newNode(t, usualPools).gives(t, pod, "{pool: exclusive, cpus: 2}")
}

func TestContainersOfASetAreLimited(t *testing.T) {
	var containers []workload.ContainerSpec
	for i := range request.MaxSharingContainers + 1 {
		containers = append(containers, container(fmt.Sprint("c", i), guaranteed(1000)))
	}
	pod := podOf(text{native.PodKey: "{pool: exclusive, scope: pod}"}, containers...)
	results := newNode(t, usualPools).resolveAll(pod)
	assert.OK(t, results[request.MaxSharingContainers-1].Err)
	assert.Mentions(t, results[request.MaxSharingContainers].Err, "more than 64 containers", "split the pod")
}

func TestExclusiveContainersOfAPodAreLimited(t *testing.T) {
	var containers []workload.ContainerSpec
	for i := range request.MaxExclusiveContainers + 1 {
		containers = append(containers, container(fmt.Sprint("c", i), guaranteed(1000)))
	}
	results := newNode(t, usualPools).resolveAll(podOf(text{native.PodKey: "exclusive"}, containers...))
	assert.OK(t, results[request.MaxExclusiveContainers-1].Err)
	assert.Mentions(t, results[request.MaxExclusiveContainers].Err, "more than 256 containers")
}

// pinning is a dialect that wishes for exclusive CPUs, and gives no count.
type pinning struct{}

func (pinning) Apply(d *request.Draft) error {
	return d.Want(&request.Wish{Origin: request.Origin{Kind: request.ByPod, Text: "label pin"}, Type: config.Exclusive})
}

func TestNewDialect(t *testing.T) {
	read := func(*config.Config, *workload.Pod) (request.Reading, error) { return pinning{}, nil }
	dialect := request.Resolver{{Read: read}}
	resolve := func(r request.Resolver, milliCPU int64) request.Result {
		return r.ResolvePod(config.Default(), app(milliCPU, nil), request.NodeFacts{})[0]
	}
	first := slices.Concat(dialect, Sources)
	assert.Equal(t, "its placement", resolve(first, 2000).Request.String(), "{pool: exclusive, cpus: 2}")
	assert.Mentions(t, resolve(first, 1500).Err, "label pin", "whole number")
	assert.Mentions(t, resolve(slices.Concat(Sources, dialect), 2000).Err, "label pin", "top of the list")
}
