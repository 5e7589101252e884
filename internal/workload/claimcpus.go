package workload

import "github.com/corral-nri/corral/internal/base/bitset"

// The attributes of the driver's devices, as dra-driver-cpu names them.
const (
	NUMANodeAttribute = ClaimDriver + "/numaNodeID"
	SocketAttribute   = ClaimDriver + "/socketID"
	CPUsAttribute     = ClaimDriver + "/numCPUs"
	SMTAttribute      = ClaimDriver + "/smtEnabled"
)

// CommonNUMAAttributes are where the drivers of CPUs, GPUs and NICs put a device's NUMA node.
var CommonNUMAAttributes = []string{"resource.kubernetes.io/numaNode", "dra.net/numaNode"}

// CPUs returns what the scheduler takes from each device for a choice: whole cores of so many threads, at least one.
func (c *DeviceChoice) CPUs(threads int) int {
	milliCPU := int(min(max(c.MilliCPU, 1), 1000*bitset.Limit))
	core := 1000 * threads
	return (milliCPU + core - 1) / core * threads
}

// MostCPUs returns the most that a claim can take, in whole cores of so many threads.
func (s *ClaimSpec) MostCPUs(threads int) int {
	sum := 0
	for _, choices := range s.Requests {
		most := 0
		for _, choice := range choices {
			if choice.Class == ClaimDriver {
				most = max(most, choice.Count*choice.CPUs(threads))
			}
		}
		sum += most
	}
	return sum
}

// CPURequests returns the names of a claim's requests that can get CPUs.
func (s *ClaimSpec) CPURequests() []string {
	var names []string
	for _, choices := range s.Requests {
		for _, choice := range choices {
			if choice.Class == ClaimDriver {
				names = append(names, choice.Names...)
			}
		}
	}
	return names
}
