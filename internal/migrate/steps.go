package migrate

import (
	"fmt"
	"strings"
)

const poolFilePath = "/etc/corral/pools.yaml"

func (k Kubelet) stateFiles() string {
	files := []string{k.CPUState.Path}
	if k.staticMemory() {
		files = append(files, k.MemoryState.Path)
	}
	return strings.Join(files, " and ")
}

// steps keep the kubelet down from before its policy is off until corral has
// adopted: so the two never both write, and no container starts without either.
func steps(k Kubelet) []string {
	settings := "set `cpuManagerPolicy: none` and remove cpuManagerPolicyOptions, which that policy refuses"
	if k.staticMemory() {
		settings += "; set `memoryManagerPolicy: None`"
	}
	return []string{
		fmt.Sprintf("Save the pool file as %[1]s. To see its effect on the live node, run `corral run --dry-run --config %[1]s` and `corral status`; then stop that.", poolFilePath),
		"Stop the kubelet: `systemctl stop kubelet`. Containers run on, and keep their CPUs. Be quick with the rest: the node soon turns NotReady, and by default its pods are evicted five minutes later.",
		fmt.Sprintf("Keep a copy of %s. In it, in its drop-ins and in the flags, %s. Leave the reservations, which also set the node's allocatable CPU.", k.ConfigFile, settings),
		fmt.Sprintf("Move %s aside. The kubelet does not start with the state of another policy.", k.stateFiles()),
		fmt.Sprintf("Put CORRAL_FLAGS=\"--config %s\" in /etc/default/corral, and run `systemctl enable --now corral`. Wait until `corral status` shows the pinned containers.", poolFilePath),
		"Start the kubelet: `systemctl start kubelet`. Then run `corral doctor`.",
	}
}

func stepsBack(k Kubelet) []string {
	return []string{
		"If the runtime requires corral, turn that check off. Then stop the kubelet.",
		"Run `systemctl disable --now corral`. Containers keep their CPUs. If a pool has host tuning, also run `corral release`, which unpins them until the kubelet pins them again.",
		fmt.Sprintf("Restore %s, its drop-ins and the flags, and delete %s.", k.ConfigFile, k.stateFiles()),
		"If the same pods are on the same CPUs, put the old state back, and none moves. Otherwise the kubelet admits and pins each pod afresh: containers can move, and a pod that its policies refuse fails.",
		"Start the kubelet.",
	}
}
