package workload

import "github.com/corral-nri/corral/internal/base/bitset"

// LivePod is a pod as a runtime has made it. A pod gets a new one, with a new ID, each time its network is set up anew.
type LivePod struct {
	Pod
	ID            string
	Cgroup, Pause Cgroup
	// Overhead is what its runtime class adds to the CPU request and the quota of Cgroup.
	Overhead Resources

	// The rest is read from the host.

	CgroupPeriod int64      // the CFS period of Cgroup
	Allowed      bitset.Set // what Cgroup and its ancestors allow; empty means all
	// OwnsCgroup means that Cgroup is of v2, and this pod's alone, so that a cpuset can go there.
	OwnsCgroup bool
	// Unwritable means that corral cannot see Cgroup, or may not write it.
	Unwritable bool
}

// CgroupQuota returns the quota that the kubelet has given the pod's cgroup, or 0.
func (p *LivePod) CgroupQuota() int64 {
	if p.Resources.Quota <= 0 {
		return 0
	}
	return p.Resources.Quota + p.Overhead.Quota
}

// LiveContainer is a container as a runtime announces it.
type LiveContainer struct {
	Container
	ID       string
	Cgroup   Cgroup
	Subgroup string // crun's name for the child cgroup, if not the usual one
	Monitor  Cgroup // of its conmon, under CRI-O

	SpecCPUs, SpecMems bitset.Set // the cpuset in its spec
	// PlacedByCorral is what its environment says. That only ever keeps corral in charge of it.
	PlacedByCorral bool
	// SpecRealTime means that its spec has a real-time policy.
	SpecRealTime bool
	// HookDevices means that a hook may have opened devices to it behind the back
	// of the runtime, which takes them away again with any update.
	HookDevices bool
	// ShowsHugepages means that the runtime has passed on its limits of hugepages, even if they are 0.
	ShowsHugepages bool
	// NoStarter is why corral-start cannot become its command, or nil.
	NoStarter error

	Host HostFacts
}

// HostFacts are what the host knows of a container's devices, and of the rest of its pod.
type HostFacts struct {
	Assignment   Assignment
	Locality     Locality
	PodHugepages map[int64]int64 // nil if it has none, or they are unknown
}
