package plan

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/report"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// lacksOf returns what the machine is known not to give of a tuning. It needs an Obstacle.
func (m *Machine) lacksOf(tuning *config.Tuning) (lacks []status.Lack) {
	for key := range tuning.Changes().All() {
		if cause := m.Obstacle(key, tuning); cause != nil {
			lacks = append(lacks, status.Lack{Key: key.String(), Cause: cause.Error()})
		}
	}
	return lacks
}

// checkTunable refuses a new container that requires a tuning which is known not to work.
func (k *Kubelet) checkTunable(podID string, c *workload.LiveContainer) error {
	if k.machine.Obstacle == nil {
		return nil
	}
	asks, _ := k.node.Resolve(podID, c) // its creation fails with the same error
	if !asks.Exclusive() {
		return nil
	}
	tuning := k.node.TuningAsked(podID, &c.Container, &asks)
	if lacks := k.machine.lacksOf(&tuning); tuning.Required && lacks != nil {
		return report.RefusalFor(lacks)
	}
	return nil
}

// warnOfLacks tells of the tuning that each container would run without.
func (m *Machine) warnOfLacks(r *status.Report, view *placed.Node) {
	if m.Obstacle == nil {
		return
	}
	lacks := map[string][]status.Lack{} // by container
	for _, p := range view.Pods {
		for _, c := range p.All() {
			lacks[c.ID] = m.lacksOf(&c.Tuning)
		}
	}
	for i := range r.Containers {
		c := &r.Containers[i]
		for _, lack := range lacks[c.ID] {
			c.Warnings = append(c.Warnings, "it would lack "+lack.String())
		}
	}
}
