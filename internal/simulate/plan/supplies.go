package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/workload"
)

// A supply is what claims can have of a machine in one place: a group's CPUs, or a class's devices on a NUMA node.
type supply struct {
	class      string
	group      *allocator.Group // nil for another driver's devices
	attributes map[string]int
	left       int // CPUs, or devices
}

// suppliesOf lists a machine's supplies in the order in which the scheduler tries them.
func suppliesOf(groups []allocator.Group, plugins Plugins) []supply {
	var supplies []supply
	for i := range groups {
		supplies = append(supplies, groupSupply(&groups[i]))
	}
	for _, class := range slices.Sorted(maps.Keys(plugins)) {
		at := map[int]int{} // the index of each NUMA node's supply
		for _, node := range plugins[class] {
			if _, listed := at[node]; !listed {
				at[node] = len(supplies)
				supplies = append(supplies, supply{class: class, attributes: onNode(node)})
			}
			supplies[at[node]].left++
		}
	}
	return supplies
}

func groupSupply(group *allocator.Group) supply {
	attributes := map[string]int{}
	if group.NUMANode >= 0 {
		attributes = onNode(group.NUMANode)
		attributes[workload.NUMANodeAttribute] = group.NUMANode
	}
	attributes[workload.SocketAttribute] = group.Socket
	attributes[workload.CPUsAttribute] = group.CPUs.Len()
	attributes[workload.SMTAttribute] = min(group.ThreadsPerCore-1, 1)
	return supply{class: workload.ClaimDriver, group: group, attributes: attributes, left: group.CPUs.Len()}
}

func onNode(node int) map[string]int {
	attributes := map[string]int{}
	for _, name := range workload.CommonNUMAAttributes {
		attributes[name] = node
	}
	return attributes
}

func (s supply) isGroup() bool { return s.group != nil }

// String says what is left.
func (s supply) String() string {
	if s.isGroup() {
		return fmt.Sprintf("%d CPUs in %s", s.left, s.group.Device)
	}
	return fmt.Sprintf("%d of %s on NUMA node %d", s.left, s.class, s.attributes[workload.CommonNUMAAttributes[0]])
}

// cost returns how much of the supply one device of a choice uses up.
func (s supply) cost(choice *workload.DeviceChoice) int {
	if s.isGroup() {
		return choice.CPUs(s.group.ThreadsPerCore)
	}
	return 1
}
