package request

import (
	"fmt"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/suggest"
)

// realTimeGuard follows the containers of a pod's spec, to refuse the one that a node would refuse for
// taking the last CPUs of a real-time container that has only its pod's figure.
type realTimeGuard struct {
	container string // the first such one
	podCPUs   int
	taken     int // by the containers that have requests of their own
}

func (g *realTimeGuard) admit(cfg *config.Config, resolved *Resolved) error {
	r := &resolved.Request
	if !resolved.Exclusive() || r.Scope == allocator.PodScope {
		return nil
	}
	hasOnlyPodsFigure := r.Scope == allocator.PodBudgetScope || r.Scope == allocator.PodSetScope && r.PodMilliCPU > 0
	if hasOnlyPodsFigure {
		realTime := resolved.TuningIn(cfg.Pool(r.Pool)).Scheduler.Policy.RealTime()
		if realTime && g.container == "" && !r.Init && g.taken < r.CPUs {
			g.container = r.Container
			g.podCPUs = r.CPUs
		}
		return nil
	}
	if g.container != "" && g.taken+r.OwnCPUs() >= g.podCPUs {
		return StrandsRealTime(g.container)
	}
	if !r.Init {
		g.taken += r.OwnCPUs()
	}
	return nil
}

// StrandsRealTime is the error of a container that would take the last of a real-time sibling's CPUs.
func StrandsRealTime(sibling string) error {
	return fmt.Errorf("it would leave none of its pod's CPUs to %s, which has a real-time policy; "+
		"give that container a CPU request of its own", suggest.Quote(sibling))
}
