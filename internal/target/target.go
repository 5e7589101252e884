// Package target is the desired state of cgroups: what the node asks of the host.
package target

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/workload"
)

// NoQuota is the quota of a cgroup that is never throttled.
const NoQuota = -1

// Kind is what a cgroup holds.
type Kind uint8

// The kinds of cgroup that corral manages.
const (
	KindContainer Kind = iota
	// KindHelper is the runtime's own process in a pod: the pause container, or CRI-O's conmon.
	KindHelper
	KindPod
)

// Key names a target. A container goes by its id, a helper by that of its
// sandbox or container, and a pod by its folder, since sandboxes may share one.
type Key struct {
	Kind Kind
	ID   string
}

// Settings are the values that corral keeps in a cgroup's files. An empty set
// means that the file is not corral's concern.
type Settings struct {
	CPUs, Mems  bitset.Set
	Unthrottled bool
}

// Target is the desired state of one cgroup.
type Target struct {
	Key
	Cgroup   workload.Cgroup
	Subgroup string
	Settings
	Knobs Knobs

	// Follows means that its pod's cgroup has its CPUs, so it needs no cpuset of its own.
	Follows bool
	// RestoreCPUs gives a pod's cgroup back the cpuset that it had before corral wrote one.
	RestoreCPUs bool
	// EndsRealTime takes the real-time policy from the threads of a container that has lost its CPUs, or is released.
	EndsRealTime bool
	// Partition is the kind of cpuset partition that it is the root of, if any.
	Partition PartitionState

	// Quota is what to give back when it is throttled again. If stale, a value
	// that was seen in its file is better.
	Quota      int64
	StaleQuota bool

	Started       bool
	Trimmed       bool // a parent cgroup is narrower than CPUs
	Sandboxed     bool // it runs in Kata or gVisor, where a host cgroup proves nothing
	PodUnwritable bool // corral cannot write its pod's cgroup, so probably not its own either
	HookDevices   bool // any update through the runtime would take devices away from it
	LeftAlone     bool // CRI-O has placed it, so nothing of it is corral's concern
	RuntimeTunes  bool // CRI-O's hooks tune its CPUs, so corral does not

	Pool                     string
	Own, IdleSiblings, Nodes bitset.Set // of an exclusive grant
	Tuning                   config.Tuning
	// Housekeeping is the part of Own that keeps its interrupts.
	Housekeeping bitset.Set

	// Records are the grants to write down on it: a container's own, or those that outlive a pod's containers.
	Records []Record
	// MayHaveRecords means that it has had some, which must go if it has none now.
	MayHaveRecords bool
}

// Changes are the targets that differ, or may, since the last call.
type Changes struct {
	Set  []Target
	Gone []Key
	// Online is what a cgroup lists where it is to have no limit, and cannot list nothing.
	Online bitset.Set
}

// ContainerKey names a container's target.
func ContainerKey(id string) Key { return Key{Kind: KindContainer, ID: id} }

// HelperKey names the target of a pod's pause container, or of a container's conmon.
func HelperKey(id string) Key { return Key{Kind: KindHelper, ID: id} }

// PodKey names the target of a pod's cgroup, or of one above it.
func PodKey(dir string) Key { return Key{Kind: KindPod, ID: dir} }

// Container returns a container's target among the changes.
func (c *Changes) Container(id string) Target {
	for i := range c.Set {
		if c.Set[i].Key == ContainerKey(id) {
			return c.Set[i]
		}
	}
	return Target{}
}
