package request

import "github.com/corral-nri/corral/internal/workload"

// ClaimedBy returns the claims of CPUs among a pod's claims, on cores of so many threads. A claim that the pod lists
// twice is still one, but a template makes one for each entry.
func ClaimedBy(uses []workload.ClaimUse, threads int) []Claimed {
	var claimed []Claimed
	indexOf := map[string]int{} // by the name of the ResourceClaim
	for i := range uses {
		use := &uses[i]
		if use.Spec == nil {
			continue
		}
		cpus := use.Spec.MostCPUs(threads)
		if cpus == 0 {
			continue
		}
		containers := use.ContainersWith(use.Spec.CPURequests())
		at, listed := indexOf[use.Object]
		switch {
		case use.FromTemplate:
			claimed = append(claimed, Claimed{Name: use.Name, CPUs: cpus, Containers: containers})
		case listed:
			claimed[at].Containers = append(claimed[at].Containers, containers...)
		default:
			indexOf[use.Object] = len(claimed)
			claimed = append(claimed, Claimed{Name: use.Name, Object: use.Object, CPUs: cpus, Containers: containers})
		}
	}
	return claimed
}
