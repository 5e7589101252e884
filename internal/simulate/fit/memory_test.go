package fit

import (
	"encoding/json"
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/topology"
)

const gib = 1 << 30

// strictPod asks for 2 CPUs on one node, with so many GiB of memory and of hugepages beside them.
func strictPod(uid string, memory, pages int64) *Pod {
	p := newPod(uid, map[string]string{native.PodKey: "{pool: exclusive, numa: single, memory: strict}"}, 2000)
	p.Containers[0].MemoryLimit = memory * gib
	if pages > 0 {
		p.Containers[0].Hugepages = map[int64]int64{gib: pages * gib}
	}
	return p
}

// running is the report of such a pod on node 0, or on node 1.
func running(p *Pod, node int, mems bitset.Set) status.Container {
	c := &p.Containers[0]
	var promises []status.Promise
	if !mems.Empty() {
		promises = []status.Promise{{Node: node, Bytes: c.MemoryLimit}, {Node: node, PageSize: gib, Bytes: c.Hugepages[gib]}}
	}
	return status.Container{
		PodUID: p.UID, Name: c.Name, State: status.Running, Pool: config.ExclusivePool,
		Exclusive: true, ExclusiveCPUs: bitset.Of(1+8*node, 17+8*node),
		Mems: mems, Promises: promises,
	}
}

// published is what the extender makes of a node with 56 GiB of memory and 8 of hugepages on each NUMA node.
func published(t *testing.T, free [2]int64, containers []status.Container, known ...*Pod) *Node {
	t.Helper()
	m, _ := example.Server()
	sent := State{Machine: m, Hugepages: topology.Hugepages{}}
	for id, pages := range free {
		sent.Hugepages[topology.PageKey{Node: id, Size: gib}] = topology.Pages{Total: 8 * gib, Free: pages * gib}
	}
	sent.Holdings = Holdings(&status.Report{Machine: m, Containers: containers}, func(string) bool { return known != nil })
	text, err := json.Marshal(sent)
	assert.OK(t, err)
	state := &State{}
	assert.OK(t, json.Unmarshal(text, state))
	layout, problems := allocator.NewLayout(state.Machine, config.Default())
	assert.OK(t, problems.Err())
	return New(layout, state, known)
}

// nodeFor returns the NUMA node that a pod would get, or "" if it is refused.
func nodeFor(n *Node, p *Pod) string {
	plan, err := n.Plan(p)
	if err != nil {
		return ""
	}
	return n.allocator.Layout().NodesOf(plan["c0"]).String()
}

func TestHugepagesThatAnyoneHasTakenCount(t *testing.T) {
	n := published(t, [2]int64{1, 4}, nil)
	assert.Equal(t, "4 pages", nodeFor(n, strictPod("p", 1, 4)), "1")
	assert.Equal(t, "5 pages", nodeFor(n, strictPod("p", 1, 5)), "")
}

func TestARunningPodsHugepagesCountOnce(t *testing.T) {
	holder := strictPod("holder", 1, 6)
	containers := []status.Container{running(holder, 0, bitset.Of(0))}
	for name, n := range map[string]*Node{
		"mapped":         published(t, [2]int64{2, 0}, containers, holder),
		"only promised":  published(t, [2]int64{8, 0}, containers, holder),
		"an unknown pod": published(t, [2]int64{8, 0}, containers),
	} {
		assert.Equal(t, name+": the rest", nodeFor(n, strictPod("p", 1, 2)), "0")
		assert.Equal(t, name+": one more", nodeFor(n, strictPod("p", 1, 3)), "")
	}
}

func TestMemoryCountsWhereTheNodeHasBoundIt(t *testing.T) {
	bound := strictPod("bound", 40, 0)
	unbound := newPod("unbound", exclusive, 2000)
	unbound.Containers[0].MemoryLimit = 40 * gib
	containers := []status.Container{running(bound, 0, bitset.Of(0)), running(unbound, 1, bitset.Set{})}
	n := published(t, [2]int64{8, 8}, containers, bound, unbound)
	assert.Equal(t, "another", nodeFor(n, strictPod("p", 40, 0)), "1")
}

func TestABoundSharedContainerCountsOnItsNode(t *testing.T) {
	shared := newPod("shared", map[string]string{
		katalyst.LevelKey:                          "shared_cores",
		"katalyst.kubewharf.io/memory_enhancement": `{"numa_binding": "true"}`,
	}, 500)
	shared.Containers[0].MemoryLimit = 40 * gib
	for node, other := range []string{"1", "0"} {
		c := running(shared, node, bitset.Of(node))
		c.CPUs = c.ExclusiveCPUs
		c.ExclusiveCPUs = bitset.Set{}
		c.Exclusive = false
		n := published(t, [2]int64{8, 8}, []status.Container{c}, shared)
		assert.Equal(t, "an exclusive container", nodeFor(n, strictPod("p", 40, 0)), other)
	}
}
