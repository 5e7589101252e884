package all

import (
	"fmt"
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/cpupooler/processes"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/request/volcano"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const mostMessageBytes = 4 << 10

// seeds has an annotation of each kind that any source reads.
var seeds = []struct{ key, value string }{
	{native.PodKey, "{pool: exclusive, cpus: 2, smt: one-per-core, l3: exclusive, shared: shared, numa: spread}"},
	{katalyst.LevelKey, katalyst.Dedicated},
	{native.ContainerPrefix + "app", "rt"},
	{native.ProcessesPrefix + "app", "[{command: [a], cpus: 1}, {command: [b]}]"},
	{native.PodKey, "{pool: rt, balance: false, governor: performance, scheduler: {policy: fifo, priority: 5}}"},
	{request.DedicatedKey, `{"cpus":1,"init":["sidecar"]}`},
	{request.PlanKey, `{"app":"3,19"}`},
	{memoryEnhancementKey, wholeNodes},
	{cpuEnhancementKey, `{"cpu_burst_policy":"static","cpu_burst_percent":"50","cpuset_pool":"share","a":""}`},
	{"example.com/tier", "batch"},
	{specKey, `{"preferredCPUBindPolicy":"SpreadByPCPUs"}`},
	{statusKey, `{"cpuset":"1-2","numaNodeResources":[{"node":1}]}`},
	{resourcesKey, `{"containers":{"app":{"limits":{"kubernetes.io/batch-cpu":"1k"}}}}`},
	{burstKey, `{"policy":"auto","cpuBurstPercent":50}`},
	{memoryQoSKey, `{"policy":"auto","minLimitPercent":5}`},
	{volcano.PolicyKey, volcano.Restricted},
	{quotaKey, "disable"},
	{processes.Key, poolerProcesses},
}

var seedClasses = []string{"", "LSR", "BE", "LS", "SYSTEM"}

// FuzzResolve gives a pod a class and any two annotations. A key is the index of a seed's.
func FuzzResolve(f *testing.F) {
	for i, one := range seeds {
		for j, other := range seeds[:3] {
			for class := range seedClasses[:3] {
				f.Add(uint8(i), one.value, uint8(j), other.value, uint8(class), uint32(2000))
			}
		}
		for class := range seedClasses {
			f.Add(uint8(i), one.value, uint8(i), one.value, uint8(class), uint32(2000))
		}
	}
	nodes := []*node{newNode(f, usualPools), newNode(f, withAlias), newNode(f, poolerFile), withDevices(f)}
	f.Fuzz(func(t *testing.T, key uint8, value string, otherKey uint8, otherValue string, class uint8, milliCPU uint32) {
		annotations := text{}
		annotations[seeds[int(key)%len(seeds)].key] = value
		annotations[seeds[int(otherKey)%len(seeds)].key] = otherValue
		pod := podOf(annotations, container("app", guaranteed(int64(milliCPU))), container("sidecar", guaranteed(1000)))
		pod = inClass(seedClasses[int(class)%len(seedClasses)], pod)
		for _, n := range nodes {
			for _, result := range n.resolveAll(pod) {
				checkResult(t, n, pod, result)
			}
			for _, finding := range Sources.Check(n.cfg, pod) {
				checkShort(t, finding.Message)
			}
			checkSameAfterAReload(t, nodes[0], n, pod)
		}
	})
}

func checkShort(t *testing.T, message string) {
	t.Helper()
	if len(message) > mostMessageBytes {
		t.Errorf("a message of %d bytes: %.200q", len(message), message)
	}
}

func checkResult(t *testing.T, n *node, pod *workload.Pod, result request.Result) {
	t.Helper()
	checkShort(t, fmt.Sprint(result.QoS.Unsupported))
	protection := result.QoS.Memory.Over(config.MemoryQoS{})
	assert.Equal(t, "the protection that it has earned", protection.MinPercent+protection.LowPercent, 0)
	qos := result.QoS
	for _, amounts := range []workload.Amounts{qos.Batch.Request, qos.Batch.Limit, qos.PodBatchLimit} {
		if min(amounts.MilliCPU, amounts.Memory) < 0 {
			t.Errorf("negative batch resources: %+v", amounts)
		}
	}
	if result.Err != nil {
		checkShort(t, result.Err.Error())
		return
	}

	pool := n.cfg.Pool(result.Request.Pool)
	if pool == nil {
		t.Fatalf("there is no pool %q", result.Request.Pool)
	}
	assert.Equal(t, "it has a count", result.Exclusive(), pool.Type == config.Exclusive)
	paidFor := int((pod.RequestedMilliCPU + 999) / 1000)
	if result.Origin.Kind != request.ByDevices && result.Request.CPUs > paidFor {
		t.Errorf("it asks for %d CPUs, and its pod requests %d", result.Request.CPUs, paidFor)
	}
	if _, err := allocator.New(n.Layout).Place(result.Request); err != nil {
		checkShort(t, err.Error())
	}
}

// checkSameAfterAReload compares a pod that was read under an earlier pool file with one that is read afresh.
func checkSameAfterAReload(t *testing.T, earlier, n *node, pod *workload.Pod) {
	t.Helper()
	resolveAsReadBy := func(reader *node) (request.Resolved, error) {
		read := Sources.Read(reader.cfg, pod)
		return request.Resolve(request.Input{Config: n.cfg, Pod: read, Container: &pod.Containers[0], Node: n.NodeFacts})
	}
	got, err := resolveAsReadBy(earlier)
	want, wantErr := resolveAsReadBy(n)
	assert.Equal(t, "after a reload", got, want)
	assert.Equal(t, "the error after a reload", fmt.Sprint(err), fmt.Sprint(wantErr))
}
