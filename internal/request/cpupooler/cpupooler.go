// Package cpupooler translates Nokia CPU-Pooler's dialect. Its devices are
// CPUs: the kubelet chooses them, and corral grants what it chose.
package cpupooler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/cpupooler/processes"
	"github.com/corral-nri/corral/internal/workload"
)

// ConfiguredAnnotation marks a pod whose containers have their CPUs.
const ConfiguredAnnotation = config.PoolerDomain + "cpusets-configured"

// Source is CPU-Pooler's dialect.
var Source = request.Source{
	Dialect:    config.CPUPooler,
	Sign:       sign,
	Read:       read,
	ReadLaunch: readProcesses,
	Variables:  []string{ExclusiveVariable, SharedVariable},
	Check:      check,
}

var origin = request.Origin{Kind: request.ByDevices, Text: "its " + config.PoolerDomain + " resources"}

func sign(_ *config.Config, pod *workload.Pod) string {
	var last string // by name, in any order of iteration
	for i := range pod.Containers {
		for resource := range pod.Containers[i].Extended {
			if ResourceType(resource) != "" {
				last = max(last, resource)
			}
		}
	}
	return cmp.Or(last, request.FirstAnnotation(pod, processes.Key))
}

// reading is empty, since it is a container's resources that speak, and not its pod.
type reading struct{}

func read(*config.Config, *workload.Pod) (request.Reading, error) { return reading{}, nil }

func (reading) Apply(d *request.Draft) error {
	if d.Node.Assignment == nil {
		return applyLimits(d)
	}
	if !d.Config.DevicePools {
		return nil
	}
	share, err := assignedShare(d.Input)
	if err != nil {
		d.Origin = origin
		return err
	}
	placement := placementOf(share.exclusivePool, share.Exclusive.Len(), share.sharedPool)
	if placement.Pool == "" {
		return nil
	}
	d.Origin = origin
	d.Final = true
	d.Request.Placement = placement
	d.Request.Fixed = share.Exclusive
	return checkWish(d.Wish, d.Exclusive())
}

// checkWish refuses another dialect beside the resources, unless both mean shared CPUs.
func checkWish(wish *request.Wish, exclusive bool) error {
	if wish != nil && (exclusive || wish.Type != config.Shared) {
		return request.Conflict(origin, wish.Origin)
	}
	return nil
}

// applyLimits foresees the placement of a container that has yet to be given its devices.
func applyLimits(d *request.Draft) error {
	limits := d.Container.Extended
	var resources []string
	exclusive := false
	for resource, amount := range limits {
		if kind := ResourceType(resource); kind != "" && amount > 0 {
			resources = append(resources, resource)
			exclusive = exclusive || kind == config.Exclusive
		}
	}
	if len(resources) == 0 {
		return nil
	}
	d.Origin = origin
	d.Final = true
	if err := checkWish(d.Wish, exclusive); err != nil {
		return err
	}
	slices.Sort(resources)
	var exclusivePool, sharedPool string
	cpus := 0
	for _, resource := range resources {
		switch pool := PoolOf(d.Config, resource); {
		case pool == nil:
			return fmt.Errorf("asked for %d of %.80q, but %w", limits[resource], resource, request.ErrNoSuchResource)
		case pool.Type == config.Shared:
			sharedPool = pool.Name
		default:
			cpus += int(min(limits[resource], bitset.Limit)) * cpusPerDevice(&d.Node, pool)
			if exclusivePool == "" {
				exclusivePool = pool.Name
			}
		}
	}
	d.Request.Placement = placementOf(exclusivePool, cpus, sharedPool)
	return nil
}

// cpusPerDevice is 1 where nothing is known of the machine.
func cpusPerDevice(node *request.NodeFacts, pool *config.Pool) int {
	if !pool.AllThreads || pool.CPUs.IsEmpty() {
		return 1
	}
	if node.Layout == nil {
		return max(1, node.Threads)
	}
	first := bitset.From(pool.CPUs).First()
	return threads(node.Layout, pool, bitset.Of(first)).Len()
}
