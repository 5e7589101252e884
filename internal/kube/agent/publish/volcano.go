package publish

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/cpuset"
	volcano "volcano.sh/apis/pkg/apis/nodeinfo/v1alpha1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/topology"
)

// numatopology adds to Volcano's type the field that its CRD has, and its released Go types lack.
type numatopology struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		volcano.NumatopoSpec
		PodAllocations []podAllocation `json:"podAllocations,omitempty"`
	} `json:"spec"`
}

type podAllocation struct {
	UID        string                `json:"uid"`
	Name       string                `json:"name"`
	Namespace  string                `json:"namespace"`
	Containers []containerAllocation `json:"containerAllocations,omitempty"`
}

type containerAllocation struct {
	Name        string                `json:"name"`
	Allocations map[string]bitset.Set `json:"allocations"`
}

func (n *Node) numatopology() *numatopology {
	t := &numatopology{ObjectMeta: n.metadata()}
	t.SetGroupVersionKind(volcano.GroupVersion.WithKind("Numatopology"))
	policy := n.Policies.Volcano
	cpuManager := "static"
	if policy.Pool == "" {
		cpuManager = "none"
	}
	t.Spec.NumatopoSpec = volcano.NumatopoSpec{
		Policies: map[volcano.PolicyName]string{
			volcano.CPUManagerPolicy:      cpuManager,
			volcano.TopologyManagerPolicy: policy.Name,
		},
		// A real count would make Volcano take a second, guessed set out of the free CPUs.
		ResReserved: map[string]string{"cpu": "0"},
		NumaResMap: map[string]volcano.ResourceInfo{
			"cpu": {Allocatable: n.free(policy.Pool).String(), Capacity: n.Report.Machine.Online.Size()},
		},
		CPUDetail: cpuDetail(n.Report.Machine),
	}
	t.Spec.PodAllocations = n.podAllocations()
	return t
}

// cpuDetail returns where each CPU is, by its number.
func cpuDetail(m *topology.Machine) map[string]volcano.CPUInfo {
	detail := map[string]volcano.CPUInfo{}
	for _, core := range m.Cores {
		threads := core.List()
		first := threads[0]
		socket := slices.IndexFunc(m.Sockets, func(s cpuset.CPUSet) bool { return s.Contains(first) })
		info := volcano.CPUInfo{CoreID: first, SocketID: max(0, socket)}
		for _, node := range m.Nodes {
			if node.CPUs.Contains(first) {
				info.NUMANodeID = node.ID
			}
		}
		for _, cpu := range threads {
			detail[strconv.Itoa(cpu)] = info
		}
	}
	return detail
}

// podAllocations lists every Guaranteed pod too, since Volcano counts its own guess for each until it is listed.
func (n *Node) podAllocations() []podAllocation {
	var pods []podAllocation
	for _, c := range n.Report.Containers {
		pod := n.Pods[c.PodUID]
		if pod == nil {
			continue
		}
		if !c.Exclusive && podspec.QoS(pod) != config.Guaranteed {
			continue
		}
		// The report has a pod's containers together.
		if len(pods) == 0 || pods[len(pods)-1].UID != c.PodUID {
			pods = append(pods, podAllocation{UID: c.PodUID, Name: c.Pod, Namespace: c.Namespace})
		}
		if c.Exclusive {
			last := &pods[len(pods)-1]
			last.Containers = append(last.Containers, containerAllocation{
				Name:        c.Name,
				Allocations: map[string]bitset.Set{"cpu": c.ExclusiveCPUs.Or(c.PodCPUs)},
			})
		}
	}
	return pods
}
