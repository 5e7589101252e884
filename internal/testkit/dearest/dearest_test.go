package dearest

import (
	"fmt"
	"maps"
	"runtime"
	"strings"
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/request/cpupooler/processes"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/request/volcano"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/internal/workload/crio"
)

type text = map[string]string

func parse(t testing.TB, poolFile string) *config.Config {
	t.Helper()
	cfg, problems := config.Parse([]byte(poolFile))
	assert.OK(t, problems.Err())
	return cfg
}

// underCRIO returns the pod as a node sees it, with the runtime that makes it dearest.
func underCRIO(p Pod) *workload.Pod {
	resources := workload.Resources{MilliCPU: p.MilliCPU}
	return &workload.Pod{
		UID:         p.Name,
		Labels:      p.Labels,
		Annotations: p.Annotations,
		QoS:         p.QoS,
		Resources:   resources,
		CRIO:        crio.Read(p.Annotations),
		Containers:  []workload.Container{{Name: Container, Resources: resources}},
	}
}

func resolve(cfg *config.Config, p Pod) request.Result {
	return all.Sources.ResolvePod(cfg, underCRIO(p), request.NodeFacts{})[0]
}

func with(p Pod, changes text) Pod {
	p.Annotations = maps.Clone(p.Annotations)
	if p.Annotations == nil {
		p.Annotations = text{}
	}
	maps.Copy(p.Annotations, changes)
	return p
}

func TestPodsAreAccepted(t *testing.T) {
	const kubernetesLimit = 256 << 10
	cfg := parse(t, PoolFile)
	layout, problems := allocator.NewLayout(example.Example(), cfg)
	assert.OK(t, problems.Err())
	for _, p := range Pods() {
		t.Run(p.Name, func(t *testing.T) {
			result := resolve(cfg, p)
			assert.OK(t, result.Err)
			assert.Equal(t, "the pool", result.Request.Pool, p.Pool)
			_, err := allocator.New(layout).Place(result.Request)
			assert.OK(t, err)

			size := 0
			for key, value := range p.Annotations {
				size += len(key) + len(value)
			}
			if size > kubernetesLimit {
				t.Errorf("the API server would refuse %d bytes of annotations", size)
			}

			other := underCRIO(p)
			other.Containers[0].Name = "other"
			assert.OK(t, all.Sources.ResolvePod(cfg, other, request.NodeFacts{})[0].Err)
		})
	}
}

// Several sources ignore a malformed annotation, which would be accepted and cost nothing.
func TestAnnotationsTakeEffect(t *testing.T) {
	cfg := parse(t, PoolFile)
	qos := resolve(cfg, Batch()).QoS
	assert.Equal(t, "the batch limit", qos.PodBatchLimit.MilliCPU, 1000*batchContainers)
	assert.Equal(t, "the batch request", qos.Batch.Request.MilliCPU, 1000)
	assert.Equal(t, "the burst", qos.Burst.Over(config.Burst{}).QuotaPercent, 300)
	assert.Equal(t, "the throttling", qos.Memory.Over(config.MemoryQoS{}).HighPercent, 50)
	assert.Equal(t, "the tolerance", qos.Tolerance, 2)
	assert.Equal(t, "the number of warnings", len(qos.Unsupported), 7)

	exclusive := resolve(cfg, Exclusive()).Request
	assert.Equal(t, "the preferred CPUs", exclusive.Earlier.String(), "0-8191")
	assert.Equal(t, "the preferred nodes", exclusive.Nodes.Len(), statusNodes)

	// A request for whole NUMA nodes is the one that a plan of any size suits.
	wholeNodes := with(Exclusive(), text{
		katalyst.LevelKey:    katalyst.Dedicated,
		memoryEnhancementKey: `{"numa_binding": "true", "numa_exclusive": "true"}`,
	})
	wholeNodes.Labels = nil
	assert.Equal(t, "it is planned", resolve(cfg, wholeNodes).Request.Planned, true)
}

func TestOneStepPastALimitIsRefused(t *testing.T) {
	cfg := parse(t, PoolFile)
	for _, p := range Pods() {
		for key, limit := range (text{
			native.ContainerPrefix + Container: "16 KiB in all",
			dedicatedKey:                       "longer than 8 KiB",
			planKey:                            "longer than 8 KiB",
			specKey:                            "longer than 1 KiB",
			topologyKey:                        "longer than 1 KiB",
			statusKey:                          "longer than 4 KiB",
			resourcesKey:                       "longer than 16 KiB",
			burstKey:                           "longer than 1 KiB",
			memoryQoSKey:                       "longer than 1 KiB",
			cpuEnhancementKey:                  "longer than 2 KiB",
			memoryEnhancementKey:               "longer than 2 KiB",
		}) {
			if value, has := p.Annotations[key]; has {
				err := resolve(cfg, with(p, text{key: value + " "})).Err
				assert.Mentions(t, err, strings.TrimSuffix(key, Container), limit)
			}
		}
	}

	shared := Shared()
	for limit, changes := range map[string]text{
		"more than 1024 annotations":    {native.ProcessesPrefix + "other": ""},
		"more than 128 init containers": {dedicatedKey: dedicated(initContainers+1, dedicatedBytes)},
		"more than 256 containers":      {planKey: plan(planContainers+1, planBytes)},
		"more than 64 NUMA nodes":       {statusKey: resourceStatus(statusNodes+1, statusBytes)},
		"more than 128 containers":      {resourcesKey: batchResources(batchContainers+1, batchBytes)},
		"more than 64 keys":             {cpuEnhancementKey: enhancement(enhancementKeys+1, enhancementBytes)},
		"more than 128 of CRI-O's":      crioKeys(crioContainerKeys + 1),
	} {
		assert.Mentions(t, resolve(cfg, with(shared, changes)).Err, limit)
	}
}

// A node keeps nothing of these annotations, or refuses any long one for what it says, so the pods go without them.
func TestOtherLimits(t *testing.T) {
	const poolerFile = "nodeSelector: {a: b}\npools: {exclusive: {cpus: '2-3'}, default: {cpus: '0-1'}}"
	const listKey = native.ProcessesPrefix + Container
	padded := func(value string, size int) string { return value + strings.Repeat(" ", size-len(value)) }
	repeated := func(member string, count int) string {
		return "[" + list(count, func(int) string { return member }) + "]"
	}
	poolerEntry := func(i, count int) string {
		processList := repeated(`{"process":"a","cpus":1}`, count)
		return `{"container":` + containerName(i) + `,"processes":` + processList + "}"
	}
	for _, c := range []struct {
		poolFile    string
		limit       int
		annotations func(n int) text
		want        string
	}{
		{PoolFile, placementBytes, func(n int) text {
			return text{native.PodKey: placement(config.SharedPool, n)}
		}, "longer than 1024 bytes"},
		{PoolFile, 8 << 10, func(n int) text {
			return text{listKey: padded("[{command: [a]}]", n)}
		}, "longer than 8 KiB"},
		{PoolFile, 256, func(n int) text {
			return text{listKey: repeated("{command: [a]}", n)}
		}, "more than 256 processes"},
		{PoolFile, 64 << 10, func(n int) text {
			lists := text{native.ProcessesPrefix + "last": padded("", n-64<<10)}
			for i := range 8 {
				lists[fmt.Sprint(native.ProcessesPrefix, i)] = padded("", 8<<10)
			}
			return lists
		}, "more than 64 KiB in all"},
		{poolerFile, 64 << 10, func(n int) text {
			return text{processes.Key: padded("[]", n)}
		}, "longer than 64 KiB"},
		{poolerFile, 256, func(n int) text {
			return text{processes.Key: "[" + list(n, func(i int) string { return poolerEntry(i, 1) }) + "]"}
		}, "more than 256 containers"},
		{poolerFile, 1024, func(n int) text {
			return text{processes.Key: "[" + poolerEntry(0, n) + "]"}
		}, "more than 1024 processes"},
	} {
		cfg := parse(t, c.poolFile)
		assert.OK(t, resolve(cfg, Pod{Annotations: c.annotations(c.limit)}).Err)
		assert.Mentions(t, resolve(cfg, Pod{Annotations: c.annotations(c.limit + 1)}).Err, c.want)
	}

	cfg := parse(t, PoolFile)
	for _, key := range []string{katalyst.LevelKey, volcano.PolicyKey} {
		p := Pod{QoS: config.Guaranteed, Annotations: text{key: padded("x", 1<<10)}}
		assert.Mentions(t, resolve(cfg, p).Err, key, "unknown")
		p.Annotations[key] += " "
		assert.Mentions(t, resolve(cfg, p).Err, key, "longer than 1 KiB")
	}
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the first only ages what is in a sync.Pool
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// readAndResolve returns what a node keeps of a pod.
func readAndResolve(t testing.TB, cfg *config.Config, p Pod) (*request.Pod, request.Resolved) {
	pod := underCRIO(p)
	read := all.Sources.Read(cfg, pod)
	resolved, err := request.Resolve(request.Input{Config: cfg, Pod: read, Container: &pod.Containers[0]})
	assert.OK(t, err)
	return read, resolved
}

// decoded gives a pod strings of its own, as the decoding of a runtime's message does.
func decoded(p Pod) Pod {
	annotations := make(text, len(p.Annotations))
	for key, value := range p.Annotations {
		annotations[strings.Clone(key)] = strings.Clone(value)
	}
	p.Annotations = annotations
	return p
}

func TestLittleIsKeptOfAPod(t *testing.T) {
	const pods, mostBytes = 20, 64 << 10
	cfg := parse(t, PoolFile)
	for _, p := range Pods() {
		var kept []any
		before := liveHeap()
		for range pods {
			read, resolved := readAndResolve(t, cfg, decoded(p))
			kept = append(kept, read, resolved)
		}
		each := (liveHeap() - before) / pods
		runtime.KeepAlive(kept)
		runtime.KeepAlive(p)
		t.Logf("%s: %d bytes", p.Name, each)
		if each > mostBytes {
			t.Errorf("%s: want at most %d bytes", p.Name, mostBytes)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	cfg := parse(b, PoolFile)
	for _, p := range Pods() {
		b.Run(p.Name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				readAndResolve(b, cfg, p)
			}
		})
	}
}

func BenchmarkResolveAgain(b *testing.B) {
	cfg := parse(b, PoolFile)
	for _, p := range append(Pods(), Pod{Name: "plain"}) {
		b.Run(p.Name, func(b *testing.B) {
			read, _ := readAndResolve(b, cfg, p)
			in := request.Input{Config: cfg, Pod: read, Container: &read.Containers[0]}
			b.ReportAllocs()
			for b.Loop() {
				_, err := request.Resolve(in)
				assert.OK(b, err)
			}
		})
	}
}
