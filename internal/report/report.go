// Package report turns a view of a node into the status that is served. It needs no lock, and does no I/O.
package report

import (
	"cmp"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/target"
)

// Of describes a node's pools, containers and recent decisions, under an overlay.
// It forks the view's allocator, so no other goroutine may use that meanwhile.
func Of(view *placed.Node, overlay target.Overlay) *status.Report {
	containers := containersOf(view, &overlay)
	return &status.Report{
		Machine:    view.Layout.Machine(),
		Reserved:   view.Layout.Reserved(),
		Pools:      poolsOf(view, &overlay, containers),
		Containers: containers,
		Claims:     claimsOf(view),
		Refusals:   refusalsOf(view.Refusals),
		Placements: placementsOf(view.Placements),
	}
}

func containersOf(view *placed.Node, overlay *target.Overlay) []status.Container {
	d := newDescriber(view, overlay)
	containers := make([]status.Container, 0, len(view.Pods))
	for _, p := range view.Pods {
		for s, c := range p.All() {
			containers = append(containers, d.describeLive(s, c))
		}
		for i := range p.Sandboxes {
			s := &p.Sandboxes[i]
			for _, grant := range s.Kept {
				containers = append(containers, d.describeKept(s, grant))
			}
		}
	}
	slices.SortFunc(containers, byName)
	dropBusySiblings(containers)
	return containers
}

func byName(a, b status.Container) int {
	return cmp.Or(
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Pod, b.Pod),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.ID, b.ID),
		cmp.Compare(a.PodUID, b.PodUID),
	)
}

// dropBusySiblings allows for adopted containers that share a core, whose threads then do not idle.
func dropBusySiblings(containers []status.Container) {
	var busy bitset.Set
	for i := range containers {
		busy = busy.Or(containers[i].ExclusiveCPUs)
	}
	for i := range containers {
		containers[i].Idle = containers[i].Idle.Minus(busy)
	}
}

func poolsOf(view *placed.Node, overlay *target.Overlay, containers []status.Container) []status.Pool {
	members := map[string]int{}
	for i := range containers {
		members[containers[i].Pool]++
	}
	rooms := view.Allocator.Rooms()
	var pools []status.Pool
	for _, p := range view.Layout.Config().Pools {
		if p.Type == config.Reclaimed && p.Line == 0 && members[p.Name] == 0 {
			continue // most nodes never use the built-in one
		}
		room := rooms[p.Name]
		if cpus, narrowed := overlay.Pools[p.Name]; narrowed {
			room.CPUs = cpus
		}
		if p.Disabled {
			room = allocator.Room{Borrows: room.Borrows, CPUs: room.CPUs, MilliCPU: room.MilliCPU}
		}
		var groups []status.Group
		if p.DRA && !p.Disabled {
			groups = groupsOf(view)
		}
		pools = append(pools, status.Pool{
			Name:              p.Name,
			Type:              p.Type,
			Borrows:           room.Borrows,
			Disabled:          p.Disabled,
			Locality:          localityOf(&p),
			CPUs:              room.CPUs,
			Containers:        members[p.Name],
			RequestedMilliCPU: room.MilliCPU,
			Free:              room.Free,
			Largest:           room.Largest,
			LargestOneNode:    room.LargestOneNode,
			Groups:            groups,
		})
	}
	for i := range pools {
		pools[i].ExcessMilliCPU = excessOf(&pools[i], pools)
	}
	return pools
}

// excessOf returns by how much a pool is overfilled. A reclaimed pool never is, since it lives on unused requests.
func excessOf(pool *status.Pool, all []status.Pool) int64 {
	if pool.Type != config.Shared || pool.Containers == 0 {
		return 0
	}
	var requested int64
	for i := range all {
		if other := &all[i]; other.Type == config.Shared && other.CPUs.Within(pool.CPUs) {
			requested += other.RequestedMilliCPU
		}
	}
	return max(0, requested-1000*int64(pool.CPUs.Len()))
}
