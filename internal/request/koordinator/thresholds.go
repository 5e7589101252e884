package koordinator

import (
	"errors"
	"fmt"

	"github.com/corral-nri/corral/config"
)

// thresholds is the strategy of thresholdKey.
type thresholds struct {
	Enable                                                                 bool
	CPUSuppressThresholdPercent, CPUSuppressMinPercent                     int
	CPUSuppressPolicy                                                      word
	MemoryEvictThresholdPercent, MemoryEvictLowerPercent                   int
	CPUEvictBESatisfactionLowerPercent, CPUEvictBESatisfactionUpperPercent int
	CPUEvictTimeWindowSeconds, CPUEvictBEUsageThresholdPercent             int
	CPUEvictPolicy                                                         word
}

var defaultThresholds = thresholds{
	CPUSuppressThresholdPercent:        65,
	CPUSuppressPolicy:                  "cpuset",
	MemoryEvictThresholdPercent:        70,
	MemoryEvictLowerPercent:            unset,
	CPUEvictBESatisfactionLowerPercent: unset,
	CPUEvictBESatisfactionUpperPercent: unset,
	CPUEvictTimeWindowSeconds:          2,
	CPUEvictBEUsageThresholdPercent:    90,
	CPUEvictPolicy:                     "evictByRealLimit",
}

func (t thresholds) check() error {
	return errors.Join(
		oneOf("cpuSuppressPolicy", t.CPUSuppressPolicy, "cpuset", "cfsQuota"),
		oneOf("cpuEvictPolicy", t.CPUEvictPolicy, "evictByRealLimit", "evictByAllocatable"),
		within("cpuSuppressThresholdPercent", t.CPUSuppressThresholdPercent, 0, 100),
		within("cpuSuppressMinPercent", t.CPUSuppressMinPercent, 0, 100),
		within("memoryEvictThresholdPercent", t.MemoryEvictThresholdPercent, 0, 100),
		unsetOrWithin("memoryEvictLowerPercent", t.MemoryEvictLowerPercent, 0, 100),
		unsetOrWithin("cpuEvictBESatisfactionLowerPercent", t.CPUEvictBESatisfactionLowerPercent, 0, 100),
		unsetOrWithin("cpuEvictBESatisfactionUpperPercent", t.CPUEvictBESatisfactionUpperPercent, 0, 100),
		within("cpuEvictTimeWindowSeconds", t.CPUEvictTimeWindowSeconds, 1, secondsPerDay),
		within("cpuEvictBEUsageThresholdPercent", t.CPUEvictBEUsageThresholdPercent, 0, 100),
	)
}

func (t thresholds) suppress() *config.Suppress {
	if !t.Enable {
		return nil
	}
	return &config.Suppress{
		Percent:    t.CPUSuppressThresholdPercent,
		MinPercent: t.CPUSuppressMinPercent,
		MinCPUs:    2,
		ByQuota:    t.CPUSuppressPolicy == "cfsQuota",
		Measure:    config.ByUsage,
	}
}

func (t thresholds) memoryEvict() *config.MemoryEvict {
	lower := t.MemoryEvictLowerPercent
	if lower == unset {
		lower = t.MemoryEvictThresholdPercent - 2
	}
	if !t.Enable || lower >= t.MemoryEvictThresholdPercent {
		return nil
	}
	return &config.MemoryEvict{Percent: t.MemoryEvictThresholdPercent, LowerPercent: lower}
}

func (t thresholds) starvation() *config.Starvation {
	lower := t.CPUEvictBESatisfactionLowerPercent
	upper := t.CPUEvictBESatisfactionUpperPercent
	inRange := 1 <= lower && lower <= 60 && lower <= upper && upper <= 99
	if !t.Enable || !inRange {
		return nil
	}
	return &config.Starvation{
		LowerPercent: lower,
		UpperPercent: upper,
		UsagePercent: t.CPUEvictBEUsageThresholdPercent,
		Window:       seconds(max(2, t.CPUEvictTimeWindowSeconds)),
		AgainstOffer: t.CPUEvictPolicy == "evictByAllocatable",
	}
}

func (t thresholds) unsupported() []string {
	if !t.Enable {
		return nil
	}
	var notes []string
	if t.memoryEvict() == nil {
		notes = append(notes, fmt.Sprintf("%s: eviction for memory is off; "+
			"it needs memoryEvictLowerPercent, which is %d, below memoryEvictThresholdPercent, which is %d",
			thresholdKey, t.MemoryEvictLowerPercent, t.MemoryEvictThresholdPercent))
	}
	written := t.CPUEvictBESatisfactionLowerPercent != unset || t.CPUEvictBESatisfactionUpperPercent != unset
	if written && t.starvation() == nil {
		notes = append(notes, thresholdKey+": eviction for CPU is off; "+
			"it needs cpuEvictBESatisfactionLowerPercent from 1 to 60, and the upper one from there to 99")
	}
	return notes
}
