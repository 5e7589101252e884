package status

import (
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/workload"
)

// Colocation is what is lent, suppressed and evicted.
type Colocation struct {
	CPUs             bitset.Set `json:"cpus"` // that can be lent
	ServicesMilliCPU int64      `json:"servicesMilliCPU"`
	BatchMilliCPU    int64      `json:"batchMilliCPU"`

	Offer *Offer `json:"offer,omitempty"`
	// Unadvertised means that the agent runs without colocation, so no offer reaches the node's object.
	Unadvertised bool `json:"unadvertised,omitempty"`
	// Measuring means that it is too early to say whether there is an offer.
	Measuring   bool         `json:"measuring,omitempty"`
	Suppression *Suppression `json:"suppression,omitempty"`

	Evicting  []Eviction        `json:"evicting,omitempty"`  // for the agent to carry out
	Evicted   []Eviction        `json:"evicted,omitempty"`   // the recent ones
	Evictions map[string]uint64 `json:"evictions,omitempty"` // by reason

	Unsupported []string `json:"unsupported,omitempty"`
}

// Offer is what batch pods may request of the node.
type Offer struct {
	workload.Amounts
	As      []config.Dialect `json:"as"`
	Expires time.Time        `json:"expires"` // unless it is measured again
}

// Suppression is the limit on all batch work: its CPUs, or the sum of its quotas.
type Suppression struct {
	CPUs     bitset.Set `json:"cpus,omitzero"`
	MilliCPU int64      `json:"milliCPU"`
	Why      string     `json:"why"`
}

// Eviction is a batch pod that must go.
type Eviction struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	PodUID    string `json:"podUID"`
	Reason    string `json:"reason"` // one of EvictionReasons
	Message   string `json:"message"`
	// GraceSeconds overrules the pod's own, if it is not 0.
	GraceSeconds int64 `json:"graceSeconds,omitempty"`
}

// The reasons for an eviction.
const (
	EvictMemory     = "memory"
	EvictOveruse    = "memory-overuse"
	EvictStarvation = "starvation"
	EvictOvercommit = "overcommit"
	EvictTolerance  = "tolerance"
)

// EvictionReasons lists them.
var EvictionReasons = []string{EvictMemory, EvictOveruse, EvictStarvation, EvictOvercommit, EvictTolerance}
