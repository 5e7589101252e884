// Package allocator decides which CPUs each container gets. It is pure and
// deterministic: the same calls give the same grants.
//
// A holding is CPUs taken from a pool, with the idle siblings that are kept
// empty beside them: SMT threads, or the rest of an L3 cache. Both are held,
// and a held CPU is in no shared pool. A holding belongs to a holder, which is
// a container, a pod or a claim. A running container has a grant, which is the
// use of a holding or of a shared pool.
package allocator

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// Owner is what a grant belongs to. It outlives the container's id, so that a
// restarted container is the same owner.
type Owner struct {
	PodUID    string
	Container string
}

// Request is what one container asks for.
type Request struct {
	Owner
	Namespace string
	// Placement.CPUs is the count to grant, if the pool is exclusive.
	config.Placement
	Traits
	// Slice is how many CPUs of its pod's set the container is to have to itself. With 0 it shares the rest.
	Slice int
	// MostCores is how many cores it pays for, and so may keep from others. 0 means no limit.
	MostCores int

	MilliCPU int64
	// PodMilliCPU is the pod's CPU figure, on a container that shows it as its own, and otherwise 0.
	// All such containers of a pod weigh on a shared pool once. If one of them holds a part
	// of the figure by itself, the pod's running holdings together may not pass the figure.
	PodMilliCPU int64

	MemoryLimit int64           // bytes; 0 means none
	Hugepages   map[int64]int64 // page size to bytes
	DeviceNodes bitset.Set      // the NUMA nodes of its devices
	DeviceMems  bitset.Set      // the memory nodes of those devices, which stay open to it
	Within      bitset.Set      // what its parent cgroup allows; empty means all
	Earlier     bitset.Set      // CPUs that it had, where the allocator cannot remember them
	Planned     bool            // Earlier is a scheduler's choice instead

	// PodMemoryLimit and PodHugepages are the whole pod's, and steer the choice of CPUs that the pod is to hold.
	// Containers that show them as their own are promised them once. Zero means unknown.
	PodMemoryLimit int64
	PodHugepages   map[int64]int64

	// Fixed is the CPUs to grant, where the kubelet has chosen them as devices. The container holds them in any scope.
	Fixed bitset.Set
	// Claims are the UIDs of those whose CPUs the container is to run on, in place of any choice.
	Claims []string

	Detail Detail

	// Init marks a container that is known to end before the next starts.
	Init bool
}

// Traits are the demands that a request may add to its placement.
type Traits struct {
	Scope Scope
	// WholeNodes takes all of the pool's CPUs on the fewest free NUMA nodes that have the count.
	WholeNodes bool
	// Apart prefers NUMA nodes where no other pod has it.
	Apart bool
	// SMTOptional falls back on whole cores.
	SMTOptional bool
	// MostNodes refuses a grant that spans more NUMA nodes.
	MostNodes NodeLimit
	// OneNode binds a shared container, and its memory, to one NUMA node of its pool.
	OneNode bool
	// Nodes are the NUMA nodes to prefer. A shared container is bound to them.
	Nodes bitset.Set
}

// Scope says whose CPUs a request counts.
type Scope uint8

const (
	// ContainerScope asks for CPUs of the container's own.
	ContainerScope Scope = iota
	// PodScope makes one holding serve all of the pod's containers of this scope, until the pod ends.
	// A larger count grows it, and only a sole running user can shrink it.
	PodScope
	// PodBudgetScope makes the count the whole pod's budget. The pod's containers of this scope
	// share what the running containers that hold CPUs of their own leave of it. If that is
	// nothing, they run in a shared pool. Alone in its pod, it acts as ContainerScope does.
	PodBudgetScope
	// PodSetScope makes the count the size of one set for the whole pod, which is held until the pod ends.
	// Its containers have slices of the set, or share the rest. If that is nothing, they run in a shared pool.
	PodSetScope
)

// NodeLimit is a limit on the NUMA nodes of a grant.
type NodeLimit uint8

// The limits.
const (
	AnyNumber      NodeLimit = iota
	FewestPossible           // on the empty machine
	OneOnly
)

// Detail is how much a refusal for lack of room explains. Each part takes more searches.
type Detail uint8

const (
	// FullDetail gives the cause, what is free and what would fit.
	FullDetail Detail = iota
	// CauseOnly gives the limit that stands in the way.
	CauseOnly
	// NoDetail gives NoRoom, whatever the limit.
	NoDetail
)

// OwnCPUs counts the exclusive CPUs that a container can rely on. The rest of a set changes with its slices.
func (r *Request) OwnCPUs() int {
	if r.Scope != PodSetScope || r.Slice == 0 && r.PodMilliCPU > 0 {
		return r.CPUs
	}
	return r.Slice
}

// Confined reports whether a shared container must stay on some NUMA nodes, by the option numa or near.
func (r *Request) Confined() bool { return r.CPUs <= 0 && r.Confines() }

// ChoosesNode reports whether the allocator picks a shared container's NUMA nodes. Nodes can name its earlier choice.
func (r *Request) ChoosesNode() bool { return r.OneNode || r.Confined() }

// holder returns who is to hold the CPUs of a request.
func (r *Request) holder() Holder {
	if r.Scope == ContainerScope || !r.Fixed.Empty() {
		return containerHolder(r.Owner)
	}
	return podHolder(r.PodUID)
}
