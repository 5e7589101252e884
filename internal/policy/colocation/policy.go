// Package colocation decides how much batch work may use of what services leave idle. It does no I/O.
//
// The engine takes a state, an Input and a sample, and Step returns the next state, with its Limits.
// A Policy holds those limits and the settings, and a Tracker turns it into overlays for a node's pods.
package colocation

import (
	"maps"
	"reflect"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/workload"
)

// Policy is all that an overlay depends on, beside the pods. What it points to is never
// changed, so a copy can be used without a lock. It starts as Policy{}.WithLayout.
type Policy struct {
	// HasCPUIdle means that the kernel is known to have cpu.idle (Linux 5.15).
	HasCPUIdle bool
	// SetsTimeSlices means that corral can give threads time slices of their own. It is fixed from the start.
	SetsTimeSlices bool

	poolFile   *config.Config
	nodeMemory int64
	facts      *workload.Facts
	settings   config.Colocation
	limits     Limits
	released   bool
}

// Limits is what the engine asks of the cgroups.
type Limits struct {
	CPUs int // how many batch work may use; 0 means all
	// Quotas are those of batch containers, and Bursts the raised ones of services.
	// Both are by container id, in thousandths of a CPU.
	Quotas, Bursts map[string]int64
}

// Settings returns those in force: the pool file's, over the agent's.
func (p *Policy) Settings() *config.Colocation { return &p.settings }

// Facts returns the agent's latest, or nil.
func (p *Policy) Facts() *workload.Facts { return p.facts }

// Limits returns the engine's latest.
func (p *Policy) Limits() Limits { return p.limits }

// WithLayout returns the policy for a new pool file, or a changed machine.
func (p Policy) WithLayout(layout *allocator.Layout) Policy {
	p.poolFile = layout.Config()
	p.nodeMemory = 0
	for _, node := range layout.Machine().Nodes {
		p.nodeMemory += node.Memory
	}
	return p.withMergedSettings()
}

// WithFacts returns the policy with the agent's word, which must not change afterwards.
func (p Policy) WithFacts(facts *workload.Facts) Policy {
	p.facts = facts
	return p.withMergedSettings()
}

// Released returns the policy that sets nothing, whatever it is given later.
func (p Policy) Released() Policy {
	p.released = true
	return p.withMergedSettings()
}

func (p Policy) withMergedSettings() Policy {
	switch {
	case p.released:
		p.settings = config.Colocation{}
	case p.facts == nil:
		p.settings = p.poolFile.Colocation
	default:
		p.settings = p.poolFile.Colocation.Over(p.facts.Settings)
	}
	return p.WithLimits(p.limits)
}

// WithLimits returns the policy with the engine's decisions, less those whose settings have been turned off since.
func (p Policy) WithLimits(limits Limits) Policy {
	if p.settings.Suppress == nil {
		limits.CPUs = 0
		limits.Quotas = nil
	}
	if p.settings.Burst == nil {
		limits.Bursts = nil
	}
	p.limits = limits
	return p
}

// WithoutBurst returns the policy with one container back at its own quota.
func (p Policy) WithoutBurst(id string) Policy {
	p.limits.Bursts = maps.Clone(p.limits.Bursts)
	delete(p.limits.Bursts, id)
	return p
}

// Affected returns a test for the pods whose overlay may differ from that under an earlier policy, or nil for none.
func (p *Policy) Affected(before *Policy) func(*placed.Pod) bool {
	sameNode := p.HasCPUIdle == before.HasCPUIdle && p.nodeMemory == before.nodeMemory && p.released == before.released
	if !sameNode || !reflect.DeepEqual(p.settings, before.settings) {
		return func(*placed.Pod) bool { return true }
	}
	newFacts := p.facts != before.facts
	newCPUs := p.limits.CPUs != before.limits.CPUs
	newQuotas := !maps.Equal(p.limits.Quotas, before.limits.Quotas) || !maps.Equal(p.limits.Bursts, before.limits.Bursts)
	if !newFacts && !newCPUs && !newQuotas {
		return nil
	}
	return func(pod *placed.Pod) bool {
		return newFacts && p.factsDiffer(before, pod) ||
			newCPUs && p.usesReclaimedPool(pod) ||
			newQuotas && p.quotasDiffer(before, pod)
	}
}

func (p *Policy) factsDiffer(before *Policy, pod *placed.Pod) bool {
	for i := range pod.Sandboxes {
		uid := pod.Sandboxes[i].UID
		if !reflect.DeepEqual(p.facts.Pod(uid), before.facts.Pod(uid)) {
			return true
		}
	}
	return false
}

func (p *Policy) quotasDiffer(before *Policy, pod *placed.Pod) bool {
	for _, c := range pod.All() {
		if p.limits.Quotas[c.ID] != before.limits.Quotas[c.ID] || p.limits.Bursts[c.ID] != before.limits.Bursts[c.ID] {
			return true
		}
	}
	return false
}

// usesReclaimedPool counts a pod that is between containers too, since its cgroup stays in its last pool.
func (p *Policy) usesReclaimedPool(pod *placed.Pod) bool {
	for _, c := range pod.All() {
		if p.poolFile.IsReclaimed(c.SharedPool()) {
			return true
		}
	}
	for i := range pod.Sandboxes {
		if p.poolFile.IsReclaimed(pod.Sandboxes[i].LastPool) {
			return true
		}
	}
	return false
}
