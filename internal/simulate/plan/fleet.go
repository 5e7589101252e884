package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/corral-nri/corral/allocator"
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
		outcome.addPod(m.Name, m.bind(s.on(&m.Machine)))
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

// filter returns the machines that pass the stock scheduler's filters, or why none does.
func filter(fleet []*member, p *workload.Pod) ([]*member, *status.Refusal) {
	candidates := slices.DeleteFunc(slices.Clone(fleet), func(m *member) bool { return !m.suits(p) })
	if len(candidates) == 0 {
		return nil, unselected(p)
	}
	candidates = slices.DeleteFunc(candidates, func(m *member) bool { return m.left() < p.RequestedMilliCPU })
	if len(candidates) == 0 {
		message := fmt.Sprintf("its pod requests %dm of CPU, and no machine has that left", p.RequestedMilliCPU)
		return nil, refusalOf(p, p.Containers[0].Name, allocator.NoRoom, message)
	}
	first := candidates[0]
	candidates = slices.DeleteFunc(candidates, func(m *member) bool { return m.kubelet.plugins.lack(p) != nil })
	if len(candidates) == 0 {
		return nil, nowhere(first.Name, *first.kubelet.plugins.lack(p))
	}
	return filterByClaims(fleet, candidates, p)
}

// filterByClaims keeps the candidates that can meet a pod's claims, or says why none can.
func filterByClaims(fleet, candidates []*member, p *workload.Pod) ([]*member, *status.Refusal) {
	if p.ClaimUses == nil {
		return candidates, nil
	}
	if at := slices.IndexFunc(fleet, func(m *member) bool { return m.kubelet.claims.binds(p) }); at >= 0 {
		if !slices.Contains(candidates, fleet[at]) {
			message := fmt.Sprintf("its pod shares a claim with one on %s, and does not fit there", fleet[at].Name)
			return nil, refusalOf(p, p.Containers[0].Name, allocator.NoRoom, message)
		}
		candidates = fleet[at : at+1]
	}
	var takers []*member
	var whyNone *status.Refusal
	for _, m := range candidates {
		_, refusal := m.kubelet.claims.try(p)
		switch {
		case refusal == nil:
			takers = append(takers, m)
		case whyNone == nil:
			whyNone = nowhere(m.Name, *refusal)
		}
	}
	if takers == nil {
		return nil, whyNone
	}
	return takers, nil
}

// nowhere lets one machine's refusal speak for all.
func nowhere(machine string, refusal status.Refusal) *status.Refusal {
	refusal.Message = fmt.Sprintf("no machine takes it; on %s: %s", machine, refusal.Message)
	return &refusal
}
