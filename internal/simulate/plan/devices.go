package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/topology"
)

// Devices has the NUMA node of each of a machine's devices, or -1, by the name that pods have for it.
type Devices map[string]int

// DeviceNames lists the PCI addresses and the network interfaces that pods name, which are all that Devices needs.
func DeviceNames(resolver request.Resolver, cfg *config.Config, pods []workload.Pod) []string {
	named := map[string]bool{}
	for i := range pods {
		pod := &pods[i]
		for j, result := range resolver.ResolvePod(cfg, pod, request.NodeFacts{}) {
			if result.Request.Near != "" {
				named[result.Request.Near] = true
			}
			for _, address := range pod.Containers[j].Devices.PCI {
				named[address] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(named))
}

// locate finds the device that a container names or, without one, those that it was given: by name, and by plugins.
func (m *Machine) locate(near string, given []string, pluginNodes bitset.Set) workload.Locality {
	nodes := pluginNodes
	if near != "" {
		if _, found := m.Devices[near]; !found {
			hint := topology.SuggestInterface(near, slices.Sorted(maps.Keys(m.Devices)))
			return workload.Locality{Err: fmt.Errorf("near: this machine has no device %q%s", near, hint)}
		}
		given = []string{near}
		nodes = bitset.Set{}
	}
	for _, name := range given {
		id, found := m.Devices[name]
		if onlyID, only := m.Layout.Machine().OnlyNode(); only {
			id = onlyID
		}
		if found && id >= 0 {
			nodes = nodes.Or(bitset.Of(id))
		}
	}
	return workload.Locality{Nodes: nodes}
}

// asksForDevice reports whether a container has an extended resource other than corral's own.
func asksForDevice(c workload.Container) bool {
	for resource, count := range c.Extended {
		if count > 0 && !strings.HasPrefix(resource, request.Domain+"/") {
			return true
		}
	}
	return false
}

// gpuMems returns all device memory for a container that asks for a GPU, since which it will get is not known.
func (m *Machine) gpuMems(c *workload.Container) bitset.Set {
	hasGPU := len(c.Devices.GPUs) > 0
	for resource, count := range c.Extended {
		isGPU := strings.HasPrefix(resource, "nvidia.com/") || strings.HasSuffix(resource, "/gpu")
		hasGPU = hasGPU || isGPU && count > 0
	}
	if !hasGPU {
		return bitset.Set{}
	}
	return m.Layout.Machine().DeviceMems()
}
