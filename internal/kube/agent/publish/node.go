package publish

import (
	"cmp"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/summary"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/topology"
)

// Node is all that is published.
type Node struct {
	Object *corev1.Node
	Report *status.Report
	Pods   map[string]*corev1.Pod // by the UID that the runtime knows
	State  fit.State              // but for what the report has

	Policies    Policies
	Fingerprint string // of the node's pods

	Silent   bool              // the daemon has stopped answering since the report
	Findings []summary.Finding // of its doctor
}

// metadata makes the node the owner, so that the objects go with it.
func (n *Node) metadata() metav1.ObjectMeta {
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: n.Object.Name, UID: n.Object.UID}
	return metav1.ObjectMeta{Name: n.Object.Name, OwnerReferences: []metav1.OwnerReference{owner}}
}

// NodeState returns corral's own object.
func (n *Node) NodeState() (*client.NodeState, error) {
	state := n.State
	state.Machine = n.Report.Machine
	state.Hugepages = n.Report.Hugepages
	state.PoolFile = n.Report.Config.File
	state.BootID = n.Object.Status.NodeInfo.BootID
	state.Holdings = fit.Holdings(n.Report, func(uid string) bool { return n.Pods[uid] != nil })
	spec, err := json.Marshal(state)
	if err != nil {
		return nil, err
	}
	overview := summary.Of(n.Report, !n.Silent)
	overview.Findings = n.Findings
	overviewJSON, err := json.Marshal(overview)
	if err != nil {
		return nil, err
	}
	object := &client.NodeState{ObjectMeta: n.metadata(), Status: &runtime.RawExtension{Raw: overviewJSON}}
	object.SetGroupVersionKind(client.Group.WithKind("NodeState"))
	object.Spec.Raw = spec
	return object, nil
}

// free returns the whole cores that an exclusive pool would give out now. Where the
// shared pool's floor keeps some back, those of the emptiest NUMA nodes are the ones listed.
func (n *Node) free(poolName string) bitset.Set {
	var free bitset.Set
	at := slices.IndexFunc(n.Report.Pools, func(p status.Pool) bool { return p.Name == poolName })
	if at < 0 || !n.State.Ready {
		return free
	}
	pool := n.Report.Pools[at]
	for _, core := range coresByRoom(n.Report.Machine, pool.Free) {
		if free.Len()+core.Len() <= pool.Largest {
			free = free.Or(core)
		}
	}
	return free
}

// coresByRoom returns the cores that are wholly free, first those of the NUMA node with the most free CPUs.
func coresByRoom(m *topology.Machine, free bitset.Set) []bitset.Set {
	var nodes []bitset.Set // the free CPUs of each
	for _, node := range m.Nodes {
		nodes = append(nodes, bitset.From(node.CPUs).And(free))
	}
	slices.SortStableFunc(nodes, func(a, b bitset.Set) int { return cmp.Compare(b.Len(), a.Len()) })
	rank := map[int]int{} // of each CPU's node
	for i, cpus := range nodes {
		for cpu := range cpus.All() {
			rank[cpu] = i
		}
	}
	var cores []bitset.Set
	for _, threads := range m.Cores {
		core := bitset.From(threads)
		if core.Within(free) {
			cores = append(cores, core)
		}
	}
	slices.SortStableFunc(cores, func(a, b bitset.Set) int { return cmp.Compare(rank[a.First()], rank[b.First()]) })
	return cores
}
