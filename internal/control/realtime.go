package control

import (
	"fmt"

	"github.com/corral-nri/corral/internal/host/tuning"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/workload"
)

// RealTimeWarnings names the real-time containers that run on others' CPUs with a policy that corral may not end.
func (c *Controller) RealTimeWarnings() []string {
	s := c.snapshot()
	return c.warnOfRealTime(&s)
}

func (c *Controller) warnOfRealTime(s *snapshot) (warnings []string) {
	for _, p := range s.view.Pods {
		for sandbox, container := range p.All() {
			if isRealTimeAmongOthers(sandbox, container, s.released) && !tuning.MayReschedule(c.options.HostRoot) {
				warnings = append(warnings, fmt.Sprintf("%s/%s/%s keeps its real-time policy on shared CPUs, "+
					"where it can starve the node; delete its pod. To end a policy, corral needs CAP_SYS_NICE "+
					"and the host's pid namespace, which the chart's daemon.hostTuning gives it",
					sandbox.Namespace, sandbox.Name, container.Name))
			}
		}
	}
	return warnings
}

// isRealTimeAmongOthers leaves out a container in Kata or gVisor, whose threads are not the host's.
func isRealTimeAmongOthers(s *placed.Sandbox, c *placed.Container, released bool) bool {
	onHost := c.Started && s.Sandbox() == workload.NoSandbox
	return c.RealTime && onHost && (released || !c.Exclusive())
}
