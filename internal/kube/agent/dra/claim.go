package dra

import (
	"errors"
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/workload"
)

// ClaimOf returns what an allocated claim has of the driver on a node.
func ClaimOf(object *resourcev1.ResourceClaim, node string) (*workload.Claim, error) {
	if object.Status.Allocation == nil {
		return nil, errors.New("the scheduler has not allocated it")
	}
	claim := &workload.Claim{
		UID:       string(object.UID),
		Namespace: object.Namespace,
		Name:      object.Name,
		PodUIDs:   podsOf(object),
	}
	for _, result := range ownResults(object) {
		if result.Pool != node {
			return nil, fmt.Errorf("its CPUs are on the node %s; let the scheduler choose the pod's node", result.Pool)
		}
		cpus, err := consumedCPUs(&result)
		if err != nil {
			return nil, fmt.Errorf("request %s: %w", result.Request, err)
		}
		claim.Results = append(claim.Results, workload.ClaimResult{Device: result.Device, CPUs: cpus})
	}
	options, err := optionsOf(object)
	if err != nil {
		return nil, fmt.Errorf("its config for %s: %w", workload.ClaimDriver, err)
	}
	claim.Options = options
	return claim, claim.Check()
}

func podsOf(object *resourcev1.ResourceClaim) (uids []string) {
	for _, consumer := range object.Status.ReservedFor {
		if isPod(consumer) {
			uids = append(uids, string(consumer.UID))
		}
	}
	return uids
}

// ownResults leaves out the other drivers' devices. The claim must be allocated.
func ownResults(object *resourcev1.ResourceClaim) []resourcev1.DeviceRequestAllocationResult {
	isOther := func(r resourcev1.DeviceRequestAllocationResult) bool { return r.Driver != workload.ClaimDriver }
	return slices.DeleteFunc(slices.Clone(object.Status.Allocation.Devices.Results), isOther)
}

func consumedCPUs(result *resourcev1.DeviceRequestAllocationResult) (int, error) {
	amount, counted := result.ConsumedCapacity[workload.ClaimCapacity]
	switch {
	case result.AdminAccess != nil && *result.AdminAccess:
		return 0, errors.New("the scheduler does not count CPUs with adminAccess; remove it")
	case !counted:
		return 0, errors.New("the scheduler has counted no CPUs for it; " +
			"turn on the scheduler's feature gate DRAConsumableCapacity, and create the pod again")
	case amount.CmpInt64(1) < 0 || amount.CmpInt64(bitset.Limit) > 0 || amount.MilliValue()%1000 != 0:
		return 0, fmt.Errorf("it has %s CPUs; set %s to a whole number from 1 to %d",
			&amount, workload.ClaimCapacity, bitset.Limit)
	}
	return int(amount.Value()), nil
}

// optionsOf reads the claim's own config, or else its class's.
func optionsOf(object *resourcev1.ResourceClaim) (config.Placement, error) {
	configs := configsFrom(object, resourcev1.AllocationConfigSourceClaim)
	if configs == nil {
		configs = configsFrom(object, resourcev1.AllocationConfigSourceClass)
	}
	return config.ParseClaimConfigs(configs)
}

func configsFrom(object *resourcev1.ResourceClaim, source resourcev1.AllocationConfigSource) (parameters [][]byte) {
	for _, c := range object.Status.Allocation.Devices.Config {
		if c.Source == source && c.Opaque != nil && c.Opaque.Driver == workload.ClaimDriver {
			parameters = append(parameters, c.Opaque.Parameters.Raw)
		}
	}
	return parameters
}
