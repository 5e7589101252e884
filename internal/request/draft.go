package request

import (
	"fmt"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/workload"
)

// A Draft is a container's request on its way through the sources, in their order. The dialects that
// name a type of pool come first, and leave a Wish. corral's own source then settles the placement,
// from that wish, its annotations and the rules. The sources after it refine the result.
type Draft struct {
	Input
	Resolved

	// MilliCPU is the container's CPU request, and PodMilliCPU its pod's, or 0 if that is unknown.
	MilliCPU, PodMilliCPU int64
	Wish                  *Wish
	// Placed means that corral's own source has had its turn, so that nothing reads a Wish any more.
	Placed bool
	// Final means that the placement is settled, and that no later source may change it.
	Final bool

	tunings []askedTuning
}

// A Wish is what a container asks for in a dialect.
type Wish struct {
	Origin Origin
	Type   config.PoolType
	// Placement's Pool is empty unless the dialect names one. An exclusive one without a count gets the whole request.
	Placement config.Placement
	Traits    allocator.Traits
	Earlier   bitset.Set // CPUs to prefer
	// NodesSMT means that the node has chosen the option smt, and not the pod.
	NodesSMT bool
}

// Want adds a dialect's wish. It replaces an earlier one that it agrees with.
func (d *Draft) Want(wish *Wish) error {
	if d.Placed || d.Final {
		return fmt.Errorf("%s: its dialect comes after the placement is settled, which is a fault in corral; "+
			"move its source to the top of the list in request/all", wish.Origin.Text)
	}
	// Two dialects that both grant CPUs count them differently.
	if earlier := d.Wish; earlier != nil && (earlier.Type != wish.Type || wish.Type == config.Exclusive) {
		return Conflict(earlier.Origin, wish.Origin)
	}
	if wish.Type == config.Exclusive && wish.Placement.CPUs == 0 {
		if !d.WholeCPUs() {
			return fmt.Errorf("%s needs a whole number of CPUs; set resources.requests.cpu to one", wish.Origin.Text)
		}
		wish.Placement.CPUs = int(d.MilliCPU / 1000)
	}
	d.Wish = wish
	return nil
}

// WholeCPUs reports whether the container requests a whole number of CPUs.
func (d *Draft) WholeCPUs() bool { return d.MilliCPU > 0 && d.MilliCPU%1000 == 0 }

// CheckRequestIsKnown refuses a count of CPUs that was read from shares which are at their end.
// The scope says whose request was read.
func (d *Draft) CheckRequestIsKnown(cpus int, scope allocator.Scope) error {
	resources := d.Container.Resources
	if (scope == allocator.PodScope || scope == allocator.PodSetScope) && d.PodMilliCPU > 0 {
		resources = d.Pod.Resources
	}
	_, exact := resources.CPURequest(d.Pod.QoS)
	if exact || 1000*int64(cpus) != workload.MostMilliCPU {
		return nil
	}
	return fmt.Errorf("%s: it requests %d CPUs or more, and the node cannot see how many; "+
		"make the pod Guaranteed, so that its CPU limit tells", d.Origin.Text, cpus)
}

// Conflict is the error of a container that asks for two things.
func Conflict(one, other Origin) error {
	return fmt.Errorf("%s and %s ask for different CPUs; remove one of the two", one.Text, other.Text)
}

// PoolFor returns the name of a pool of some type: the named one or, without a name, the usual one.
func PoolFor(cfg *config.Config, kind config.PoolType, name string) (string, error) {
	if name != "" {
		if pool := cfg.Pool(name); pool != nil && pool.Type == kind {
			return pool.Name, nil
		}
		return "", fmt.Errorf("this node has no %s pool %.64q; add it to the pool file", kind, name)
	}
	if pool := cfg.Pool(string(kind)); pool != nil && pool.Type == kind {
		return pool.Name, nil
	}
	if pool := cfg.FirstOf(kind); pool != nil {
		return pool.Name, nil
	}
	return "", fmt.Errorf("this node has no %s pool; add one to the pool file", kind)
}
