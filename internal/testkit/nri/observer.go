package nri

import (
	"errors"
	"fmt"

	"k8s.io/utils/cpuset"
)

// Want is what a container asks for, in the observer's own terms.
type Want struct {
	Exclusive int    // how many CPUs of its own
	Pool      string // the shared pool that it runs on, alone or as well; needs a witness
	MilliCPU  int64  // its CPU request
	Limited   bool   // it has a CPU limit

	Claim *Claim // that its own CPUs come from, if any

	// OneNode means that it must run on its pool's CPUs of one NUMA node, which must cover its request.
	OneNode bool

	SharesCores bool // others may run on the siblings of its CPUs
	OwnsCaches  bool // nobody else may run in its L3 caches
	MustPay     bool // its pool lacks allowUnrequested
	// Aligned means default options and no earlier CPUs, so that P2 can be counted.
	Aligned bool
	// MayWait means that it may lack its CPUs at first.
	MayWait bool
	// Replaced means that a successor has its place.
	Replaced bool
}

// surelyHolds reports whether the container must have CPUs of its own now.
func (w Want) surelyHolds() bool { return w.Exclusive > 0 && !w.MayWait && !w.Replaced }

// waits reports whether the container still lacks its CPUs, and so has those of the pool "shared" and no others.
func (w Want) waits(cpus, shared cpuset.CPUSet) bool { return w.MayWait && cpus.Equals(shared) }

// Observer checks the promises from what binds each container. It shares no
// code with corral, and never asks it anything.
type Observer struct {
	r *Runtime
	// Wants has the containers to watch. Those that have ended are dropped.
	Wants map[*Container]Want
	// Witnesses are containers that show where each shared pool is. "shared" needs one.
	Witnesses map[string]*Container
	// Claims are those that are prepared, and ClaimPool is the CPUs that only they may have.
	Claims    []*Claim
	ClaimPool cpuset.CPUSet

	last view // the last look that passed
}

// A view is the node at one moment.
type view struct {
	actual map[*Container]Resources     // what binds each live container
	own    map[*Container]cpuset.CPUSet // the exclusive CPUs of each holder
	shared cpuset.CPUSet                // the pool "shared"
	demand int64                        // millicores that the shared pool must cover, or more
}

// NewObserver watches nothing yet.
func NewObserver(r *Runtime) *Observer {
	return &Observer{r: r, Wants: map[*Container]Want{}, Witnesses: map[string]*Container{}}
}

// Check looks once, and compares with the last look that passed. poolsMoved
// says that a reload or a restart may have changed the shared pools since.
func (o *Observer) Check(poolsMoved bool) error {
	now, err := o.look()
	if err != nil {
		return err
	}
	err = errors.Join(o.r.Err(), o.checkAlone(now), o.checkQuotas(now), o.checkUnmoved(now), o.checkPaid(now))
	err = errors.Join(err, o.checkClaims(), o.checkClaimants(now))
	if !poolsMoved {
		err = errors.Join(err, o.checkAligned(now), o.checkFloor(now), o.checkNodeFloors(now), o.checkLosses(now))
	}
	if err != nil {
		return err
	}
	o.last = now
	return nil
}

func (o *Observer) look() (view, error) {
	pools := map[string]cpuset.CPUSet{}
	for name, witness := range o.Witnesses {
		pools[name] = List(witness.Actual().CPUs)
	}
	v := view{
		actual: map[*Container]Resources{},
		own:    map[*Container]cpuset.CPUSet{},
		shared: pools["shared"],
	}
	for c := range o.Wants {
		if !c.Live() {
			delete(o.Wants, c)
			continue
		}
		if err := o.lookAt(c, pools, &v); err != nil {
			return v, err
		}
	}
	return v, nil
}

// lookAt adds a container to a view, and checks that its cpuset is its pool and its own CPUs.
func (o *Observer) lookAt(c *Container, pools map[string]cpuset.CPUSet, v *view) error {
	want := o.Wants[c]
	actual := c.Actual()
	v.actual[c] = actual
	if !c.Running() && actual.CPUs == "" && !want.surelyHolds() {
		v.demand += want.MilliCPU
		return nil // its start hook will place it
	}
	cpus := List(actual.CPUs)
	if cpus.IsEmpty() || !cpus.IsSubsetOf(o.r.Machine.Online) {
		return fmt.Errorf("P4: %s has the cpuset %q", c, actual.CPUs)
	}
	pool := want.Pool
	count := want.Exclusive
	if want.Replaced || want.waits(cpus, pools["shared"]) {
		pool = "shared"
		count = 0
	}
	v.demand += max(0, want.MilliCPU-1000*int64(count))
	if count == 0 && !c.Running() {
		return nil // its start hook will bring it up to date
	}
	if want.OneNode && !want.Replaced {
		return o.checkOnOneNode(c, cpus, pools[pool])
	}
	own := cpus.Difference(pools[pool])
	if own.Size() != count || !pools[pool].IsSubsetOf(cpus) {
		return fmt.Errorf("P1: %s runs on %s, and should have %d CPUs of its own beside the %q of pool %q",
			c, cpus, count, pools[pool], pool)
	}
	if count > 0 {
		v.own[c] = own
	}
	return nil
}

// Holds returns the CPUs that a container had to itself at the last look.
func (o *Observer) Holds(c *Container) cpuset.CPUSet { return o.last.own[c] }
