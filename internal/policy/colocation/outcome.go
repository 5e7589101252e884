package colocation

import (
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/workload"
)

// Outcome is what the last round found and decided. Later rounds change nothing that it points to.
type Outcome struct {
	CPUs             bitset.Set // that can be lent
	ServicesMilliCPU int64      // the use of those CPUs by all but batch work
	BatchMilliCPU    int64

	Offer *Offer
	// Measuring means that it is too early to say whether there is an offer.
	Measuring   bool
	Suppression *Suppression

	Evicting  []Eviction // for the agent to carry out
	Evicted   []Eviction // the recent ones
	Evictions map[Reason]uint64
}

// Offer is what batch pods may request of the node.
type Offer struct {
	workload.Amounts
	As      []config.Dialect
	Expires time.Time // unless the node is measured again
}

// Suppression is the limit on all batch work: its CPUs, or the sum of its quotas.
type Suppression struct {
	CPUs     bitset.Set // empty if the limit is by quota
	MilliCPU int64
	Why      string
}

// Eviction is a batch pod that must go.
type Eviction struct {
	Namespace string
	Pod       string
	PodUID    string
	Reason    Reason
	Message   string
	// GraceSeconds caps the pod's own, if it is not 0.
	GraceSeconds int64
}

// Reason is the trigger of an eviction.
type Reason string

// The reasons, as reports and metrics spell them.
const (
	EvictMemory     Reason = "memory"
	EvictOveruse    Reason = "memory-overuse"
	EvictStarvation Reason = "starvation"
	EvictOvercommit Reason = "overcommit"
	EvictTolerance  Reason = "tolerance"
)
