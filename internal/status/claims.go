package status

import "github.com/corral-nri/corral/internal/base/bitset"

// Group is the part of a pool for claims that lies on one NUMA node or socket. It is published as one device.
type Group struct {
	Device   string `json:"device"`             // its name in the ResourceSlice
	NUMANode *int   `json:"numaNode,omitempty"` // nil in a pool that is grouped by socket
	Socket   int    `json:"socket"`
	// CPUs are all that claims can have there, free or not. Their number is the device's capacity.
	CPUs bitset.Set `json:"cpus"`
	// ThreadsPerCore is the step by which claims use up the capacity.
	ThreadsPerCore int        `json:"threadsPerCore"`
	Free           bitset.Set `json:"free"`
}

// Claim is a ResourceClaim that is prepared on the node.
type Claim struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	UID       string   `json:"uid"`
	PodUIDs   []string `json:"podUIDs"` // of the pods that may use it

	Pool      string     `json:"pool"`
	CPUs      bitset.Set `json:"cpus"`
	Idle      bitset.Set `json:"idle,omitzero"` // kept empty for it
	NUMANodes bitset.Set `json:"numaNodes,omitzero"`
	L3Caches  int        `json:"l3Caches,omitempty"`

	Containers []Name `json:"containers,omitempty"` // that run on it now
}

// FullName returns the claim's name with its namespace.
func (c Claim) FullName() string { return c.Namespace + "/" + c.Name }

// Prepared is the daemon's answer to a claim that it has given CPUs.
type Prepared struct {
	CDIDevice string     `json:"cdiDevice"` // the qualified name, for the kubelet
	CPUs      bitset.Set `json:"cpus"`
}
