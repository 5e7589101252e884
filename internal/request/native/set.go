package native

import (
	"fmt"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
)

// placeInSet gives the draft a placement with scope: pod, and settles the sizes of the set and of its slice.
func placeInSet(d *request.Draft, p config.Placement, pool *config.Pool) error {
	figure := cpuRequest(d.PodMilliCPU)
	paidFor := (figure + 999).cpus()
	switch {
	case p.CPUs > 0 && pool.AllowUnrequested:
	case figure.cpus() == 0:
		return fmt.Errorf("%s: scope: pod needs a pod that requests 1 CPU or more, and this one requests %s; "+
			"raise spec.resources.requests.cpu, or its containers' requests", d.Origin.Text, figure)
	case p.CPUs > paidFor:
		if err := d.CheckRequestIsKnown(paidFor, allocator.PodSetScope); err != nil {
			return err
		}
		return fmt.Errorf("%s: cpus: %d is more than the pod requests (%s); "+
			"raise its request to %[2]d, or give the pool %[4]q allowUnrequested: true",
			d.Origin.Text, p.CPUs, figure, pool.Name)
	case p.CPUs == 0:
		p.CPUs = paidFor
	}
	d.Request.Placement = p
	d.Request.Scope = allocator.PodSetScope
	// A container that shows its pod's figure may have no request of its own.
	if d.WholeCPUs() && d.Request.PodMilliCPU == 0 {
		d.Request.Slice = cpuRequest(d.MilliCPU).cpus()
	}
	return nil
}

// checkOwnScope checks a container's own annotation. The container's request is part of its pod's,
// so exclusive CPUs beside the pod's set would be paid for once and held twice.
func (r *reading) checkOwnScope(d *request.Draft, own config.Placement) error {
	if own.WholePod {
		return fmt.Errorf("scope: pod is for the whole pod; move it to the annotation %s", PodKey)
	}
	if !isExclusive(d.Config, own) {
		return nil
	}
	if origin := r.originOfSet(d); origin != "" {
		return fmt.Errorf("its pod has one set of CPUs, by %s, in which a whole request gets CPUs of its own; "+
			"remove this annotation, or name a shared pool", origin)
	}
	return nil
}

// originOfSet names what would put a container in its pod's set, but for its own annotation, or returns "".
func (r *reading) originOfSet(d *request.Draft) string {
	if r.pod != nil {
		if a := r.pod(); a.Placement.WholePod {
			return a.origin.Text
		}
		return ""
	}
	if rule := firstRule(d); d.Wish == nil && rule != nil && rule.Use.WholePod {
		return "the " + rule.String()
	}
	return ""
}
