package plan

import (
	"slices"

	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// Trials say where each pod would run if it were the only one.
type Trials struct {
	Mode     status.Mode      `json:"mode"`
	Pods     []Trial          `json:"pods"`
	Refusals []status.Refusal `json:"refusals"` // one for each pod that fits nowhere
	Warnings []string         `json:"warnings,omitempty"`
}

// A Trial has the machines that take a pod.
type Trial struct {
	Namespace string   `json:"namespace"`
	Pod       string   `json:"pod"`
	Machines  []string `json:"machines"`
	Pools     []string `json:"pools"` // of its containers, on any of the machines
}

func (t *Trial) addPools(containers []status.Container) {
	for i := range containers {
		if pool := containers[i].Pool; pool != "" && !slices.Contains(t.Pools, pool) {
			t.Pools = append(t.Pools, pool)
		}
	}
}

// TryEach starts each pod alone on each machine that the scheduler could send it to.
func TryEach(resolver request.Resolver, machines []Machine, specs []workload.Pod) *Trials {
	pods, warnings := submit(resolver, machines, specs)
	empty := newFleet(resolver, machines)
	trials := &Trials{Mode: status.Plan, Refusals: []status.Refusal{}}
	for _, s := range pods {
		trial := Trial{Namespace: s.spec.Namespace, Pod: s.spec.Name, Machines: []string{}, Pools: []string{}}
		candidates, whyNone := filter(empty, s.spec)
		for _, m := range candidates {
			kubelet := NewKubelet(resolver, m.Machine)
			refusals := s.on(&m.Machine).startOn(kubelet)
			switch {
			case len(refusals) == 0:
				trial.Machines = append(trial.Machines, m.Name)
				report := asPlan(kubelet.Report())
				trial.addPools(report.Containers)
				warnings.add(s.spec, WarningsOf(report)...)
			case whyNone == nil:
				whyNone = nowhere(m.Name, refusals[0])
			}
		}
		if len(trial.Machines) == 0 {
			trials.Refusals = append(trials.Refusals, *whyNone)
		}
		trials.Pods = append(trials.Pods, trial)
	}
	trials.Warnings = warnings.list
	return trials
}
