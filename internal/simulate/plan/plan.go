// Package plan places pods on machines as corral would, without touching them. It does no I/O.
package plan

import (
	"fmt"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// A Machine is an empty node to place pods on.
type Machine struct {
	Name    string
	Layout  *allocator.Layout
	Devices Devices
	// Labels are nil if they are not known. No pod's node selector is held against such a machine.
	Labels map[string]string
	// Hints are what its agent would make of those labels.
	Hints workload.NodeHints
	// Plugins are its device plugins and DeviceClasses. A pod may have any amount of one that is not among them.
	Plugins Plugins
	// Obstacle returns why its host cannot honour one key of a tuning, or nil. It is nil for a host that is not known.
	Obstacle func(key config.TuningKeys, values *config.Tuning) error
}

// Place starts the pods in their order, and reports where they end up.
func Place(resolver request.Resolver, m Machine, specs []workload.Pod) *status.Report {
	pods, warnings := submit(resolver, []Machine{m}, specs)
	kubelet := NewKubelet(resolver, m)
	refusals := []status.Refusal{}
	for _, s := range pods {
		if !m.suits(s.spec) {
			refusals = append(refusals, *unselected(s.spec))
			continue
		}
		refusals = append(refusals, s.on(&m).startOn(kubelet)...)
	}
	report := asPlan(kubelet.Report())
	report.Refusals = refusals
	report.Warnings = append(warnings.list, report.Warnings...)
	return report
}

// asPlan takes out of a node's report what only a real node has, and warns of crowded pools.
func asPlan(report *status.Report) *status.Report {
	report.Mode = status.Plan
	report.Placements = nil
	for i := range report.Containers {
		c := &report.Containers[i]
		c.ID = ""
		c.PodUID = ""
		if c.State != status.Held {
			c.State = status.Planned
		}
	}
	for i := range report.Claims {
		report.Claims[i].UID = ""
		report.Claims[i].PodUIDs = []string{}
	}
	for _, p := range report.Pools {
		if p.ExcessMilliCPU > 0 {
			report.Warnings = append(report.Warnings, fmt.Sprintf(
				"the containers of pool %q request %dm, more than its %d CPUs; they would run, but compete",
				p.Name, 1000*int64(p.CPUs.Len())+p.ExcessMilliCPU, p.CPUs.Len()))
		}
	}
	return report
}

func refusalOf(p *workload.Pod, container string, reason allocator.Reason, message string) *status.Refusal {
	return &status.Refusal{
		Namespace: p.Namespace,
		Pod:       p.Name,
		Name:      container,
		Reason:    string(reason),
		Message:   message,
		Count:     1,
	}
}
