package colocation

import (
	"cmp"
	"fmt"
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/sorting"
)

// These cap a victim's grace period.
const (
	memoryGraceSeconds     = 10
	overcommitGraceSeconds = 60
)

func (r *round) memoryUse(c candidate) (bytes int64, measured bool) {
	bytes, measured = r.sample.Memory[c.UID]
	return bytes, measured
}

func (r *round) forMemory() []Eviction {
	settings := r.in.Settings.Evict.Memory
	if settings == nil || !r.sample.MemoryReaches(settings.Percent) {
		return nil
	}
	ranked := r.ranked(ofMemory, func(a, b candidate) int {
		aUse, aMeasured := r.memoryUse(a)
		bUse, bMeasured := r.memoryUse(b)
		bySample := sorting.TrueFirst(aMeasured, bMeasured)
		if settings.UnmeasuredFirst {
			bySample = -bySample
		}
		return cmp.Or(cmp.Compare(a.priority, b.priority), bySample, cmp.Compare(bUse, aUse))
	})
	percent := int(r.sample.MemoryUsed * 100 / r.sample.MemoryTotal)
	amount := percentOf(r.sample.MemoryTotal, percent-settings.LowerPercent)
	message := fmt.Sprintf("%d%% of the node's memory is in use, and the threshold is %d%%; %d MiB must be freed",
		percent, settings.Percent, amount>>20)
	cause := Eviction{Reason: EvictMemory, Message: message, GraceSeconds: memoryGraceSeconds}
	return cover(ranked, amount-r.leaving, r.memoryUse, cause)
}

func (r *round) forOveruse() []Eviction {
	if r.in.Settings.Evict.Memory == nil {
		return nil
	}
	var victims []Eviction
	for _, c := range r.candidates {
		use := r.sample.Memory[c.UID]
		threshold := c.RSSThreshold * float64(c.Request.Memory)
		if threshold > 0 && float64(use) > threshold && !c.spared.Memory {
			message := fmt.Sprintf("it uses %d MiB, more than %g times its request", use>>20, c.RSSThreshold)
			cause := Eviction{Reason: EvictOveruse, Message: message, GraceSeconds: memoryGraceSeconds}
			victims = append(victims, c.evictedFor(cause))
		}
	}
	return victims
}

// forStarvation needs both the window's mean and the latest reading to agree.
func (r *round) forStarvation() []Eviction {
	settings := r.in.Settings.Evict.Starvation
	if settings == nil || settings.AgainstOffer && r.Outcome.Offer == nil {
		return nil
	}
	now := r.history.latest()
	if settings.AgainstOffer {
		now.limit = r.Outcome.Offer.MilliCPU
	}
	window := r.history.within(settings.Window)
	measured := time.Duration(len(window)) * Period(&r.in.Settings)
	if 3*measured < settings.Window {
		return nil
	}
	ranked := r.ranked(ofCPU, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(r.strain(b), r.strain(a)))
	})
	amount := min(starvedBy(window.mean(), settings), starvedBy(*now, settings))
	request := func(c candidate) (int64, bool) { return c.Request.MilliCPU, true }
	message := fmt.Sprintf("batch pods request %dm, and can have %dm", r.staying.MilliCPU, now.limit)
	return cover(ranked, amount, request, Eviction{Reason: EvictStarvation, Message: message})
}

// starvedBy returns how much of batch work's requests must go, by one reading.
func starvedBy(r reading, settings *config.Starvation) int64 {
	underOneCPU := 0 < r.limit && r.limit < 1000
	busy := underOneCPU || 100*r.batch >= r.limit*int64(settings.UsagePercent)
	if !busy || 100*r.limit > r.requests*int64(settings.LowerPercent) {
		return 0
	}
	return percentOf(r.requests, settings.UpperPercent) - r.limit
}

// strain is a pod's use of CPU for its request.
func (r *round) strain(c candidate) float64 {
	var use int64
	for i := range c.Containers {
		use += r.sample.CPU[c.Containers[i].ID]
	}
	return float64(use) / float64(max(1, c.Request.MilliCPU))
}

func (r *round) forOvercommit() []Eviction {
	settings := r.in.Settings.Evict.Overcommit
	if settings == nil || r.Outcome.Offer == nil {
		return nil
	}
	if victims := r.overcommitted(ofCPU, settings.CPU); victims != nil {
		return victims
	}
	return r.overcommitted(ofMemory, settings.Memory)
}

func (r *round) overcommitted(short shortage, ratio float64) []Eviction {
	of := short.of
	ranked := r.ranked(short, func(a, b candidate) int { return cmp.Compare(of(b.Request), of(a.Request)) })
	allowed := int64(ratio * float64(of(r.Outcome.Offer.Amounts)))
	request := func(c candidate) (int64, bool) { return of(c.Request), true }
	return cover(ranked, of(r.staying)-allowed, request, Eviction{
		Reason:       EvictOvercommit,
		Message:      fmt.Sprintf("batch pods request more than %g times the %s on offer", ratio, short.name),
		GraceSeconds: overcommitGraceSeconds,
	})
}

func (r *round) forTolerance() []Eviction {
	settings := r.in.Settings.Evict.Tolerance
	before := r.evicting.strained
	r.evicting.strained = nil
	if settings == nil {
		return nil
	}
	r.evicting.strained = map[string]time.Time{}
	ranked := r.ranked(ofCPU, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.Request.MilliCPU, a.Request.MilliCPU), cmp.Compare(a.priority, b.priority))
	})
	requests := r.staying.MilliCPU
	cpus := max(1, ceilDiv(r.history.latest().limit, 1000))
	var victims []Eviction
	for _, c := range ranked {
		rate := float64(ceilDiv(requests, 1000)) / float64(cpus)
		tolerated := settings.MaxRate
		if c.Tolerance != 0 {
			tolerated = min(tolerated, c.Tolerance)
		}
		if rate <= tolerated {
			continue
		}
		since, wasStrained := before[c.UID]
		if !wasStrained {
			since = r.sample.Time
		}
		r.evicting.strained[c.UID] = since
		if r.sample.Time.Sub(since) > settings.After {
			message := fmt.Sprintf("batch pods request %.3g times their %d CPUs, and it tolerates %g", rate, cpus, tolerated)
			victims = append(victims, c.evictedFor(Eviction{Reason: EvictTolerance, Message: message}))
			requests -= c.Request.MilliCPU
		}
	}
	return victims
}
