package doctor

import (
	"fmt"

	"github.com/corral-nri/corral/internal/host/kubelet"
)

func checkKubelet(k kubelet.Settings) []Finding {
	if !k.Found {
		return []Finding{check("kubelet").ok("there is none, and corral needs none")}
	}
	return append([]Finding{checkCPUManager(k), checkMemoryManager(k)}, checkMemoryReservation(k)...)
}

func checkMemoryReservation(k kubelet.Settings) []Finding {
	if k.MemoryReservation != "TieredReservation" {
		return nil
	}
	return []Finding{check("memory-reservation").warn(
		"the kubelet's policy is TieredReservation, so it writes memory.min and memory.low; "+
			"if colocation protects memory too, the two overwrite each other",
		"set `memoryReservationPolicy: None` in "+k.ConfigName()+
			", or give no class a `memory.minPercent` or `memory.lowPercent`")}
}

func checkCPUManager(k kubelet.Settings) Finding {
	const c = check("cpu-manager")
	verdict := k.Verdict()
	switch {
	case verdict.Blind:
		return c.fail(verdict.Reason, ShowHost+"; name another folder of the kubelet's with --kubelet-dir")
	case verdict.StandBack && k.CPUState.Policy != "":
		return c.fail(verdict.Reason+", so corral stands back",
			"run `corral doctor --migrate`, "+
				"which gives the pool file and the steps that keep each container on its CPUs")
	case verdict.StandBack:
		return c.fail(verdict.Reason+", so corral stands back", howToTurnOff(k, "cpu", "none", k.CPUState))
	case kubelet.IsOn(k.CPUPolicy):
		return c.warn(
			fmt.Sprintf("the kubelet last started with the policy none, but is now set to %s; "+
				"once it runs with that, corral stands back", k.CPUPolicy),
			"to stay with corral, set `cpuManagerPolicy: none` in "+k.ConfigName())
	default:
		return c.ok("the kubelet's policy is none")
	}
}

func checkMemoryManager(k kubelet.Settings) Finding {
	const c = check("memory-manager")
	switch {
	case k.StaticMemory():
		return c.warn("the kubelet's policy is Static, so corral binds no memory, and `memory: local` has no effect",
			howToTurnOff(k, "memory", "None", k.MemoryState))
	case k.MemoryState.Err != nil:
		return c.fail("cannot tell the kubelet's policy: "+k.MemoryState.Err.Error(), ShowHost)
	case k.MemoryState.Policy == "" && len(k.Unread) > 0:
		return c.fail("cannot tell the kubelet's policy: "+k.Unread[0].Error(), ShowHost)
	default:
		return c.ok("the kubelet's policy is None")
	}
}

func howToTurnOff(k kubelet.Settings, manager, off string, state kubelet.Checkpoint) string {
	return fmt.Sprintf(
		"stop the kubelet, set `%sManagerPolicy: %s` in %s "+
			"and drop any --%s-manager-policy flag, delete %s, and start it",
		manager, off, k.ConfigName(), manager, state.Path)
}
