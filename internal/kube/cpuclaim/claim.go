// Package cpuclaim reads what pods' ResourceClaims ask of corral's driver, as the scheduler counts it.
package cpuclaim

import (
	"slices"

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

	requests []cpuRequest
}

// A cpuRequest is met by one of its choices.
type cpuRequest struct {
	name    string
	choices []choice
}

// A choice is so many CPUs from each of some devices.
type choice struct{ devices, cpus int }

// Read returns nil for a claim that asks for no CPUs. Once it is allocated, that tells what it has.
func Read(object *resourcev1.ResourceClaim) *Claim {
	claim := &Claim{}
	if allocation := object.Status.Allocation; allocation != nil {
		claim.readResults(allocation.Devices.Results)
	} else {
		claim.readRequests(object.Spec.Devices.Requests)
	}
	if claim.requests == nil {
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
		got := choice{devices: 1, cpus: wholeCPUs(result.ConsumedCapacity[workload.ClaimCapacity])}
		c.requests = append(c.requests, cpuRequest{name: mainRequest(result.Request), choices: []choice{got}})
	}
}

func (c *Claim) readRequests(requests []resourcev1.DeviceRequest) {
	for i := range requests {
		own := cpuRequest{name: requests[i].Name}
		for _, alternative := range alternatives(&requests[i]) {
			amount, asks := askedOfEach(&alternative)
			if !asks {
				continue
			}
			c.TakesAll = c.TakesAll || alternative.AllocationMode == resourcev1.DeviceAllocationModeAll
			c.UnknownCapacities = append(c.UnknownCapacities, unknownCapacities(alternative.Capacity)...)
			devices := min(max(1, alternative.Count), resourcev1.AllocationResultsMaxSize)
			own.choices = append(own.choices, choice{devices: int(devices), cpus: wholeCPUs(amount)})
		}
		if own.choices != nil {
			c.requests = append(c.requests, own)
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

// wholeCPUs rounds an amount up. No amount takes one core, like the least, and no device has more than a machine.
func wholeCPUs(amount resource.Quantity) int {
	if amount.AsApproximateFloat64() > bitset.Limit {
		return bitset.Limit
	}
	return int(max(1, amount.Value()))
}

// CPUs returns the most that the claim can take, in whole cores of so many threads.
func (c *Claim) CPUs(threads int) int {
	sum := 0
	for _, request := range c.requests {
		most := 0
		for _, choice := range request.choices {
			cores := (choice.cpus + threads - 1) / threads
			most = max(most, choice.devices*cores*threads)
		}
		sum += most
	}
	return sum
}

// GivesCPUs reports whether a container that names a request of the claim, or with "" all, gets its CPUs.
func (c *Claim) GivesCPUs(request string) bool {
	named := func(r cpuRequest) bool { return r.name == mainRequest(request) }
	return request == "" || slices.ContainsFunc(c.requests, named)
}
