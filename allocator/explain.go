package allocator

import (
	"fmt"

	"github.com/corral-nri/corral/config"
)

// Explain says, in sentences, why an exclusive or a bound grant is as it is.
func (g *Grant) Explain() []string {
	if !g.Exclusive() {
		return g.explainDomain()
	}
	why := []string{g.explainChoice()}
	if g.InSet() {
		why = g.explainSet()
	}
	freelyChosen := g.origin == chosen && !g.joined && g.holder.Kind != ClaimHolder
	if devices := g.request.DeviceNodes; !devices.Empty() {
		if g.nodes.Within(devices) {
			why = append(why, fmt.Sprintf("Its devices are on NUMA node %s, and so are its CPUs.", devices))
		} else if freelyChosen {
			why = append(why, fmt.Sprintf("Its devices are on NUMA node %s, which had %s.", devices, g.shortage()))
		}
	}
	if freelyChosen && g.nodes.Intersects(g.podNodes) {
		why = append(why, fmt.Sprintf("Its pod already ran on NUMA node %s.", g.podNodes))
	}
	if !g.idleSiblings.Empty() {
		why = append(why, g.explainIdleSiblings())
	}
	return append(why, g.explainMemory())
}

func (g *Grant) explainChoice() string {
	span := fmt.Sprintf("%s and %s", counted(g.nodes.Len(), "NUMA node"), counted(g.caches, "L3 cache"))
	switch {
	case !g.request.Fixed.Empty():
		return "The kubelet gave it these CPUs as devices. They span " + span + "."
	case g.holder.Kind == ClaimHolder:
		return "Its claim holds these CPUs, where the scheduler chose. They span " + span + "."
	case g.joined:
		return "It shares these CPUs with the other containers of its pod."
	case g.request.WholeNodes:
		return "It has " + counted(g.nodes.Len(), "NUMA node") + " to itself."
	case g.origin == planned:
		return "The scheduler chose these CPUs, with room for the pods that were yet to start. They span " + span + "."
	case g.origin == returned:
		return "It got back the CPUs that it had before."
	case g.origin == adopted:
		return "It already ran on these CPUs when corral connected, and keeps them."
	case g.origin == grown:
		return "It grew around the CPUs that it held, and spans " + span + "."
	case g.origin == shrunk:
		return "It shrank within the CPUs that it held, and spans " + span + "."
	case g.origin == fromBudget:
		return "It took these CPUs from those that its pod held. They span " + span + "."
	case g.request.NUMA == config.NUMASpread || g.request.L3 == config.L3Spread:
		return "It asks to spread, and spans " + span + "."
	}
	if g.forMemory {
		return "It spans " + span + ", the fewest that the free CPUs and memory allowed."
	}
	return "It spans " + span + ", the fewest that the free CPUs allowed."
}

// shortage names what a node that was passed over lacked.
func (g *Grant) shortage() string {
	if g.forMemory {
		return "too few free CPUs or too little memory"
	}
	return "too few free CPUs"
}

func (g *Grant) explainIdleSiblings() string {
	unshared := "cores"
	if g.request.L3 == config.L3Exclusive {
		unshared = "L3 cache"
	}
	return fmt.Sprintf("CPU %s stays idle, so that no other container shares its %s.", g.idleSiblings, unshared)
}

func (g *Grant) explainMemory() string {
	switch {
	case !g.far.Empty() && g.request.demandsLocalMemory():
		return fmt.Sprintf("Its memory is bound to NUMA node %s. Node %s is not local, and was added to hold %s.",
			g.mems, g.far, g.request.describeMemory())
	case g.nowhere:
		return "Its memory is not bound, because all NUMA nodes together cannot hold " + g.request.describeMemory() + "."
	case !g.mems.Empty() && !g.request.DeviceMems.Empty():
		return fmt.Sprintf("Its memory is bound to NUMA node %s, of which %s is its devices' own.",
			g.mems, g.request.DeviceMems)
	case !g.mems.Empty():
		return fmt.Sprintf("Its memory is bound to NUMA node %s.", g.mems)
	case g.kubeletMemory:
		return "Its memory is left to the kubelet's static memory manager."
	case g.request.Memory == config.MemoryAny:
		return "Its memory is not bound, as it asks."
	case g.origin == adopted && !g.joined:
		return "Its memory was found unbound."
	case g.request.MemoryLimit == 0:
		return "Its memory is not bound, because it has no memory limit; memory: local binds it regardless."
	case g.request.MemoryKinds != 0:
		return "Its memory is not bound, because its nodes cannot hold " + g.request.describeMemory() + "."
	}
	return "Its memory is not bound, because its limit or hugepages do not fit what is left on its nodes."
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
