package control

import (
	"slices"

	"github.com/corral-nri/corral/internal/host/cgroupsync"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/policy/locality"
	"github.com/corral-nri/corral/internal/report"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/topology"
)

// A snapshot is all that a report needs from under the lock.
type snapshot struct {
	view       *placed.Node
	colocation colocationSnapshot
	spans      *locality.Snapshot
	host       cgroupsync.State
	runtime    status.Runtime
	connected  bool
	released   bool
	warnings   []string
	tunings    map[string]*status.Tuning // by container
}

func (c *Controller) snapshot() snapshot {
	var s snapshot
	for s.view == nil { // a panic drops the state, and that of an empty node can be copied
		c.locked(func() {
			s = snapshot{
				view:       c.node.View(),
				colocation: c.snapshotColocation(),
				spans:      c.locality.tracker.Snapshot(),
				host:       c.writer.State(),
				runtime:    c.runtime,
				connected:  c.connected,
				released:   c.released,
				warnings:   slices.Concat(c.tuning.allWarnings(), c.locality.warnings(), c.claims.warnings()),
			}
			s.tunings = c.describeTunings(s.view)
		})
	}
	return s
}

// Report describes the node. Its searches and its reads of cgroups keep no hook waiting.
func (c *Controller) Report() *status.Report {
	s := c.snapshot()
	// The agent asks for a report at least every 25 s, and so learns of the counts without a poll of their own.
	pages, err := topology.ReadHugepages(c.options.HostRoot)
	if err == nil {
		s.view.Allocator.SetHugepages(pages)
	}
	overlay := s.colocation.overlay(s.view)
	overlay.SpanCPUs = s.spans.SpanCPUs(s.view.Machine, s.view.Pods)
	r := report.Of(s.view, overlay)
	report.AddSpans(r, s.view, s.spans)
	report.AddBatchRequests(r, s.view, s.colocation.policy.Facts())
	r.Hugepages = pages
	r.Connected = s.connected
	r.Runtime = s.runtime
	describeHost(r, &s.host)
	report.AddTunings(r, s.tunings)
	s.colocation.describe(r, c.options.HostRoot)
	r.Warnings = slices.Concat(r.Warnings, s.warnings, warnOfSchedulers(s.view.Layout.Config(), s.runtime))
	r.Warnings = append(r.Warnings, c.warnOfRealTime(&s)...)
	return r
}

func describeHost(r *status.Report, host *cgroupsync.State) {
	r.Repairs = status.Repairs{
		CPUs:      host.Repairs.CPUs,
		Mems:      host.Repairs.Mems,
		Quota:     host.Repairs.Quota,
		QoS:       host.Repairs.QoS,
		Contested: host.Contested,
		Failing:   host.Failing,
	}
	r.Warnings = slices.Concat(host.Warnings, r.Warnings)
	states := make(map[string]*cgroupsync.ContainerState, len(host.Containers))
	for i := range host.Containers {
		states[host.Containers[i].ID] = &host.Containers[i]
	}
	for i := range r.Containers {
		container := &r.Containers[i]
		if state := states[container.ID]; state != nil {
			check := state.Check()
			container.Current = check.Current
			container.Verified = check.Verified
			container.Warnings = append(container.Warnings, check.Warnings...)
		}
	}
}
