package placed

import (
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// Node is a whole node at one moment.
type Node struct {
	*Machine
	Pods []*Pod
	// Claims are those that hold any CPUs, by namespace and name.
	Claims []Claim
	// Allocator is a fork, which its one user may try things on.
	Allocator *allocator.Allocator

	// These are the recent ones, the oldest first.
	Refusals   []Refusal
	Placements []Placement
}

// Claim is a prepared claim, and what it holds.
type Claim struct {
	*workload.Claim
	Grant *allocator.Grant
}

// Name identifies a container.
type Name struct {
	PodUID, Namespace, Pod, Container string
}

func (n Name) String() string { return n.Namespace + "/" + n.Pod + "/" + n.Container }

// Refusal is a container that was not created, started or resized.
type Refusal struct {
	Name
	Reason  allocator.Reason
	Message string
	Time    time.Time // of the latest attempt
	Count   int
}

// Placement is a container that was given the place that it asked for.
type Placement struct {
	Name
	ID     string
	Grant  *allocator.Grant
	Origin request.Origin
}
