package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// Plugins has, for each extended resource, the NUMA node of each device in the order in which they are handed out.
type Plugins map[string][]int

// pluginDevices are the devices of a machine's plugins, of which the first are taken.
type pluginDevices struct {
	all   Plugins
	taken map[string]int
}

// pluginNodes are the NUMA nodes of the devices that a pod was given.
type pluginNodes struct {
	byContainer map[string]bitset.Set
	lasting     bitset.Set // of all but the init containers
}

// lack returns the refusal of a pod for which too few devices are free, or nil.
func (d *pluginDevices) lack(pod *workload.Pod) *status.Refusal {
	if len(d.all) == 0 {
		return nil
	}
	for _, resource := range slices.Sorted(maps.Keys(d.all)) {
		free := int64(len(d.all[resource]) - d.taken[resource])
		for i := range pod.Containers {
			c := &pod.Containers[i]
			asked := c.Extended[resource]
			if asked > free {
				message := fmt.Sprintf("asked for %d of %s, but %d is free", asked, resource, free)
				return refusalOf(pod, c.Name, allocator.NoRoom, message)
			}
			if c.Role != workload.Init { // the containers after an init container reuse its devices
				free -= asked
			}
		}
	}
	return nil
}

// take gives its devices to a pod that lacks none.
func (d *pluginDevices) take(pod *workload.Pod) pluginNodes {
	if d.taken == nil {
		d.taken = map[string]int{}
	}
	given := pluginNodes{byContainer: map[string]bitset.Set{}}
	for resource, devices := range d.all {
		for i := range pod.Containers {
			c := &pod.Containers[i]
			asked := int(c.Extended[resource])
			nodes := bitset.Of(devices[d.taken[resource]:][:asked]...)
			given.byContainer[c.Name] = given.byContainer[c.Name].Or(nodes)
			if c.Role != workload.Init {
				given.lasting = given.lasting.Or(nodes)
				d.taken[resource] += asked
			}
		}
	}
	return given
}

// counts reports whether the devices of a class are known. A claim may have any number of the others, anywhere.
func (p Plugins) counts(class string) bool {
	_, listed := p[class]
	return listed || class == workload.ClaimDriver
}
