package report

import (
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/status"
)

// refusalsOf never returns nil, since the JSON always has the list.
func refusalsOf(recent []placed.Refusal) []status.Refusal {
	refusals := make([]status.Refusal, 0, len(recent))
	for _, r := range recent {
		refusals = append(refusals, status.Refusal{
			Namespace: r.Namespace,
			Pod:       r.Pod,
			Name:      r.Container,
			PodUID:    r.PodUID,
			Reason:    string(r.Reason),
			Message:   r.Message,
			Time:      r.Time,
			Count:     r.Count,
		})
	}
	return refusals
}

func placementsOf(recent []placed.Placement) []status.Placement {
	var placements []status.Placement
	for _, p := range recent {
		placements = append(placements, status.Placement{
			Name:       status.Name{Namespace: p.Namespace, Pod: p.Pod, Name: p.Container},
			PodUID:     p.PodUID,
			ID:         p.ID,
			Pool:       p.Grant.Request().Pool,
			CPUs:       p.Grant.CPUs(),
			Nodes:      p.Grant.Nodes(),
			Source:     p.Origin.Text,
			PassedOver: p.Origin.PassedOver,
		})
	}
	return placements
}
