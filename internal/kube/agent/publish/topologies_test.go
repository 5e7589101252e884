package publish

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/topology"
)

// exampleNode is Volcano's: two NUMA nodes of two cores of two threads. CPU 0 is reserved, and a container holds 2-3.
func exampleNode() *Node {
	m := example.Generate(example.Shape{Sockets: 2, CoresPerSocket: 4, NodeMemory: 4 << 30})
	m.Cores = []cpuset.CPUSet{cpuset.New(0, 1), cpuset.New(2, 3), cpuset.New(4, 5), cpuset.New(6, 7)}
	m.Nodes[0].Hugepages = map[int64]int64{2 << 20: 1 << 30}
	db := &corev1.Pod{
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "db"}}},
		Status: corev1.PodStatus{QOSClass: corev1.PodQOSGuaranteed},
	}
	holder := status.Container{
		Namespace:     "prod",
		Pod:           "db-0",
		Name:          "db",
		PodUID:        "a",
		Exclusive:     true,
		ExclusiveCPUs: bitset.Of(2, 3),
		Mems:          bitset.Of(0),
		Promises:      []status.Promise{{Node: 0, Bytes: 1 << 30}},
	}
	return &Node{
		Object:   &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker-0", UID: "n"}},
		Policies: PoliciesOf(config.Default(), "single-numa-node"),
		State:    fit.State{Ready: true},
		Pods:     map[string]*corev1.Pod{"a": db, "b": db, "c": {}},
		Report: &status.Report{
			Machine:  m,
			Reserved: bitset.Of(0),
			Pools:    []status.Pool{{Name: "exclusive", Type: "exclusive", Free: bitset.Of(1, 4, 5, 6, 7), Largest: 4}},
			Containers: []status.Container{
				holder,
				{Namespace: "prod", Pod: "shared", Name: "db", PodUID: "b"},
				{Pod: "best-effort", PodUID: "c"},
			},
		},
	}
}

func encoded[T any](t *testing.T, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	assert.OK(t, err)
	return string(text)
}

// Volcano's example lists CPU 1 as free too; corral does not, since its sibling is reserved.
func TestNumatopology(t *testing.T) {
	n := exampleNode()
	const want = `{"policies":{"CPUManagerPolicy":"static","TopologyManagerPolicy":"single-numa-node"},` +
		`"resReserved":{"cpu":"0"},"numares":{"cpu":{"allocatable":"4-7","capacity":8}},` +
		`"cpuDetail":{"0":{},"1":{},"2":{"core":2},"3":{"core":2},` +
		`"4":{"numa":1,"socket":1,"core":4},"5":{"numa":1,"socket":1,"core":4},` +
		`"6":{"numa":1,"socket":1,"core":6},"7":{"numa":1,"socket":1,"core":6}},` +
		`"podAllocations":[{"uid":"a","name":"db-0","namespace":"prod",` +
		`"containerAllocations":[{"name":"db","allocations":{"cpu":"2-3"}}]},` +
		`{"uid":"b","name":"shared","namespace":"prod"}]}`
	assert.Equal(t, "the spec", encoded(t, n.numatopology().Spec), want)
	n.Report.Pools[0].Largest = 2
	assert.Equal(t, "within the shared pool's floor", n.free("exclusive").String(), "4-5")
	n.State.Ready = false
	assert.Equal(t, "while corral is away", n.free("exclusive").String(), "")
}

func TestResourceTopology(t *testing.T) {
	zones := exampleNode().resourceTopology().Zones
	const want = `{"name":"node-0","type":"Node",` +
		`"costs":[{"name":"node-0","value":10},{"name":"node-1","value":21}],"resources":[` +
		`{"name":"cpu","capacity":"4","allocatable":"3","available":"0"},` +
		`{"name":"hugepages-2Mi","capacity":"1Gi","allocatable":"1Gi","available":"1Gi"},` +
		`{"name":"memory","capacity":"4Gi","allocatable":"3Gi","available":"2Gi"}]}`
	assert.Equal(t, "the first zone", encoded(t, zones[0]), want)
	assert.Equal(t, "the second one's CPUs", zones[1].Resources[0].Available.Value(), 4)
}

func TestTheKernelsHugepagesArePublished(t *testing.T) {
	n := exampleNode()
	n.Report.Hugepages = topology.Hugepages{{Node: 1, Size: 1 << 30}: {Total: 3 << 30, Free: 1 << 30}}
	const want = `[{"name":"hugepages-1Gi","capacity":"3Gi","allocatable":"3Gi","available":"1Gi"},` +
		`{"name":"memory","capacity":"4Gi","allocatable":"1Gi","available":"1Gi"}]`
	assert.Equal(t, "the second zone", encoded(t, n.resourceTopology().Zones[1].Resources[1:]), want)

	object, err := n.NodeState()
	assert.OK(t, err)
	state, err := object.State()
	assert.OK(t, err)
	assert.Equal(t, "the extender's", state.Hugepages, n.Report.Hugepages)
}
