package webhook

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/request"
)

// Steering is how pods are sent to the nodes that can place them.
type Steering struct {
	// NodeAffinity keeps a pod that asks for exclusive CPUs or NUMA nodes to the nodes that have mark.ReadyLabel.
	NodeAffinity bool
	// SchedulerName, if set, replaces the default scheduler of the pods that need the extender.
	SchedulerName string
}

// steer leaves alone a pod that no scheduler will see, and one that corral's own pod may wait for.
func (p *Policy) steer(pod *corev1.Pod, byFile [][]request.Result) {
	if pod.Spec.NodeName != "" || networking(pod) {
		return
	}
	asks := anyResult(byFile, asksToBeAligned)
	if asks && p.Steering.NodeAffinity {
		mark.RequireReadyNode(pod)
	}
	needsExtender := asks || !infrastructure(pod) && p.escapesStockScheduler(byFile)
	hasOwnScheduler := pod.Spec.SchedulerName != "" && pod.Spec.SchedulerName != corev1.DefaultSchedulerName
	if needsExtender && !hasOwnScheduler && p.Steering.SchedulerName != "" {
		pod.Spec.SchedulerName = p.Steering.SchedulerName
	}
}

// escapesStockScheduler reports whether only the extender can tell if a pod fits: it gets exclusive CPUs
// or NUMA nodes, or requests CPU where fixed pools leave the shared one smaller than the node.
func (p *Policy) escapesStockScheduler(byFile [][]request.Result) bool {
	shrinksShared := func(pool config.Pool) bool { return pool.HasOwnCPUs() && !pool.OnReserved }
	hasFixedPools := func(file *config.Config) bool { return slices.ContainsFunc(file.Pools, shrinksShared) }
	requestsCPU := func(r *request.Result) bool { return r.Request.MilliCPU > 0 }
	return anyResult(byFile, getsAligned) ||
		slices.ContainsFunc(p.Files, hasFixedPools) && anyResult(byFile, requestsCPU)
}

func asksToBeAligned(r *request.Result) bool {
	return r.Err == nil && byAnnotation(r) && r.Aligned()
}

func getsAligned(r *request.Result) bool {
	return r.Err == nil && r.Aligned() && r.Origin.Kind != request.ByDevices
}

func getsExclusiveCPUs(r *request.Result) bool {
	return r.Err == nil && r.Exclusive() && r.Origin.Kind != request.ByDevices
}

// checkNamedNode stands in for the affinity of a pod that names its node. The kubelet would fail
// such a pod for an affinity, and its controller would make the next one at once.
func (p *Policy) checkNamedNode(pod *corev1.Pod, byFile [][]request.Result) error {
	name := pod.Spec.NodeName
	if !p.Steering.NodeAffinity || name == "" || networking(pod) || !anyResult(byFile, asksToBeAligned) {
		return nil
	}
	if mark.HasReadyLabel(p.Node(name)) {
		return nil
	}
	return fmt.Errorf("spec.nodeName: the pod asks for exclusive CPUs or for NUMA nodes, "+
		"and corral places no containers on %.253q; "+
		"name a node with the label %s=true, or leave the choice to the scheduler", name, mark.ReadyLabel)
}
