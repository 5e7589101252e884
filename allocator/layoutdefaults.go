package allocator

import (
	"fmt"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// DoubtDefaults warns of the pools whose defaults no container can have on this machine.
// find returns the NUMA node of a device, or -1.
func (l *Layout) DoubtDefaults(find func(name string) (node int, err error)) config.Problems {
	var problems config.Problems
	for i := range l.config.Pools {
		p := l.pools[l.config.Pools[i].Name]
		if l.usable(p).Empty() {
			continue // it has a warning of its own
		}
		for _, doubt := range []string{l.doubtDevice(p, find), l.doubtKinds(p)} {
			if doubt != "" {
				message := fmt.Sprintf("pool %q: its defaults refuse every container that takes them: %s", p.Name, doubt)
				problems = append(problems, config.Problem{Line: p.Line, Message: message, Warning: true})
			}
		}
	}
	return problems
}

// usable returns the CPUs that a pool's containers can run on.
func (l *Layout) usable(p *pool) bitset.Set {
	if p.Type == config.Shared {
		return l.source(p)
	}
	return p.grantable
}

func (l *Layout) doubtDevice(p *pool, find func(name string) (int, error)) string {
	near := p.Defaults.Near
	if near == "" {
		return ""
	}
	node, err := find(near)
	_, hasOneNode := l.machine.OnlyNode()
	condition := "numa: device"
	remedy := "use numa: prefer"
	if p.Type == config.Shared {
		condition = "near is a condition in a shared pool"
		remedy = "remove near"
	}
	switch {
	case err != nil:
		return fmt.Sprintf("near: %v", err)
	case p.Type != config.Shared && p.Defaults.NUMA != config.NUMADevice || hasOneNode:
		return ""
	case node < 0:
		return fmt.Sprintf("%s, but %q is not on one NUMA node; name another, or %s", condition, near, remedy)
	case !l.hw.cpusOn(bitset.Of(node)).Intersects(l.usable(p)):
		return fmt.Sprintf("%s, but %q is on NUMA node %d, where the pool has no CPU; move the pool there, or %s",
			condition, near, node, remedy)
	}
	return ""
}

func (l *Layout) doubtKinds(p *pool) string {
	if p.Defaults.Memory != config.MemoryStrict || p.Defaults.MemoryKinds == 0 || !l.bindsAnyMemory() {
		return ""
	}
	there := l.hw.kindsNear(p.grantable)
	if there&p.Defaults.MemoryKinds != 0 {
		return ""
	}
	return fmt.Sprintf("memory: strict, but the memory near the pool's CPUs is of the kinds %s, and not %s; "+
		"add one of those to memoryKinds", there, p.Defaults.MemoryKinds)
}

// kindsNear returns the kinds of the memory that is near any of some CPUs.
func (hw *hardware) kindsNear(cpus bitset.Set) (kinds config.MemoryKinds) {
	nodes, _ := hw.span(cpus)
	for from := range nodes.All() {
		for _, to := range hw.nearMemory[from] {
			kinds |= hw.memoryKinds[to]
		}
	}
	return kinds
}
