package openshift

import (
	"fmt"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/internal/workload/crio"
)

// Hooks makes sure that a container on which CRI-O's own hooks act has CPUs of its own, since they would otherwise
// tune a whole shared pool. It goes by Pod.CRIO, which is set only where CRI-O is the runtime, and is never off.
var Hooks = request.Source{Read: readHooked}

type hooked struct{}

func readHooked(_ *config.Config, pod *workload.Pod) (request.Reading, error) {
	if pod.CRIO.PastLimit {
		return nil, errPastLimit
	}
	if !pod.CRIO.Tunes() {
		return nil, nil
	}
	return hooked{}, nil
}

func (hooked) Apply(d *request.Draft) error {
	settings := settingsFor(d, &d.Pod.CRIO)
	if settings == nil {
		return nil
	}
	first := settings[0]
	if first.Name == crio.SharedKey {
		d.Origin = originOf(first)
		return fmt.Errorf("%s makes CRI-O add CPUs that corral does not count; "+
			"remove it, and use corral's option `shared`", d.Origin.Text)
	}
	return pin(d, first)
}
