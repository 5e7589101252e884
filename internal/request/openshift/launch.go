package openshift

import (
	"fmt"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/internal/workload/crio"
)

// The variables that CRI-O's hooks set.
const (
	isolatedVariable     = "OPENSHIFT_ISOLATED_CPUS"
	sharedVariable       = "OPENSHIFT_SHARED_CPUS"
	housekeepingVariable = "OPENSHIFT_HOUSEKEEPING_CPUS"
)

type launcher struct{ pod crio.Pod }

func readLaunch(_ *config.Config, pod *workload.Pod) (request.Launcher, error) {
	if pod.CRIO.Tunes() {
		return nil, nil // CRI-O sets the variables itself
	}
	settings := crio.Read(pod.Annotations)
	if !settings.Tunes() {
		return nil, nil
	}
	return &launcher{pod: settings}, nil
}

func (l *launcher) Launch(in request.Input, resolved *request.Resolved, launch *request.Launch) error {
	if !crio.ActsOn(in.Pod.QoS == config.Guaranteed, resolved.Request.MilliCPU) {
		return nil
	}
	for _, s := range l.pod.For(in.Container.Name) {
		switch {
		case resolved.Origin.Kind == request.ByClaim && s.Name != crio.QuotaKey:
			// No source has a say in the request of such a container.
			return fmt.Errorf("annotation %s cannot apply to the CPUs of a claim; "+
				"remove it, and give the tuning to the pool that serves claims", s.Key())
		case s.Name == crio.SharedKey:
			launch.Variables = append(launch.Variables,
				request.Variable{Name: isolatedVariable, Lists: request.OwnCPUs},
				request.Variable{Name: sharedVariable, Lists: request.SharedCPUs})
		case s.Name == crio.IRQKey && s.Value == crio.Housekeeping:
			launch.Variables = append(launch.Variables,
				request.Variable{Name: housekeepingVariable, Lists: request.HousekeepingCPUs})
		}
	}
	return nil
}
