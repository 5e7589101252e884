package fit

import (
	"errors"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

var (
	errOverfill = errors.New(`its pool "shared" has too few CPUs for this pod's request`)
	errKept     = errors.New("the rest of its allocatable CPU is kept for the pods of its fixed pools")
)

// A division is the state of a node whose shared pool is smaller than the machine.
// The stock scheduler sees only one sum of CPUs there, and would spend it on any pool.
type division struct {
	fixed     []string // the pools with CPUs of their own
	unused    int64    // thousandths of a CPU that those pools have yet to hand out
	requested int64    // by all of the node's pods, as the scheduler counts
	slack     int64    // of the shared pool
}

// divisionOf takes an allocator with the pods counted, and the shared pool's CPUs before any were lent.
// It returns nil if those are the whole machine.
func divisionOf(a *allocator.Allocator, shared bitset.Set, pods []*Pod) *division {
	layout := a.Layout()
	if layout.Online().Within(shared) {
		return nil
	}
	d := &division{slack: a.Slack()}
	for _, p := range pods {
		d.requested += p.RequestedMilliCPU
	}
	for _, pool := range layout.Config().Pools {
		// The pods of a pool of devices, or of a reclaimed one, request no ordinary CPU for it.
		if !pool.HasOwnCPUs() || pool.Name == config.SharedPool || pool.Resource != "" || pool.Type == config.Reclaimed {
			continue
		}
		d.fixed = append(d.fixed, pool.Name)
		if pool.DRA {
			unclaimed := layout.Grantable(pool.Name).Len() - claimedCPUs(pods)
			d.unused += 1000 * int64(max(0, min(unclaimed, a.Unheld(pool.Name))))
			continue
		}
		if pool.Type == config.Exclusive {
			d.unused += 1000 * int64(a.Unheld(pool.Name))
			continue
		}
		room := a.Room(pool.Name)
		own := room.CPUs.Minus(shared).Minus(layout.Reserved()) // reserved CPUs are rarely allocatable
		d.unused += max(0, 1000*int64(own.Len())-room.MilliCPU)
	}
	return d
}

// claimedCPUs counts the claims of a node's pods, also those that it has yet to prepare. Pods may share one.
func claimedCPUs(pods []*Pod) int {
	sum := 0
	counted := map[[2]string]bool{} // by namespace and name
	for _, p := range pods {
		for _, claim := range p.Claims {
			key := [2]string{p.Namespace, claim.Object}
			if claim.Object == "" || !counted[key] {
				sum += claim.CPUs
			}
			counted[key] = true
		}
	}
	return sum
}

// sharedLoad returns at least what a pod adds to the shared pool. It is 0 for a pod that asks mostly
// for fixed pools, so that a full shared pool does not keep it out for the sake of a sidecar.
func (d *division) sharedLoad(asked *demand) int64 {
	inside := asked.claimed
	var outside int64
	for i := range asked.merged {
		r := &asked.merged[i]
		milliCPU := max(r.MilliCPU, r.PodMilliCPU, 1000*int64(r.CPUs))
		if slices.Contains(d.fixed, r.Pool) {
			inside += milliCPU
		} else {
			outside += milliCPU
		}
	}
	if inside >= outside {
		return 0
	}
	return inside + outside
}

// Divided reports whether the shared pool is smaller than the machine, so that each pod bears on the next.
func (n *Node) Divided() bool { return n.division != nil }

// checkDivision refuses a pod that would leave the scheduler too little CPU to fill the fixed pools.
// It also reports whether the pod might overfill the shared pool, which only a trial can tell.
func (n *Node) checkDivision(p *Pod, asked *demand) (mayOverfill bool, err error) {
	d := n.division
	if d == nil {
		return false, nil
	}
	load := d.sharedLoad(asked)
	if load == 0 {
		return false, nil
	}
	spare := n.Allocatable - d.requested - d.unused
	if n.Allocatable > 0 && d.unused > 0 && p.RequestedMilliCPU > max(0, spare) {
		return false, errKept
	}
	return load > d.slack, nil
}
