package request

import (
	"errors"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/workload"
)

// Input is all that a container's request depends on.
type Input struct {
	Config    *config.Config
	Pod       *Pod
	Container *workload.Container
	Node      NodeFacts
}

// NodeFacts are what the edge has read of a node. The zero value is a node of which nothing is known.
type NodeFacts struct {
	Layout *allocator.Layout
	// Threads is the most that a core may have, for an edge that has no layout.
	Threads int
	Hints   workload.NodeHints
	// Assignment is nil until a kubelet has given the container its devices.
	Assignment *workload.Assignment
	// Locality is that of the device which the request names, or else of the container's own.
	// Where it has none and chooses for its pod, it is that of the devices of the pod's other containers.
	Locality workload.Locality
	// PodHugepages stand in for those of a pod's spec.
	PodHugepages map[int64]int64
	// Claims are those that the node has prepared, by UID.
	Claims map[string]*workload.PreparedClaim
}

// Resolved is what a container asks for.
type Resolved struct {
	// Request spells its pools as the pool file does. Its count of CPUs is 0 unless the pool is exclusive.
	Request allocator.Request
	Origin  Origin
	QoS     QoS
	// Tuning is its pool's, with what its pod or its rule lays over that. It is nil if they change nothing; see TuningIn.
	Tuning *config.Tuning
	// Written is corral's own annotation, if it has one that parses, whether or not the pool file allows it.
	Written *config.Placement
	// ForPod means that its place may become that of the containers which come after it.
	ForPod bool
	// Forbidden is why the pool file would not let a new container have this. One that runs on it already keeps it.
	Forbidden error
}

// Exclusive reports whether it asks for CPUs of its own.
func (r *Resolved) Exclusive() bool { return r.Request.CPUs > 0 }

// Aligned reports whether corral chooses its CPUs or its NUMA nodes, so that its devices matter and it may be refused.
func (r *Resolved) Aligned() bool { return r.Exclusive() || r.Request.Confined() }

// TuningIn returns its tuning in a pool. A running container may still be in another one than it asks for now,
// and has that pool's own tuning there.
func (r *Resolved) TuningIn(pool *config.Pool) config.Tuning {
	if r.Tuning != nil && r.Request.Pool == pool.Name {
		return *r.Tuning
	}
	return pool.Tuning
}

// Origin is where a placement comes from. Code branches on Kind, and people read Text.
type Origin struct {
	Kind OriginKind
	Text string // such as "rule on line 7"
	// PassedOver is a sentence that says why its pod's annotation does not apply to it, if there is one that does not.
	PassedOver string
}

// OriginKind is a kind of origin.
type OriginKind uint8

// The kinds.
const (
	// ByDefault is for a container that nothing else applies to.
	ByDefault OriginKind = iota
	ByRule
	// ByQoSClass is for a container that is batch work only because its node treats all BestEffort pods so.
	ByQoSClass
	// ByPod is for an annotation or a label, in any dialect.
	ByPod
	// ByDevices is for a container whose CPUs the kubelet hands out, and the stock scheduler counts.
	ByDevices
	// ByClaim is for a container that runs on the CPUs of ResourceClaims.
	ByClaim
)

// Asked reports whether the pod's author has asked for the placement.
func (o Origin) Asked() bool { return o.Kind == ByPod || o.Kind == ByDevices || o.Kind == ByClaim }

// ErrNoSuchResource is in the error of a container that requests a pool's resource which the node lacks.
// No scheduler sends it there, so that is no fault of the pod.
var ErrNoSuchResource = errors.New("the pool file has no such pool")
