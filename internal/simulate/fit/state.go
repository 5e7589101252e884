// Package fit repeats a node's decision on a whole pod, from what the node has
// published and the pods that are bound to it. It does no I/O.
package fit

import (
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/simulate/curve"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/topology"
)

// State is what a node publishes.
type State struct {
	// Ready means that its daemon places containers.
	Ready     bool               `json:"ready"`
	BootID    string             `json:"bootID,omitempty"`
	Machine   *topology.Machine  `json:"machine"`
	PoolFile  config.File        `json:"poolFile"`
	Hints     workload.NodeHints `json:"hints,omitzero"`
	Devices   map[string]int     `json:"devices,omitempty"`  // the NUMA node of each that `near` can name, or -1
	Hugepages topology.Hugepages `json:"hugepages,omitzero"` // nil means that all of the machine's are free
	Holdings  []Holding          `json:"holdings,omitempty"`
	Curve     *curve.Curve       `json:"curve,omitempty"`
}

// Holds reports whether a pod has a holding.
func (s *State) Holds(podUID string) bool {
	return slices.ContainsFunc(s.Holdings, func(h Holding) bool { return h.PodUID == podUID })
}

// Holding is a container that its pod's spec does not fully explain.
type Holding struct {
	PodUID    string     `json:"podUID"`
	Namespace string     `json:"namespace"`
	Container string     `json:"container"`
	Pool      string     `json:"pool"`
	CPUs      bitset.Set `json:"cpus,omitzero"` // its exclusive ones, or all of its pod's set
	Idle      bitset.Set `json:"idle,omitzero"`
	MilliCPU  int64      `json:"milliCPU,omitempty"`

	// Mems is where its memory is bound, and empty if it is not. It is nil for a container
	// that has stopped, and from an agent too old to tell.
	Mems        *bitset.Set     `json:"mems,omitempty"`
	Home        bitset.Set      `json:"home,omitzero"` // the NUMA nodes that it is bound to in a shared pool
	MemoryLimit int64           `json:"memoryLimit,omitempty"`
	Hugepages   map[int64]int64 `json:"hugepages,omitempty"`
}

func (h *Holding) owner() allocator.Owner {
	return allocator.Owner{PodUID: h.PodUID, Container: h.Container}
}

// request stands in for that of a container whose pod is unknown.
func (h *Holding) request() allocator.Request {
	return allocator.Request{
		Owner:       h.owner(),
		Namespace:   h.Namespace,
		MilliCPU:    h.MilliCPU,
		MemoryLimit: h.MemoryLimit,
		Hugepages:   h.Hugepages,
		Placement:   config.Placement{Pool: h.Pool, SMT: config.SMTAny}, // Idle has its idle siblings
	}
}

// Holdings leaves out the shared containers of known pods that no NUMA node binds, so that those cause no write.
func Holdings(report *status.Report, known func(podUID string) bool) (holdings []Holding) {
	for _, c := range report.Containers {
		bound := !c.Mems.Empty() || !c.NUMANodes.Empty()
		if !c.Exclusive && c.Waiting == "" && !bound && known(c.PodUID) {
			continue
		}
		h := Holding{
			PodUID:    c.PodUID,
			Namespace: c.Namespace,
			Container: c.Name,
			Pool:      c.Pool,
			CPUs:      c.ExclusiveCPUs.Or(c.PodCPUs),
			Idle:      c.Idle,
			MilliCPU:  c.MilliCPU,
		}
		if c.State != status.Held && (c.Exclusive || bound) {
			h.Mems = new(c.Mems)
		}
		if !c.Exclusive {
			h.Home = c.NUMANodes
		}
		if !known(c.PodUID) {
			h.addPromises(c.Promises)
		}
		holdings = append(holdings, h)
	}
	return holdings
}

// addPromises gives a holding the limits that its pod's spec would have told.
func (h *Holding) addPromises(promises []status.Promise) {
	for _, p := range promises {
		switch {
		case p.PageSize == 0:
			h.MemoryLimit += p.Bytes
		case h.Hugepages == nil:
			h.Hugepages = map[int64]int64{p.PageSize: p.Bytes}
		default:
			h.Hugepages[p.PageSize] += p.Bytes
		}
	}
}
