package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/simulate/plan"
	"github.com/corral-nri/corral/topology"
)

// maxDevices is of one resource on one machine.
const maxDevices = 4096

// readPlugins reads a machine's values of --device, such as "nvidia.com/gpu=numa0*4,numa1*4".
// The name of a DeviceClass, such as gpu.nvidia.com, can stand for the resource.
func readPlugins(m machine, values []string) (plan.Plugins, error) {
	plugins := plan.Plugins{}
	for _, value := range values {
		resource, places, found := strings.Cut(value, "=")
		resource = strings.TrimSpace(resource)
		if !found || !strings.ContainsAny(resource, "/.") {
			return nil, fmt.Errorf("--device %s: write RESOURCE=PLACE, as in nvidia.com/gpu=numa0", suggest.Quote(value))
		}
		nodes, err := readPlaces(m, places)
		if err != nil {
			return nil, fmt.Errorf("--device %s: %w", suggest.Quote(value), err)
		}
		plugins[resource] = nodes
	}
	return plugins, nil
}

// readPlaces returns the NUMA node of each device.
func readPlaces(m machine, places string) (nodes []int, err error) {
	for place := range strings.SplitSeq(places, ",") {
		name, times, repeated := strings.Cut(place, "*")
		count := 1
		if repeated {
			count, err = strconv.Atoi(strings.TrimSpace(times))
		}
		if err != nil || count < 1 || count > maxDevices-len(nodes) {
			return nil, fmt.Errorf("write a count after the *, for 1 to %d devices in all", maxDevices)
		}
		node, err := nodeAt(m, strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, slices.Repeat([]int{node}, count)...)
	}
	return nodes, nil
}

// nodeAt takes a NUMA node such as "numa0", a PCI address or a network interface.
func nodeAt(m machine, place string) (int, error) {
	var nodeNames []string
	for _, node := range m.Nodes {
		name := "numa" + strconv.Itoa(node.ID)
		if strings.EqualFold(place, name) {
			return node.ID, nil
		}
		nodeNames = append(nodeNames, name)
	}
	choices := strings.Join(nodeNames, ", ")
	node, err := m.deviceNode(place)
	if err != nil {
		return 0, fmt.Errorf("%w%s; a place is a PCI address, an interface, or one of %s",
			err, topology.SuggestInterface(place, m.interfaces()), choices)
	}
	if only, hasOne := m.OnlyNode(); hasOne {
		return only, nil
	}
	if node < 0 {
		return 0, fmt.Errorf("%s reports no NUMA node; write one of %s", suggest.Quote(place), choices)
	}
	return node, nil
}

// countEverywhere gives each site none of the resources that only the others have.
func countEverywhere(sites []site) {
	for _, s := range sites {
		for _, other := range sites {
			for resource := range other.plugins {
				if _, has := s.plugins[resource]; !has {
					s.plugins[resource] = nil
				}
			}
		}
	}
}
