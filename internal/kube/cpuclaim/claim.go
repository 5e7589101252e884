// Package cpuclaim reads what pods' ResourceClaims ask of corral's driver, as the scheduler counts it.
package cpuclaim

import (
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/workload"
)

// Claim is the part of a ResourceClaim, or of a template, that concerns CPUs.
type Claim struct {
	// Configs are the parameters of its opaque configs for the driver.
	Configs [][]byte
	// TakesAll means that a request has allocationMode: All, so that only a node's size bounds it.
	TakesAll bool
	// UnknownCapacities are those that its requests for CPUs name, but that no device of the driver has.
	UnknownCapacities []string

	spec workload.ClaimSpec // has only the choices that are for CPUs
}

// Read returns nil for a claim that asks for no CPUs. Once it is allocated, that tells what it has.
func Read(object *resourcev1.ResourceClaim) *Claim {
	claim := &Claim{}
	if allocation := object.Status.Allocation; allocation != nil {
		claim.readResults(allocation.Devices.Results)
	} else {
		claim.readRequests(object.Spec.Devices.Requests)
	}
	if claim.spec.Requests == nil {
		return nil
	}
	for _, config := range object.Spec.Devices.Config {
		if opaque := config.Opaque; opaque != nil && opaque.Driver == workload.ClaimDriver {
			claim.Configs = append(claim.Configs, opaque.Parameters.Raw)
		}
	}
	return claim
}

// ReadTemplate is Read for the claims that a template makes.
func ReadTemplate(template *resourcev1.ResourceClaimTemplate) *Claim {
	return Read(&resourcev1.ResourceClaim{Spec: template.Spec.Spec})
}

func (c *Claim) readResults(results []resourcev1.DeviceRequestAllocationResult) {
	for i := range results {
		result := &results[i]
		if result.Driver != workload.ClaimDriver {
			continue
		}
		got := choiceOf(MainRequest(result.Request), 1, result.ConsumedCapacity[workload.ClaimCapacity])
		c.spec.Requests = append(c.spec.Requests, workload.DeviceRequest{got})
	}
}

func (c *Claim) readRequests(requests []resourcev1.DeviceRequest) {
	for i := range requests {
		var choices workload.DeviceRequest
		for _, alternative := range alternatives(&requests[i]) {
			amount, asks := askedOfEach(&alternative)
			if !asks {
				continue
			}
			c.TakesAll = c.TakesAll || alternative.AllocationMode == resourcev1.DeviceAllocationModeAll
			c.UnknownCapacities = append(c.UnknownCapacities, unknownCapacities(alternative.Capacity)...)
			devices := min(max(1, alternative.Count), resourcev1.AllocationResultsMaxSize)
			choices = append(choices, choiceOf(requests[i].Name, int(devices), amount))
		}
		if choices != nil {
			c.spec.Requests = append(c.spec.Requests, choices)
		}
	}
}

// alternatives gives a request with `exactly` the form of one with `firstAvailable`.
func alternatives(request *resourcev1.DeviceRequest) []resourcev1.DeviceSubRequest {
	exact := request.Exactly
	if exact == nil {
		return request.FirstAvailable
	}
	return []resourcev1.DeviceSubRequest{{
		DeviceClassName: exact.DeviceClassName,
		AllocationMode:  exact.AllocationMode,
		Count:           exact.Count,
		Capacity:        exact.Capacity,
	}}
}

// askedOfEach returns the amount that a request names, if any, and whether it is for CPUs.
// Only its capacity shows that of a request for another class than the driver's own.
func askedOfEach(request *resourcev1.DeviceSubRequest) (amount resource.Quantity, forCPUs bool) {
	named := false
	if request.Capacity != nil {
		amount, named = request.Capacity.Requests[workload.ClaimCapacity]
	}
	return amount, named || request.DeviceClassName == workload.ClaimDriver
}

func unknownCapacities(capacity *resourcev1.CapacityRequirements) []string {
	if capacity == nil {
		return nil
	}
	var unknown []string
	for name := range capacity.Requests {
		if name != workload.ClaimCapacity {
			unknown = append(unknown, string(name))
		}
	}
	slices.Sort(unknown)
	return unknown
}

// choiceOf is a request's choice of an amount of CPUs from each of some devices.
func choiceOf(request string, devices int, amount resource.Quantity) workload.DeviceChoice {
	cpus := int64(bitset.Limit) // no device has more, and Value could overflow
	if amount.AsApproximateFloat64() <= bitset.Limit {
		cpus = max(1, amount.Value())
	}
	return workload.DeviceChoice{
		Names:    []string{request},
		Class:    workload.ClaimDriver,
		Count:    devices,
		MilliCPU: 1000 * cpus,
	}
}

// CPUs returns the most that the claim can take, in whole cores of so many threads.
func (c *Claim) CPUs(threads int) int { return c.spec.MostCPUs(threads) }

// GivesCPUs reports whether a container that names a request of the claim, or with "" all, gets its CPUs.
func (c *Claim) GivesCPUs(request string) bool {
	return request == "" || slices.Contains(c.spec.CPURequests(), MainRequest(request))
}

// MainRequest turns REQUEST/SUBREQUEST, a choice of firstAvailable, into the name that containers use.
func MainRequest(name string) string {
	main, _, _ := strings.Cut(name, "/")
	return main
}
