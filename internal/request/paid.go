package request

import (
	"cmp"
	"fmt"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
)

// Forbid notes that the pool file keeps a new container from what an origin asks for. It passes over nil.
func (d *Draft) Forbid(origin Origin, err error) {
	if err != nil && d.Forbidden == nil {
		d.Forbidden = fmt.Errorf("%s: %w", origin.Text, err)
	}
}

// boundByPayment keeps an exclusive container to what its CPU request and limit say, unless its pool waives that.
func (d *Draft) boundByPayment() {
	r := &d.Request
	pool := d.Config.Pool(r.Pool)
	if pool.AllowUnrequested {
		return
	}
	paid := d.MilliCPU
	if r.Scope != allocator.ContainerScope {
		paid = cmp.Or(d.PodMilliCPU, d.MilliCPU)
	}
	r.MostCores = int((paid + 999) / 1000)
	wayBack := fmt.Sprintf("or give the pool %q allowUnrequested: true", pool.Name)
	if paid < 1000 {
		d.Forbid(d.Origin, fmt.Errorf("exclusive CPUs need a request of 1 CPU or more, and its pod requests %dm; "+
			"set resources.requests.cpu to 1, %s", paid, wayBack))
	}
	if r.Shared != "" && d.losesCPULimit() {
		d.Forbid(d.Origin, fmt.Errorf("the option shared would void its CPU limit on the CPUs of pool %q; "+
			"remove the limit or that option, %s", r.Shared, wayBack))
	}
}

// losesCPULimit reports whether an exclusive container has a limit, and its quota is to be lifted.
// The runtime shows no quota once it has been, but every container of a Guaranteed pod has a limit.
func (d *Draft) losesCPULimit() bool {
	hasLimit := d.Container.Quota > 0 || d.Pod.QoS == config.Guaranteed
	return hasLimit && d.Request.OwnCPUs() > 0
}
