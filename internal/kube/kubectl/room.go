package kubectl

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/units"
)

// ceilings has, of each resource, the most that any one node can allocate. It is nil if the user may not read that.
type ceilings corev1.ResourceList

func (c ceilings) raiseTo(allocatable corev1.ResourceList) {
	for name, amount := range allocatable {
		if amount.Cmp(c[name]) > 0 {
			c[name] = amount
		}
	}
}

// poolShortage explains why some nodes, such as "2 nodes", lack the units that a pod needs of a pool.
func (c ceilings) poolShortage(name corev1.ResourceName, needed int64, nodes string) string {
	const unit = "In an exclusive pool, a unit is a CPU, and idle siblings count."
	pool := strings.TrimPrefix(string(name), units.Resource(""))
	most := c[name]
	room := fmt.Sprintf("Pool %q has too little room on %s", pool, nodes)
	cure := "Ask for fewer, or wait for another pod of that pool to end."
	if needed == 1 {
		cure = "Wait for another pod of that pool to end."
	}
	switch {
	case c == nil:
		return fmt.Sprintf("%s, or is not there. The pod needs %d of its units. %s %s "+
			"An operator's `explain` says whether waiting can help.", room, needed, unit, cure)
	case most.IsZero():
		return fmt.Sprintf("No node offers pool %q, so no other pod's end will make room. "+
			"Use a pool that `kubectl corral nodes` lists, or see `kubectl corral doctor`.", pool)
	case most.Value() < needed:
		return fmt.Sprintf("No node could ever fit it: it needs %d units of pool %q, and no node has more than %d. %s "+
			"Ask for at most that, or grow the pool.", needed, pool, most.Value(), unit)
	default:
		return fmt.Sprintf("%s. The pod needs %d of its units. %s %s", room, needed, unit, cure)
	}
}

// cpuShortage explains why some nodes lack the CPU that a pod requests.
func (c ceilings) cpuShortage(milliCPU int64, nodes string) string {
	most := c[corev1.ResourceCPU]
	if c != nil && most.MilliValue() < milliCPU {
		return fmt.Sprintf("The pod requests %s, but even an empty node has at most %s, in all pools together.",
			describeCPU(milliCPU), describeCPU(most.MilliValue()))
	}
	return fmt.Sprintf("The pod requests %s, which is more than is left unrequested on %s, in all pools together.",
		describeCPU(milliCPU), nodes)
}

func describeCPU(milliCPU int64) string {
	switch {
	case milliCPU == 1000:
		return "1 CPU"
	case milliCPU%1000 == 0:
		return fmt.Sprintf("%d CPUs", milliCPU/1000)
	default:
		return fmt.Sprintf("%dm of CPU", milliCPU)
	}
}

// describeRejections has a sentence for each reason for which nodes have rejected their pool file.
func describeRejections(nodes ...*node) []string {
	byError := map[string][]string{}
	for _, n := range nodes {
		if n.PoolError != "" {
			byError[n.PoolError] = append(byError[n.PoolError], n.Name)
		}
	}
	var sentences []string
	for _, reason := range slices.Sorted(maps.Keys(byError)) {
		sentences = append(sentences,
			fmt.Sprintf("The newest pool file is rejected on %s, so its pools are not in force there: %s",
				someOf(byError[reason]), reason))
	}
	return sentences
}
