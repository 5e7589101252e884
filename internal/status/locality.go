package status

import "github.com/corral-nri/corral/internal/base/bitset"

// Span is where locality keeps a container's pod. It follows the pod's load, and changes no revision.
type Span struct {
	CPUs      bitset.Set `json:"cpus"`
	Caches    bitset.Set `json:"caches,omitzero"` // by their places in the machine's list of L3 caches
	NUMANodes bitset.Set `json:"numaNodes,omitzero"`
	// Allowed is the container's cpuset without the span.
	Allowed bitset.Set `json:"allowed"`
	Why     string     `json:"why"`

	// These are of the last period, and 0 where they were not measured.
	UsedMilliCPU int64   `json:"usedMilliCPU,omitempty"`
	Waiting      float64 `json:"waiting,omitempty"` // the share of the time in which some thread waited for a CPU
}

// Locality counts what has happened to spans since the daemon began to act.
type Locality struct {
	Widened          uint64 `json:"widened"`
	Narrowed         uint64 `json:"narrowed"`
	MovedInNode      uint64 `json:"movedInNode"`
	MovedAcrossNodes uint64 `json:"movedAcrossNodes"`
	// WaitingSeconds is the time in which some thread of a pod waited for a CPU, summed over the pods.
	WaitingSeconds float64 `json:"waitingSeconds"`
}

// SteadyCPUs returns the container's cpuset without what follows its pod's load.
func (c Container) SteadyCPUs() bitset.Set {
	if c.Span == nil {
		return c.CPUs
	}
	return c.Span.Allowed
}

// PodSpans returns a container of each pod that has a span, in their order.
func PodSpans(containers []Container) []Container {
	type podKey struct{ namespace, name, uid string }
	seen := map[podKey]bool{}
	var firsts []Container
	for _, c := range containers {
		pod := podKey{namespace: c.Namespace, name: c.Pod, uid: c.PodUID}
		if c.Span != nil && !seen[pod] {
			seen[pod] = true
			firsts = append(firsts, c)
		}
	}
	return firsts
}
