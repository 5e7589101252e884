package request

import (
	"slices"
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/workload"
)

// QoS is what a pod's author says of a container beyond its placement. A zero field is not set.
type QoS struct {
	Class config.Class
	// Batch is the container's batch resources, and PodBatchLimit its pod's limit of them. Nobody has
	// checked them against the pod's spec, so they can lower a limit, and must earn it nothing.
	Batch         workload.Range
	PodBatchLimit workload.Amounts

	Burst        *BurstPatch
	BurstPercent *int // of its quota, whatever the node's settings
	Memory       *MemoryPatch
	// MayRaiseBurst means that its pool lets Burst go beyond the node's settings.
	MayRaiseBurst bool

	// These are its own limits for eviction: of batch requests to batch CPUs, and of its memory use to its request.
	Tolerance, RSSThreshold float64
	// Unsupported tells of the settings that have no effect. The containers of a pod share the slice.
	Unsupported []string
}

// AddUnsupported adds notes that a Reading keeps. It copies them only to join them to another source's.
func (q *QoS) AddUnsupported(notes []string) {
	switch {
	case len(notes) == 0:
	case len(q.Unsupported) == 0:
		q.Unsupported = slices.Clip(notes)
	default:
		q.Unsupported = slices.Concat(q.Unsupported, notes)
	}
}

// A BurstPatch is a pod's changes to its node's burst settings. A nil field changes nothing.
type BurstPatch struct {
	Kernel, Quota               *bool
	KernelPercent, QuotaPercent *int
	Period                      *time.Duration // a negative one means for ever
}

// Over returns the settings with the patch, which may be nil.
func (p *BurstPatch) Over(settings config.Burst) config.Burst {
	if p == nil {
		return settings
	}
	patch(&settings.Kernel, p.Kernel)
	patch(&settings.Quota, p.Quota)
	patch(&settings.KernelPercent, p.KernelPercent)
	patch(&settings.QuotaPercent, p.QuotaPercent)
	if p.Period != nil {
		settings.Period = p.Period
		if *p.Period < 0 {
			settings.Period = nil
		}
	}
	return settings
}

// BurstUnder returns a container's burst settings, given its node's. A raised quota passes
// the CPU limit, so a pod gets no more of that than the node gives, unless its pool allows it.
func (q *QoS) BurstUnder(node config.Burst) config.Burst {
	own := q.Burst.Over(node)
	if q.MayRaiseBurst {
		return own
	}
	own.Quota = own.Quota && node.Quota
	own.QuotaPercent = min(own.QuotaPercent, node.QuotaPercent)
	if node.Period != nil && (own.Period == nil || *own.Period > *node.Period) {
		own.Period = node.Period
	}
	return own
}

// A MemoryPatch is a pod's changes to its class's memory settings. A nil field changes nothing.
type MemoryPatch struct {
	MinPercent, LowPercent, HighPercent *int
	OOMKillGroup                        *bool
}

// Over returns the settings with the patch, which may be nil. Protection comes at the cost
// of other pods, so a pod can give up what its class has, and cannot take more.
func (p *MemoryPatch) Over(class config.MemoryQoS) config.MemoryQoS {
	if p == nil {
		return class
	}
	own := class
	patch(&own.MinPercent, p.MinPercent)
	patch(&own.LowPercent, p.LowPercent)
	patch(&own.HighPercent, p.HighPercent)
	patch(&own.OOMKillGroup, p.OOMKillGroup)
	own.MinPercent = min(own.MinPercent, class.MinPercent)
	own.LowPercent = min(own.LowPercent, class.LowPercent)
	return own
}

func patch[T any](setting, change *T) {
	if change != nil {
		*setting = *change
	}
}
