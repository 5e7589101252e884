package publish

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	nrt "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/topology"
)

// usualMostNodes is how many NUMA nodes a reader expects at most, unless it is told otherwise.
const usualMostNodes = 8

func (n *Node) resourceTopology() *nrt.NodeResourceTopology {
	t := &nrt.NodeResourceTopology{
		ObjectMeta: n.metadata(),
		Zones:      nrt.ZoneList{},
		Attributes: nrt.AttributeList{
			{Name: "topologyManagerPolicy", Value: n.Policies.Plain.Name},
			{Name: "topologyManagerScope", Value: "container"},
			{Name: podfingerprint.Attribute, Value: n.Fingerprint},
			{Name: podfingerprint.AttributeMethod, Value: podfingerprint.MethodAll},
		},
	}
	t.SetGroupVersionKind(nrt.SchemeGroupVersion.WithKind("NodeResourceTopology"))
	nodes := n.Report.Machine.Nodes
	if len(nodes) > usualMostNodes {
		t.Attributes = append(t.Attributes, nrt.AttributeInfo{
			Name:  "topologyManagerMaxNUMANodes",
			Value: strconv.Itoa(len(nodes)),
		})
	}
	free := n.free(n.Policies.Plain.Pool)
	promised := n.promised()
	pages := n.Report.Hugepages
	if pages == nil {
		pages = n.Report.Machine.UnusedHugepages()
	}
	for _, node := range nodes {
		cpus := cpuInfo(bitset.From(node.CPUs), n.Report.Reserved, free)
		t.Zones = append(t.Zones, nrt.Zone{
			Name:      zoneName(node.ID),
			Type:      "Node",
			Costs:     costs(node),
			Resources: append(nrt.ResourceInfoList{cpus}, memoryInfo(node, pages, promised)...),
		})
	}
	return t
}

// Fingerprint sums up a node's pods as NodeResourceTopologyMatch does by default, which counts ended pods too.
// That plugin keeps its own reservations for a node until the two sums agree.
func Fingerprint(pods []*corev1.Pod) string {
	sum := podfingerprint.NewFingerprint(len(pods))
	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodPending {
			_ = sum.AddPod(pod) // it never fails
		}
	}
	return sum.Sign()
}

func zoneName(node int) string { return fmt.Sprint("node-", node) }

func costs(node topology.Node) nrt.CostList {
	var list nrt.CostList
	for _, to := range slices.Sorted(maps.Keys(node.Distances)) {
		list = append(list, nrt.CostInfo{Name: zoneName(to), Value: int64(node.Distances[to])})
	}
	return list
}

func cpuInfo(cpus, reserved, free bitset.Set) nrt.ResourceInfo {
	count := func(s bitset.Set) resource.Quantity { return *resource.NewQuantity(int64(s.Len()), resource.DecimalSI) }
	return nrt.ResourceInfo{
		Name:        "cpu",
		Capacity:    count(cpus),
		Allocatable: count(cpus.Minus(reserved)),
		Available:   count(cpus.And(free)),
	}
}

// memoryInfo returns a NUMA node's hugepages by size, and then its ordinary memory.
func memoryInfo(
	node topology.Node, pages topology.Hugepages, promised map[topology.PageKey]int64,
) nrt.ResourceInfoList {
	var list nrt.ResourceInfoList
	ordinary := node.Memory
	bySize := func(a, b topology.PageKey) int { return cmp.Compare(a.Size, b.Size) }
	for _, key := range slices.SortedFunc(maps.Keys(pages), bySize) {
		if key.Node != node.ID {
			continue
		}
		counts := pages[key]
		ordinary -= counts.Total
		list = append(list, nrt.ResourceInfo{
			Name:        corev1.ResourceHugePagesPrefix + resource.NewQuantity(key.Size, resource.BinarySI).String(),
			Capacity:    inBytes(counts.Total),
			Allocatable: inBytes(counts.Total),
			Available:   inBytes(min(counts.Total-promised[key], counts.Free)),
		})
	}
	return append(list, nrt.ResourceInfo{
		Name:        "memory",
		Capacity:    inBytes(node.Memory),
		Allocatable: inBytes(ordinary),
		Available:   inBytes(ordinary - promised[topology.PageKey{Node: node.ID}]),
	})
}

func inBytes(amount int64) resource.Quantity {
	return *resource.NewQuantity(max(0, amount), resource.BinarySI)
}

// promised sums what the bound containers were promised. The size 0 is ordinary memory.
func (n *Node) promised() map[topology.PageKey]int64 {
	sums := map[topology.PageKey]int64{}
	for i := range n.Report.Containers {
		for _, p := range n.Report.Containers[i].Promises {
			sums[topology.PageKey{Node: p.Node, Size: p.PageSize}] += p.Bytes
		}
	}
	return sums
}
