package dra

import (
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// Devices returns what the pools offer to claims, with the names and attributes of dra-driver-cpu.
func Devices(pools []status.Pool) (devices []resourcev1.Device) {
	for i := range pools {
		for _, group := range pools[i].Groups {
			if group.CPUs.Len() >= group.ThreadsPerCore {
				devices = append(devices, deviceOf(&group))
			}
		}
	}
	return devices
}

func deviceOf(group *status.Group) resourcev1.Device {
	attributes := map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
		workload.SocketAttribute: {IntValue: new(int64(group.Socket))},
		workload.CPUsAttribute:   {IntValue: new(int64(group.CPUs.Len()))},
		workload.SMTAttribute:    {BoolValue: new(group.ThreadsPerCore > 1)},
	}
	if group.NUMANode != nil {
		node := resourcev1.DeviceAttribute{IntValue: new(int64(*group.NUMANode))}
		attributes[workload.NUMANodeAttribute] = node
		for _, name := range workload.CommonNUMAAttributes {
			attributes[resourcev1.QualifiedName(name)] = node
		}
	}
	return resourcev1.Device{
		Name:                     group.Device,
		Attributes:               attributes,
		AllowMultipleAllocations: new(true),
		Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{
			workload.ClaimCapacity: {Value: *quantity(group.CPUs.Len()), RequestPolicy: wholeCores(group)},
		},
	}
}

// wholeCores has the scheduler round each request up to whole cores, so that it counts an idle sibling.
func wholeCores(group *status.Group) *resourcev1.CapacityRequestPolicy {
	core := quantity(group.ThreadsPerCore)
	policy := &resourcev1.CapacityRequestPolicy{Default: core}
	if group.CPUs.Len() < 2*group.ThreadsPerCore {
		// The API server refuses a range that has no room for one step.
		policy.ValidValues = []resource.Quantity{*core}
	} else {
		policy.ValidRange = &resourcev1.CapacityRequestPolicyRange{Min: core, Step: core}
	}
	return policy
}

func quantity(cpus int) *resource.Quantity {
	return resource.NewQuantity(int64(cpus), resource.DecimalSI)
}
