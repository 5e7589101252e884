// Package allocator decides which CPUs each container gets. It is pure and
// deterministic: the same calls give the same grants.
//
// A grant's CPUs are those that its container runs on. Its fence is the CPUs
// that are kept idle for it: SMT siblings, or the rest of an L3 cache. Both
// are held, and a held CPU is in no shared pool.
package allocator

import (
	"fmt"

	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/config"
)

// Owner is what a grant belongs to. It outlives the container's id, so that a
// restarted container is the same owner.
type Owner struct {
	PodUID    string
	Container string
}

// Request is one container's demand.
type Request struct {
	Owner
	Namespace string
	// Placement.CPUs is the count to grant, if the pool is exclusive.
	config.Placement
	Traits

	MilliCPU    int64
	MemoryLimit int64           // bytes; 0 means none
	Hugepages   map[int64]int64 // page size to bytes
	DeviceNodes cpuset.CPUSet   // the NUMA nodes of its devices
	Within      cpuset.CPUSet   // what its parent cgroup allows; empty means all
	Earlier     cpuset.CPUSet   // CPUs that it had, where the allocator cannot remember them
	Planned     bool            // Earlier is a scheduler's choice instead

	// Fixed is the CPUs to grant, where the kubelet has chosen them as devices.
	Fixed cpuset.CPUSet

	// Terse leaves out of a refusal what is free and what would fit, which takes several more searches.
	Terse bool

	// Init marks, for PlacePod, a container that ends before the next starts.
	Init bool
}

// Reason is the kind of a refusal.
type Reason string

// The kinds of refusal.
const (
	BadRequest     Reason = "bad-request"
	Namespace      Reason = "namespace"
	NamespaceLimit Reason = "namespace-limit"
	NoRoom         Reason = "no-room"
	NUMA           Reason = "numa"
	SharedFloor    Reason = "shared-floor"
)

// Refusal is the error for a request that cannot be met. Nothing has changed.
type Refusal struct {
	Reason  Reason
	Message string // what was asked, what is free and what would fit
	Fits    int    // the largest count that the same request would get
}

func (r *Refusal) Error() string { return r.Message }

func refuse(reason Reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
