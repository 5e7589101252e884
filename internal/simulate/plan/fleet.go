package plan

import (
	"cmp"
	"slices"

	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// Compare schedules the pods in their order, both ways, on one or more machines.
func Compare(resolver request.Resolver, machines []Machine, specs []workload.Pod) *Comparison {
	pods, ofPods := submit(resolver, machines, specs)
	fitted, poolWarnings := schedule(resolver, machines, pods, bestFit)
	spread, _ := schedule(resolver, machines, pods, leastRequested)
	return &Comparison{
		Mode:      status.Plan,
		Outcome:   fitted,
		Spreading: spread,
		Warnings:  append(ofPods.list, poolWarnings...),
	}
}

// A strategy picks one of the machines that have the CPU left, or nil if none takes the pod.
type strategy func(candidates []*member, s *submission) *member

// bestFit goes by the extender's filter and scores. Of machines that score alike, it fills the fullest.
func bestFit(candidates []*member, s *submission) *member {
	var takers []*member
	var fits []fit.Fit
	for _, m := range candidates {
		if f, refusal := m.try(s.on(&m.Machine)); refusal == nil {
			takers = append(takers, m)
			fits = append(fits, f)
		}
	}
	if takers == nil {
		return nil
	}
	scores := fit.Scores(fits)
	best := 0
	for i, m := range takers {
		if scores[i] > scores[best] || scores[i] == scores[best] && m.left() < takers[best].left() {
			best = i
		}
	}
	return takers[best]
}

// leastRequested is kube-scheduler's default.
func leastRequested(candidates []*member, s *submission) *member {
	share := func(m *member) float64 {
		return float64(m.requestedMilliCPU+s.spec.RequestedMilliCPU) / float64(m.cpus())
	}
	return slices.MinFunc(candidates, func(a, b *member) int {
		return cmp.Or(cmp.Compare(share(a), share(b)), cmp.Compare(len(a.pods), len(b.pods)))
	})
}

func schedule(resolver request.Resolver, machines []Machine, pods []*submission, pick strategy) (Outcome, []string) {
	fleet := newFleet(resolver, machines)
	outcome := Outcome{Containers: []Container{}, Refusals: []Refusal{}}
	for _, s := range pods {
		m, whyNone := choose(fleet, s, pick)
		if m == nil {
			outcome.Pods.Unplaced++
			outcome.Refusals = append(outcome.Refusals, Refusal{Refusal: *whyNone})
			continue
		}
		refusals := m.bind(s.on(&m.Machine))
		outcome.addPod(m.Name, refusals)
	}
	var warnings []string
	for _, m := range fleet {
		report := asPlan(m.kubelet.Report())
		outcome.addMachine(m, report)
		for _, warning := range report.Warnings {
			warnings = append(warnings, "on "+m.Name+": "+warning)
		}
	}
	return outcome, warnings
}

// choose returns a pod's machine, or why it has none.
func choose(fleet []*member, s *submission, pick strategy) (*member, *status.Refusal) {
	candidates, whyNone := filter(fleet, s.spec)
	if whyNone != nil {
		return nil, whyNone
	}
	if m := pick(candidates, s); m != nil {
		return m, nil
	}
	first := candidates[0]
	refusal := first.explain(s.on(&first.Machine))
	return nil, nowhere(first.Name, refusal)
}
