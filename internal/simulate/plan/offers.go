package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/workload"
)

// commonNUMAAttributes are where the drivers of CPUs, GPUs and NICs put a device's NUMA node.
var commonNUMAAttributes = []string{"resource.kubernetes.io/numaNode", "dra.net/numaNode"}

// An offer is what claims can have of a machine in one place: a group's CPUs, or a class's devices on a NUMA node.
type offer struct {
	class      string
	group      *allocator.Group // nil for another driver's devices
	attributes map[string]int
	left       int // CPUs, or devices
}

// offersOf lists a machine's offers in the order in which the scheduler tries them.
func offersOf(groups []allocator.Group, plugins Plugins) []offer {
	var offers []offer
	for i := range groups {
		offers = append(offers, groupOffer(&groups[i]))
	}
	for _, class := range slices.Sorted(maps.Keys(plugins)) {
		at := map[int]int{} // the index of each NUMA node's offer
		for _, node := range plugins[class] {
			if _, listed := at[node]; !listed {
				at[node] = len(offers)
				offers = append(offers, offer{class: class, attributes: onNode(node)})
			}
			offers[at[node]].left++
		}
	}
	return offers
}

func groupOffer(group *allocator.Group) offer {
	attributes := map[string]int{}
	if group.NUMANode >= 0 {
		attributes = onNode(group.NUMANode)
		attributes["dra.cpu/numaNodeID"] = group.NUMANode
	}
	attributes["dra.cpu/socketID"] = group.Socket
	attributes["dra.cpu/numCPUs"] = group.CPUs.Len()
	attributes["dra.cpu/smtEnabled"] = min(group.ThreadsPerCore-1, 1)
	return offer{class: workload.ClaimDriver, group: group, attributes: attributes, left: group.CPUs.Len()}
}

func onNode(node int) map[string]int {
	attributes := map[string]int{}
	for _, name := range commonNUMAAttributes {
		attributes[name] = node
	}
	return attributes
}

func (o offer) isGroup() bool { return o.group != nil }

// String says what is left.
func (o offer) String() string {
	if o.isGroup() {
		return fmt.Sprintf("%d CPUs in %s", o.left, o.group.Device)
	}
	return fmt.Sprintf("%d of %s on NUMA node %d", o.left, o.class, o.attributes[commonNUMAAttributes[0]])
}

// cost returns how much of the offer one device of a choice uses up.
func (o offer) cost(choice *workload.DeviceChoice) int {
	if o.isGroup() {
		return inWholeCores(choice.MilliCPU, o.group.ThreadsPerCore)
	}
	return 1
}

// inWholeCores rounds an amount up to CPUs, as a group's request policy does. No amount is one core.
func inWholeCores(milliCPU int64, threads int) int {
	bounded := int(min(max(milliCPU, 1), 1000*bitset.Limit))
	core := 1000 * threads
	return (bounded + core - 1) / core * threads
}
