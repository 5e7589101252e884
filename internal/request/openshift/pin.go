package openshift

import (
	"fmt"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload/crio"
)

// sharedPool is to the dialect what shared_cpuset is to CRI-O. Without it, the pool shared is.
const sharedPool = "openshift-shared"

var errPastLimit = fmt.Errorf("more than %d of CRI-O's annotations name a container; "+
	"write one for the whole pod, or split the pod", crio.MaxContainerKeys)

// settingsFor returns the settings by which CRI-O's hooks would act on the draft's container.
func settingsFor(d *request.Draft, pod *crio.Pod) []crio.Setting {
	if !crio.ActsOn(d.Pod.QoS == config.Guaranteed, d.MilliCPU) {
		return nil
	}
	return pod.For(d.Container.Name)
}

func originOf(s crio.Setting) request.Origin {
	return request.Origin{Kind: request.ByPod, Text: "annotation " + s.Key()}
}

// pin gives a container exclusive CPUs for its first setting, unless it has some.
func pin(d *request.Draft, s crio.Setting) error {
	unaskedShare := d.Request.Shared != "" && s.Name != crio.SharedKey
	if d.Exclusive() && !unaskedShare {
		return nil
	}
	earlier := d.Origin
	d.Origin = originOf(s)
	if unaskedShare || earlier.Asked() {
		return fmt.Errorf("%s needs a container that has only CPUs of its own, and %s gives it shared ones; "+
			"remove one of the two", d.Origin.Text, earlier.Text)
	}
	pool, err := request.PoolFor(d.Config, config.Exclusive, "")
	if err != nil {
		return fmt.Errorf("%s needs exclusive CPUs, and %w", d.Origin.Text, err)
	}
	d.Request.Placement = config.Placement{Pool: pool, CPUs: int(d.MilliCPU / 1000)}
	return nil
}

// addSharedCPUs gives an exclusive container the option shared, unless it has that.
func addSharedCPUs(d *request.Draft, origin request.Origin) error {
	if d.Request.Shared != "" {
		return nil
	}
	if d.Final {
		return request.Conflict(d.Origin, origin)
	}
	d.Request.Shared = config.SharedPool
	if own := d.Config.Pool(sharedPool); own != nil {
		d.Request.Shared = own.Name
	}
	if err := d.Config.Validate(d.Request.Placement); err != nil {
		d.Origin = origin
		return fmt.Errorf("%s: %w", origin.Text, err)
	}
	pool := d.Config.Pool(d.Request.Pool)
	d.Forbid(origin, pool.CheckAllowsOption("shared"))
	// The resolver would refuse this too, but advise removing a limit that a Guaranteed pod must have.
	if !pool.AllowUnrequested {
		d.Forbid(origin, fmt.Errorf("it would void its CPU limit on the CPUs of pool %q; "+
			"remove the annotation, or give the pool %q allowUnrequested: true", d.Request.Shared, pool.Name))
	}
	return nil
}
