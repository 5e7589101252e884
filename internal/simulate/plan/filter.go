package plan

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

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
