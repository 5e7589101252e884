package plan

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// claimedBy returns the most that each of a pod's claims of CPUs can take on a layout.
func claimedBy(layout *allocator.Layout, pod *workload.Pod) []request.Claimed {
	if pod.ClaimUses == nil {
		return nil
	}
	threads := 1
	for _, group := range layout.Groups() {
		threads = max(threads, group.ThreadsPerCore)
	}
	return request.ClaimedBy(pod.ClaimUses, threads)
}

// checkClaims returns why the webhook would deny a pod for its claims of CPUs.
func checkClaims(layout *allocator.Layout, pod *workload.Pod, claimed []request.Claimed) error {
	pool := layout.Config().ClaimPool()
	if pool == nil || claimed == nil {
		return nil
	}
	if err := pool.CheckOpenTo(pod.Namespace); err != nil {
		return err
	}
	for _, use := range knownClaims(pod) {
		if err := pool.CheckAllows(use.Spec.Options); err != nil {
			return fmt.Errorf("claim %q: its config: %w", use.Name, err)
		}
	}
	return request.CheckCovered(pool, pod, claimed)
}

// doubtConstraints warns of the constraints that bear on a pod's CPUs, but that the machine cannot evaluate.
func (m *Machine) doubtConstraints(pod *workload.Pod) []string {
	var doubts []string
	for _, use := range knownClaims(pod) {
		for _, constraint := range use.Spec.Constraints {
			for _, class := range classesBesideCPUs(use.Spec, constraint) {
				const unchecked = "claim %q: its constraint on %s is not checked for the devices of %s; %s"
				switch {
				case !slices.Contains(workload.CommonNUMAAttributes, constraint.Attribute):
					doubts = append(doubts,
						fmt.Sprintf(unchecked, use.Name, constraint.Attribute, class, "plan knows only their NUMA nodes"))
				case !m.Plugins.counts(class):
					doubts = append(doubts,
						fmt.Sprintf(unchecked, use.Name, constraint.Attribute, class, "give --device "+class+"=PLACE"))
				}
			}
		}
	}
	return doubts
}

// classesBesideCPUs returns the other classes that a constraint ties to CPUs.
func classesBesideCPUs(spec *workload.ClaimSpec, constraint workload.DeviceConstraint) []string {
	var classes []string
	for _, choice := range slices.Concat(spec.Requests...) {
		if covers(constraint, &choice) {
			classes = append(classes, choice.Class)
		}
	}
	if !slices.Contains(classes, workload.ClaimDriver) {
		return nil
	}
	return slices.DeleteFunc(classes, func(class string) bool { return class == workload.ClaimDriver })
}
