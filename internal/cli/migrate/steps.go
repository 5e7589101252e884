package migrate

import (
	"fmt"
	"strings"

	"github.com/corral-nri/corral/internal/host/kubelet"
)

const (
	poolFilePath = "/etc/corral/pools.yaml"

	stopKubelet = "Stop the kubelet: `systemctl stop kubelet`, or the service that it is part of. " +
		"Containers run on, and keep their CPUs. " +
		"Be quick with the rest: the node soon turns NotReady, and by default its pods are evicted five minutes later."
	keepOrRepin = "If the same pods are on the same CPUs, put the old state back, and none moves. Otherwise the " +
		"kubelet admits and pins each pod afresh: containers can move, and a pod that its policies refuse fails."
)

// helmSteps install corral first, since no pod can start while the kubelet is down. It stands back until the
// kubelet has started with the policy none, so the two never both write.
func helmSteps(k kubelet.Settings) []string {
	return []string{
		"Save the pool file as pools.yaml, and give it to the chart: `helm upgrade --install corral " +
			"contrib/helm/corral --namespace corral-system --create-namespace --reuse-values " +
			`--set-file 'pools.pools\.yaml=pools.yaml' --wait` +
			"`. Without its rule, corral would unpin these containers.",
		"Check that `corral status`, in this node's pod, says that corral stands back.",
		stopKubelet,
		turnPolicyOff(k),
		moveStateAside(k),
		"Start the kubelet: `systemctl start kubelet`. corral takes over by itself, " +
			"and adopts the pinned containers. Then run `corral doctor` in its pod.",
	}
}

func helmStepsBack(k kubelet.Settings) []string {
	return []string{
		"Cordon the node, and move away each pod that requires the label corral.nri.io/ready. " +
			"The node is about to lose it, and a kubelet that starts without it fails those pods.",
		"Leave the chart installed. Stop the kubelet.",
		restore(k),
		keepOrRepin,
		"Start the kubelet. corral stands back by itself. Then uncordon the node.",
	}
}

// systemdSteps keep the kubelet down from before its policy is off until corral has
// adopted: so the two never both write, and no container starts without either.
func systemdSteps(k kubelet.Settings) []string {
	return []string{
		fmt.Sprintf("Save the pool file as %[1]s. To see its effect on the live node, "+
			"run `corral run --dry-run --config %[1]s` and `corral status`; then stop that.", poolFilePath),
		stopKubelet,
		turnPolicyOff(k),
		moveStateAside(k),
		fmt.Sprintf("Put CORRAL_FLAGS=\"--config %s\" in /etc/default/corral, "+
			"and run `systemctl enable --now corral`. "+
			"Wait until `corral status` shows the pinned containers.", poolFilePath),
		"Start the kubelet: `systemctl start kubelet`. Then run `corral doctor`.",
	}
}

func systemdStepsBack(k kubelet.Settings) []string {
	return []string{
		"If you gave the node the label corral.nri.io/ready, remove it, and move away each pod that requires it. " +
			"A kubelet that starts without it fails those pods.",
		"If the runtime requires corral, turn that check off. Then stop the kubelet.",
		"Run `systemctl disable --now corral`. Containers keep their CPUs. If a pool has host tuning, " +
			"also run `corral release`, which unpins them until the kubelet pins them again.",
		restore(k),
		keepOrRepin,
		"Start the kubelet.",
	}
}

func turnPolicyOff(k kubelet.Settings) string {
	settings := "set `cpuManagerPolicy: none` and remove cpuManagerPolicyOptions, which that policy refuses"
	if k.StaticMemory() {
		settings += "; set `memoryManagerPolicy: None`"
	}
	return fmt.Sprintf("Keep a copy of %s. In it, in its drop-ins and in the flags, %s. "+
		"Leave the reservations, which also set the node's allocatable CPU.", k.ConfigName(), settings)
}

func moveStateAside(k kubelet.Settings) string {
	return fmt.Sprintf("Move %s aside. The kubelet does not start with the state of another policy.", stateFiles(k))
}

func restore(k kubelet.Settings) string {
	return fmt.Sprintf("Restore %s, its drop-ins and the flags, and delete %s.", k.ConfigName(), stateFiles(k))
}

func stateFiles(k kubelet.Settings) string {
	files := []string{k.CPUState.Path}
	if k.StaticMemory() {
		files = append(files, k.MemoryState.Path)
	}
	return strings.Join(files, " and ")
}
