package placed

import (
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// InputOf gathers all that a container's request depends on, on this machine.
func (m *Machine) InputOf(pod *request.Pod, c *workload.LiveContainer) request.Input {
	return request.Input{
		Config:    m.Layout.Config(),
		Pod:       pod,
		Container: &c.Container,
		Node: request.NodeFacts{
			Layout:       m.Layout,
			Hints:        m.Hints,
			Assignment:   &c.Host.Assignment,
			Locality:     c.Host.Locality,
			PodHugepages: c.Host.PodHugepages,
			Claims:       m.Claims,
		},
	}
}
