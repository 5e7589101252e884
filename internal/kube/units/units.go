// Package units counts corral's pools as extended resources, so that the
// stock scheduler and a ResourceQuota can count them too.
package units

import (
	"strings"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
)

// ThreadsAnnotation is where the agent tells how many threads its node's cores have.
const ThreadsAnnotation = request.Domain + "/threads-per-core"

// A shared pool's unit is a hundredth of a CPU.
const milliPerUnit = 10

// Resource names a pool's units.
func Resource(pool string) string { return request.Domain + "/" + pool }

// IsResource reports whether a resource is some pool's units.
func IsResource(name string) bool {
	return strings.HasPrefix(name, Resource("")) && !config.IsBatchResource(name)
}

// Advertised reports whether a pool has units. The pool "shared" has none, or
// every pod would depend on the agent. Nor has a pool that the scheduler counts as devices.
func Advertised(p *config.Pool) bool {
	if p == nil || p.Resource != "" || p.DRA {
		return false
	}
	return !p.Disabled && p.Type != config.Reclaimed && p.Name != config.SharedPool
}

// Counted reports whether every pod in a pool needs its units. In the other pools that have
// units, only the pods of a namespace with a quota on them do.
func Counted(p *config.Pool) bool { return Advertised(p) && (p.HasOwnCPUs() || p.Counted) }

// Capacities returns a node's units, by resource. It has none without a layout, or with CPU-Pooler's.
func Capacities(layout *allocator.Layout) map[string]int {
	if layout == nil || layout.Config().DevicePools {
		return nil
	}
	all := map[string]int{}
	for i := range layout.Config().Pools {
		p := &layout.Config().Pools[i]
		if Advertised(p) {
			all[Resource(p.Name)] = Capacity(layout, p)
		}
	}
	return all
}

// Capacity returns a node's units of a pool. One that borrows has the most that it could.
func Capacity(layout *allocator.Layout, p *config.Pool) int {
	room := allocator.New(layout).Room(p.Name)
	switch {
	case p.Type != config.Exclusive:
		return room.CPUs.Len() * 1000 / milliPerUnit
	case room.Borrows:
		return room.Largest
	default:
		return room.Free.Len()
	}
}

// Due returns a container's units, by pool. Idle siblings count, on cores of so many threads.
func Due(p config.Placement, milliCPU int64, threads int) map[string]int64 {
	shared := func(milli int64) int64 { return (max(0, milli) + milliPerUnit - 1) / milliPerUnit }
	held := p.CPUs
	switch {
	case p.CPUs == 0:
		return map[string]int64{p.Pool: shared(milliCPU)}
	case p.SMT == config.SMTWholeCores:
		held = (p.CPUs + threads - 1) / threads * threads
	case p.SMT == config.SMTOnePerCore:
		held *= threads
	}
	due := map[string]int64{p.Pool: int64(held)}
	if p.Shared != "" {
		due[p.Shared] = shared(milliCPU - 1000*int64(p.CPUs))
	}
	return due
}
