// Package adopt decides which CPUs a container may keep that was running before corral connected.
// A record on its cgroup settles that. Without one, as after an upgrade or another CPU manager, it goes by evidence.
package adopt

import (
	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/target"
)

// Observed is what the host and the runtime show of a container.
type Observed struct {
	Record     *target.Record
	CPUs, Mems bitset.Set // from its cgroup or, failing that, the runtime
	Reported   bitset.Set // the runtime's copy of its cpuset
	// EnvCPUs and EnvPool are what its environment says of its first grant. A
	// pod's author can forge them, so they are only ever hints.
	EnvCPUs bitset.Set
	EnvPool string
	// QuotaLifted means that it has a CPU limit and no quota, as corral leaves a holder.
	QuotaLifted bool
}

// OnceGranted reports whether there is a sign that corral has ever given the container CPUs.
func (o *Observed) OnceGranted() bool { return o.Record != nil || o.QuotaLifted || !o.EnvCPUs.Empty() }

// FirstGrant returns the pool and the CPU request of the grant that is known of, if any.
func (o *Observed) FirstGrant() (pool string, milliCPU int64) {
	if o.Record != nil {
		return o.Record.Placement.Pool, o.Record.MilliCPU
	}
	return o.EnvPool, 1000 * int64(o.EnvCPUs.Len())
}

// Evidence is all that a verdict depends on.
type Evidence struct {
	Observed
	Allowed bitset.Set // by its pod's cgroup

	Asks    allocator.Request // under the pool file in force
	Written *config.Placement // its annotation, whether or not that file allows it
	// Refused means that the pool file would refuse it now.
	Refused bool
	// ResizedOut means that its request, and not the pool file, has ended its grant.
	ResizedOut bool
	// MayHaveSpan means that a pool has locality, and that no other manager has given the container its cpuset.
	MayHaveSpan bool
}

// former returns what a container asked for, if it may hold CPUs that the pool file no longer gives it.
func (e *Evidence) former() config.Placement {
	// A refused container waits on all of the pool "shared", so other CPUs speak for it. One that asks for a shared
	// pool may run on any part of that, and needs a sign that its author cannot write.
	askedInVain := e.Refused && (e.Written != nil && !confinesShared(e.Written) || !e.EnvCPUs.Empty())
	proven := e.Record != nil || e.QuotaLifted
	if e.ResizedOut || !proven && !askedInVain {
		return config.Placement{}
	}
	var p config.Placement
	if e.Written != nil {
		p = *e.Written
	}
	if p.Pool == "" || p.Pool == config.SharedPool {
		p.Pool = config.ExclusivePool
		if !e.EnvCPUs.Empty() && e.EnvPool != "" {
			p.Pool = e.EnvPool
		}
	}
	if p.CPUs == 0 && (e.CPUs.Equal(e.EnvCPUs) || e.Asks.MilliCPU%1000 != 0) {
		p.CPUs = e.EnvCPUs.Len() // a rule may have named the count
	}
	if p.CPUs == 0 {
		p.CPUs = int(e.Asks.MilliCPU / 1000)
	}
	return p
}

// confinesShared reports whether a placement asks for some NUMA nodes of the pool "shared". Those are no grant.
func confinesShared(p *config.Placement) bool { return p.Pool == config.SharedPool && p.Confines() }
