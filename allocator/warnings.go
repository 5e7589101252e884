package allocator

import (
	"fmt"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// Warnings tells of the running containers that lack the memory binding or the set that they ask for, or that hold
// CPUs which a restart would not give them again. It changes no grant, but it may fork.
func (a *Allocator) Warnings() map[Owner][]string {
	warnings := map[Owner][]string{}
	for _, p := range a.pods {
		for _, g := range p.grants {
			if list := a.warningsOf(g); len(list) > 0 {
				warnings[g.request.Owner] = list
			}
		}
	}
	return warnings
}

func (a *Allocator) warningsOf(g *Grant) []string {
	var list []string
	if warning := a.layout.warningOfMemory(g); warning != "" {
		list = append(list, warning)
	}
	if warning := a.warningOfDomain(g); warning != "" {
		list = append(list, warning)
	}
	if g.InSet() && !g.HasSlice() && !g.Exclusive() && g.request.MilliCPU > 0 {
		list = append(list, "it runs in a shared pool, because the containers with whole requests have all of "+
			"its pod's set; to keep it in the set, raise cpus:, or remove that option")
	}
	if !g.Exclusive() {
		return list
	}
	if warning := a.warningOfPayment(g); warning != "" {
		list = append(list, warning)
	}
	why := a.layout.whyNotGrantable(g)
	if why == "" {
		return list
	}
	if outcome := a.tryRestart(g); outcome != "" {
		list = append(list, why+"; it keeps its CPUs, but a restart would "+outcome)
	}
	return list
}

// warningOfMemory returns "" unless a grant demands local memory, and has no promise of it.
func (l *Layout) warningOfMemory(g *Grant) string {
	r := &g.request
	switch {
	case !r.demandsLocalMemory():
	case !l.BindsMemory() && g.Exclusive():
		return hasNoEffect(r.Memory)
	case g.nowhere:
		return "its memory is not bound, because all NUMA nodes together cannot hold " + r.describeMemory()
	case !g.far.Empty():
		return fmt.Sprintf("its memory is not all local: NUMA node %s was added to hold %s", g.far, r.describeMemory())
	case r.Memory == config.MemoryStrict && len(r.pageSizes()) == 0:
		return "memory: strict sets no memory aside for it, because it has no memory limit and no hugepages"
	case r.Memory == config.MemoryStrict && g.Exclusive() && l.hw.lacksSizeOf(g.mems):
		return "memory: strict checked nothing, because this machine does not give the size of its NUMA nodes"
	}
	return ""
}

// lacksSizeOf reports whether the size of any of some memory nodes is unknown, or the machine shows none at all.
func (hw *hardware) lacksSizeOf(mems bitset.Set) bool {
	for node := range hw.nodeIndexes(mems).All() {
		if hw.memoryKinds[node] != 0 && hw.nodes[node].Memory == 0 {
			return true
		}
	}
	return hw.memoryIDs.Empty()
}

// whyNotGrantable returns "" unless a grant has CPUs that its exclusive pool would not give now.
func (l *Layout) whyNotGrantable(g *Grant) string {
	p := l.pools[g.request.Pool]
	if p == nil || p.Type != config.Exclusive || !g.request.Fixed.Empty() {
		return ""
	}
	if reserved := g.cpus.And(l.reserved); !reserved.Empty() {
		return fmt.Sprintf("CPU %s is reserved", reserved)
	}
	if outside := g.cpus.Minus(l.source(p)); !outside.Empty() {
		return fmt.Sprintf("CPU %s is not in pool %q", outside, p.Name)
	}
	return ""
}

// tryRestart says what a restart would do to a grant, if anything.
func (a *Allocator) tryRestart(g *Grant) string {
	request := g.request
	request.Detail = NoDetail
	trial := a.Fork()
	trial.Stop(request.Owner)
	after, err := trial.Place(request)
	switch {
	case err != nil:
		return "be refused"
	case !after.cpus.Equal(g.cpus):
		return "move it"
	default:
		return ""
	}
}
