package fit

import (
	"fmt"
	"testing"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

// newNode has 32 CPUs, of which 0 and 16 are reserved.
func newNode(t testing.TB, poolFile string, pods ...*Pod) *Node {
	t.Helper()
	file, problems := config.Parse([]byte(poolFile))
	assert.OK(t, problems.Err())
	state := &State{Ready: true, Machine: example.Example()}
	layout, problems := allocator.NewLayout(state.Machine, file)
	assert.OK(t, problems.Err())
	return New(layout, state, pods)
}

// newPod has a container for each request, named c0, c1 and so on.
func newPod(uid string, annotations map[string]string, milliCPUs ...int64) *Pod {
	specs := make([]workload.ContainerSpec, len(milliCPUs))
	for i, milliCPU := range milliCPUs {
		specs[i].Name = fmt.Sprint("c", i)
		specs[i].Written.Request.MilliCPU = milliCPU
		specs[i].Written.HasCPURequest = true
	}
	pod := workload.Pod{UID: uid, Namespace: "a", Annotations: annotations}
	pod.SetSpec(workload.Written{}, specs)
	return NewPod(all.Sources, pod)
}

var exclusive = map[string]string{native.PodKey: "exclusive"}

func planned(pool, cpus string) map[string]string {
	return map[string]string{native.PodKey: pool, request.PlanKey: fmt.Sprintf(`{"c0":%q}`, cpus)}
}

func TestTryingACountedPodLeavesItCounted(t *testing.T) {
	holder := newPod("holder", exclusive, 30_000)
	n := newNode(t, "", holder)
	_, _ = n.Try(holder)
	_, err := n.Plan(newPod("next", exclusive, 30_000))
	assert.Mentions(t, err, "asked for 30 exclusive CPUs")
}

func TestRequestsHaveEachContainersAnswer(t *testing.T) {
	annotations := map[string]string{native.PodKey: "exclusive", native.ContainerPrefix + "c2": "nowhere"}
	layout := newNode(t, "").allocator.Layout()
	results := newPod("p", annotations, 2000, 500, 1000).Requests(layout, workload.NodeHints{})
	assert.OK(t, results[0].Err, results[1].Err)
	assert.Equal(t, "the first's CPUs", results[0].Request.CPUs, 2)
	assert.Equal(t, "the second's pool", results[1].Request.Pool, config.SharedPool)
	assert.Mentions(t, results[2].Err, "nowhere")
}

func TestPlanIsReserved(t *testing.T) {
	n := newNode(t, "", newPod("holder", planned("exclusive", "13,29"), 2000))
	grant := n.allocator.Grant(allocator.Owner{PodUID: "holder", Container: "c0"})
	assert.Equal(t, "its CPUs", grant.CPUs().String(), "13,29")
}

func TestForgedPlanGainsNothing(t *testing.T) {
	const poolFile = "pools: {rt: {type: exclusive, cpus: '14-15,30-31'}}"
	owner := allocator.Owner{PodUID: "forger", Container: "c0"}
	honest := newNode(t, poolFile, newPod("forger", exclusive, 2000)).allocator.Grant(owner)
	for name, cpus := range map[string]string{
		"every CPU":           "0-8191",
		"more than it asks":   "1-13,17-29",
		"reserved CPUs":       "0,16",
		"another pool's CPUs": "15,31",
		"CPUs that none has":  "100-101",
	} {
		got := newNode(t, poolFile, newPod("forger", planned("exclusive", cpus), 2000)).allocator.Grant(owner)
		assert.Equal(t, name, got.CPUs().String(), honest.CPUs().String())
	}
}

func TestPlanOfWholeNodesHasNoneToSpare(t *testing.T) {
	heldWith := func(cpus string) *allocator.Grant {
		const poolFile = "pools: {exclusive: {type: exclusive, allowUnrequested: true}}"
		n := newNode(t, poolFile, newPod("p", map[string]string{
			katalyst.LevelKey:                          "dedicated_cores",
			"katalyst.kubewharf.io/memory_enhancement": `{"numa_binding": "true", "numa_exclusive": "true"}`,
			request.PlanKey:                            fmt.Sprintf(`{"c0":%q}`, cpus),
		}, 2000))
		return n.allocator.Grant(allocator.Owner{PodUID: "p", Container: "c0"})
	}
	assert.Equal(t, "one node", heldWith("8-15,24-31").CPUs().String(), "8-15,24-31")
	assert.Equal(t, "the nodes held with a plan of both", heldWith("1-15,17-31").Nodes().Len(), 1)
}

// budgeted has a pod-level limit of 4 CPUs, a container without figures, and then two with these requests.
func budgeted(annotations map[string]string, first, second int64) *Pod {
	specs := make([]workload.ContainerSpec, 3)
	specs[0].Name = "bare"
	for i, milliCPU := range []int64{first, second} {
		specs[i+1].Name = fmt.Sprint("c", i)
		specs[i+1].Written.Request.MilliCPU = milliCPU
		specs[i+1].Written.HasCPURequest = true
	}
	podLevel := workload.Written{HasCPURequest: true}
	podLevel.Request.MilliCPU = 4000
	podLevel.Limit.MilliCPU = 4000
	pod := workload.Pod{UID: "p", Namespace: "a", Annotations: annotations}
	pod.SetSpec(podLevel, specs)
	return NewPod(all.Sources, pod)
}

func TestPlanCoversABudgetAsItIsAtTheStart(t *testing.T) {
	plan, err := newNode(t, "").Plan(budgeted(exclusive, 2000, 0))
	assert.OK(t, err)
	assert.Equal(t, "the first container's CPUs", plan["bare"].Len(), 4)
	assert.Equal(t, "its sibling's among them", plan["c0"].And(plan["bare"]).Len(), 2)
}

func TestNodeNeedNotTellOfASpentBudget(t *testing.T) {
	p := budgeted(exclusive, 2000, 2000)
	p.Started = map[string]time.Time{"bare": time.Now().Add(-time.Hour)}
	assert.Equal(t, "stale", newNode(t, "", p).Stale(time.Now()), false)
}

func TestExclusiveContainerSeesOnlyTheSharedOnesBeforeIt(t *testing.T) {
	n := newNode(t, "")
	_, err := n.Try(newPod("p", exclusive, 2500, 2500, 28_000))
	assert.Mentions(t, err, "container c2")
	_, err = n.Try(newPod("p", exclusive, 2500, 28_000, 2500))
	assert.OK(t, err)
}

// manyShared returns a pod of one exclusive container, after so many shared ones.
func manyShared(count int) *Pod {
	milliCPUs := make([]int64, count, count+1)
	for i := range milliCPUs {
		milliCPUs[i] = 10
	}
	return newPod("p", exclusive, append(milliCPUs, 2000)...)
}

func TestSharedContainersAreTriedAsOne(t *testing.T) {
	d := manyShared(1000).demandOn(newNode(t, "").allocator.Layout(), workload.NodeHints{})
	assert.Equal(t, "the requests of a trial", len(d.merged), 2)
	assert.Equal(t, "their shared demand", d.merged[0].MilliCPU, 10_000)
}

func BenchmarkTry(b *testing.B) {
	for _, shared := range []int{0, 100, 1000} {
		b.Run(fmt.Sprint(shared, " shared containers"), func(b *testing.B) {
			n := newNode(b, "")
			p := manyShared(shared)
			for b.Loop() {
				_, err := n.Try(p)
				assert.OK(b, err)
			}
		})
	}
}

func TestSetIsCountedWholeWhateverRunsInIt(t *testing.T) {
	asSet := map[string]string{native.PodKey: "{pool: exclusive, scope: pod}"}
	pod := newPod("p", asSet, 4000, 15_500)
	plan, err := newNode(t, "").Plan(pod)
	assert.OK(t, err)
	assert.Equal(t, "the CPUs in the first container's plan", plan["c0"].Len(), 20)

	slice := bitset.Of(plan["c0"].List()[:4]...)
	report := &status.Report{Containers: []status.Container{{
		PodUID: "p", Name: "c0", Pool: "exclusive", Exclusive: true, ExclusiveCPUs: slice, PodCPUs: plan["c0"],
	}}}
	empty := newNode(t, "")
	state := *empty.state
	state.Holdings = Holdings(report, func(string) bool { return true })
	for _, pods := range [][]*Pod{{pod}, nil} {
		n := New(empty.allocator.Layout(), &state, pods)
		assert.Equal(t, "the free CPUs", n.allocator.Unheld("exclusive"), empty.allocator.Unheld("exclusive")-20)
	}
}
