package plan

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

// where has the name of each container's machine.
func where(o Outcome) (names string) {
	for _, c := range o.Containers {
		names += c.Machine
	}
	return names
}

func TestChoiceOfMachine(t *testing.T) {
	type shapes = []example.Shape
	for name, c := range map[string]struct {
		shapes            shapes
		pod               workload.Pod
		corral, spreading string
	}{
		"nodes before caches":    {shapes{twoNodes, twoCaches}, podOf("p", "exclusive", 10), "b", "a"},
		"caches before the fit":  {shapes{twoCaches, large}, podOf("p", "exclusive", 10), "b", "b"},
		"the tighter fit":        {shapes{large, small}, podOf("p", "exclusive", 10), "b", "a"},
		"shared, on the fuller":  {shapes{large, small}, podOf("p", "shared", 3), "b", "a"},
		"capacity":               {shapes{small, large}, podOf("p", "shared", 17), "b", "b"},
		"the whole pod, or none": {shapes{twoNodes, small}, podOf("p", oneNode, 2, 9), "bb", "a"},
	} {
		got := Compare(all.Sources, fleetOf(t, "", c.shapes...), []workload.Pod{c.pod})
		assert.Equal(t, name+", by corral", where(got.Outcome), c.corral)
		assert.Equal(t, name+", by spreading", where(got.Spreading), c.spreading)
	}
}

func TestTotals(t *testing.T) {
	pods := []workload.Pod{podOf("db", oneNode, 10), podOf("huge", "shared", 17), podOf("typo", "nowhere", 1)}
	got := Compare(all.Sources, fleetOf(t, "", twoNodes, small), pods)
	assert.Equal(t, "corral", got.Pods, PodCounts{Placed: 1, Unplaced: 2})
	assert.Equal(t, "spreading", got.Spreading.Pods, PodCounts{Refused: 2, Unplaced: 1})
	assert.Equal(t, "alignment", []int{got.OneNode, got.Exclusive}, []int{1, 1})
	assert.Equal(t, "watts", []float64{got.Watts, got.WattsEmptyOff, got.Spreading.Watts}, []float64{62, 46, 32})
	assert.Equal(t, "reason of the huge pod", got.Refusals[0].Reason, "no-room")
	assert.Equal(t, "reason of the misspelt pod", got.Refusals[1].Reason, "bad-request")
}

func TestPodThatFitsNowhereHasTheFirstMachinesReason(t *testing.T) {
	const closed = "pools: {exclusive: {type: exclusive, namespaces: [telco]}}"
	for reason, c := range map[string]struct{ poolFile, says string }{
		"numa":      {"", "no single NUMA node"},
		"namespace": {closed, "not open"},
	} {
		fleet := fleetOf(t, c.poolFile, twoNodes, twoNodes)
		got := Compare(all.Sources, fleet, []workload.Pod{podOf("p", oneNode, 9)})
		assert.Equal(t, "reason", got.Refusals[0].Reason, reason)
		assert.Mentions(t, errors.New(got.Refusals[0].Message), "no machine takes it; on a", c.says)
	}
}

func TestSharedPodsCountAgainstLaterGrants(t *testing.T) {
	// The third would leave the shared pool 8 CPUs for requests of 9, since it idles a sibling of each of its own.
	pods := []workload.Pod{
		podOf("first", "shared", 1),
		podOf("second", "shared", 8),
		podOf("third", "{pool: exclusive, smt: one-per-core}", 4),
	}
	threaded := example.Shape{CoresPerSocket: 8, Threads: 2}
	got := Compare(all.Sources, fleetOf(t, "", threaded, threaded), pods)
	assert.Equal(t, "machines", where(got.Outcome), "aab")
}

func TestTrialsTakeNoDevices(t *testing.T) {
	pods := slices.Repeat([]workload.Pod{poolerPod("exclusive-a", 2)}, 5)
	got := Compare(all.Sources, fleetOf(t, poolerFile, small, small), pods)
	assert.Equal(t, "pods", got.Pods, PodCounts{Placed: 4, Unplaced: 1})
	assert.Equal(t, "watts", got.Watts, 2*16+8*3)
}

func TestPodGoesToTheMachineThatHasItsDevice(t *testing.T) {
	fleet := fleetOf(t, "", twoNodes, twoNodes)
	fleet[1].Devices = Devices{"eth1": 1}
	got := Compare(all.Sources, fleet, []workload.Pod{podOf("p", "{pool: exclusive, near: eth1}", 2)})
	assert.Equal(t, "machine", where(got.Outcome), "b")
	assert.Equal(t, "NUMA node", got.Containers[0].NUMANodes.String(), "1")
}

func randomPods(random *rand.Rand, count int) []workload.Pod {
	placements := []string{"shared", "exclusive", oneNode, "{pool: exclusive, smt: one-per-core}"}
	var pods []workload.Pod
	for i := range count {
		containers := containersOf(1+random.Int64N(3), 1+random.Int64N(6))
		if random.IntN(3) == 0 {
			containers[0].Role = workload.Init
		}
		pods = append(pods, podWith(fmt.Sprint("p", i), placements[random.IntN(len(placements))], containers))
	}
	return pods
}

func TestEachMachineEndsAsIfPlannedAlone(t *testing.T) {
	threaded := example.Shape{Sockets: 2, CoresPerSocket: 8, Threads: 2}
	fleet := fleetOf(t, "", twoNodes, twoCaches, small, large, threaded)
	for seed := range uint64(20) {
		pods := randomPods(rand.New(rand.NewPCG(seed, 0)), 30)
		got := Compare(all.Sources, fleet, pods)
		assert.Equal(t, "refused", got.Pods.Refused, 0)
		for i, m := range fleet {
			containers := []status.Container{}
			here := map[string]bool{}
			for _, c := range got.Containers {
				if c.Machine == m.Name {
					containers = append(containers, c.Container)
					here[c.Pod] = true
				}
			}
			own := slices.DeleteFunc(slices.Clone(pods), func(p workload.Pod) bool { return !here[p.Name] })
			alone := Place(all.Sources, m, own)
			assert.Equal(t, fmt.Sprint("seed ", seed, ", machine ", m.Name), containers, alone.Containers)

			most := max(got.Machines[i].RequestedMilliCPU, got.Spreading.Machines[i].RequestedMilliCPU)
			if most > 1000*int64(got.Machines[i].CPUs) {
				t.Errorf("seed %d: %s is overbooked with %dm", seed, m.Name, most)
			}
		}
	}
}

func TestAllocationsGrowWithPodsTimesMachines(t *testing.T) {
	cost := func(n int) float64 {
		fleet := fleetOf(t, "", slices.Repeat([]example.Shape{large}, n)...)
		pods := slices.Repeat([]workload.Pod{podOf("db", "exclusive", 2), podOf("web", "shared", 0)}, 10*n)
		return testing.AllocsPerRun(1, func() { Compare(all.Sources, fleet, pods) })
	}
	if growth := cost(12) / cost(3); growth > 16 {
		t.Errorf("4 times the pods on 4 times the machines allocate %.1f times as often", growth)
	}
}
