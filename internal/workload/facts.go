package workload

import (
	"slices"

	"github.com/corral-nri/corral/config"
)

// Facts are what the agent knows, and NRI does not show. They cross the status socket as JSON.
type Facts struct {
	Settings    config.Colocation    `json:"Settings"` // from Koordinator's ConfigMap
	Hints       NodeHints            `json:"Hints"`
	Unsupported []string             `json:"Unsupported"`
	Reserved    Amounts              `json:"Reserved"` // that the kubelet keeps from pods
	Pods        map[string]*PodFacts `json:"Pods"`     // by UID; those that have yet to start too
	// ColocationOff means that the agent advertises no offer, and evicts no pod.
	ColocationOff bool `json:"ColocationOff,omitempty"`
}

// Pod returns the facts of a pod, or nil. A nil Facts has none.
func (f *Facts) Pod(uid string) *PodFacts {
	if f == nil {
		return nil
	}
	return f.Pods[uid]
}

// PodFacts are one pod's.
type PodFacts struct {
	Priority  int32              `json:"Priority,omitempty"`
	Protected bool               `json:"Protected,omitempty"` // from eviction
	Spared    Spared             `json:"Spared,omitzero"`
	Leaving   bool               `json:"Leaving,omitempty"`
	Resizing  bool               `json:"Resizing,omitempty"` // its CPU request is about to change
	Request   Amounts            `json:"Request,omitzero"`
	Requests  map[string]Amounts `json:"Requests,omitempty"` // of every container
	Batch     BatchResources     `json:"Batch,omitzero"`
	// Inits names the containers that end before the next starts.
	Inits     []string        `json:"Inits,omitempty"`
	Hugepages map[int64]int64 `json:"Hugepages,omitempty"` // the most that its containers have at one time
	// ContainerHugepages has the limits of the containers that have any.
	ContainerHugepages map[string]map[int64]int64 `json:"ContainerHugepages,omitempty"`
}

// Spared are the evictions that a pod has opted out of, by the resource that runs short.
type Spared struct {
	CPU    bool `json:"CPU,omitempty"`
	Memory bool `json:"Memory,omitempty"`
}

// IsInit reports whether a container is known to end before the next starts. A nil PodFacts knows of none.
func (f *PodFacts) IsInit(container string) bool {
	return f != nil && slices.Contains(f.Inits, container)
}

// NodeHints are a node's own settings that bear on what its pods ask for.
type NodeHints struct {
	BestEffortIsBatch bool   `json:"bestEffortIsBatch,omitempty"`
	BindPolicy        string `json:"bindPolicy,omitempty"` // Koordinator's, that all must have
	NUMAPolicy        string `json:"numaPolicy,omitempty"` // likewise
}
