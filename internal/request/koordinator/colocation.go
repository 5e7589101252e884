package koordinator

import (
	"errors"
	"fmt"

	"github.com/corral-nri/corral/config"
)

// colocation is the strategy of colocationKey.
type colocation struct {
	Enable                                                      bool
	MetricAggregateDurationSeconds, MetricReportIntervalSeconds int
	CPUReclaimThresholdPercent, MemoryReclaimThresholdPercent   int
	CPUCalculatePolicy, MemoryCalculatePolicy                   word
	DegradeTimeMinutes, UpdateTimeThresholdSeconds              int
	ResourceDiffThreshold                                       float64
	BatchCPUThresholdPercent, BatchMemoryThresholdPercent       int
}

var defaultColocation = colocation{
	MetricAggregateDurationSeconds: 300,
	MetricReportIntervalSeconds:    60,
	CPUReclaimThresholdPercent:     60,
	MemoryReclaimThresholdPercent:  65,
	CPUCalculatePolicy:             "usage",
	MemoryCalculatePolicy:          "usage",
	DegradeTimeMinutes:             15,
	UpdateTimeThresholdSeconds:     300,
	ResourceDiffThreshold:          0.1,
	BatchCPUThresholdPercent:       unset,
	BatchMemoryThresholdPercent:    unset,
}

func (c colocation) check() error {
	var badDiff error
	if c.ResourceDiffThreshold <= 0 || c.ResourceDiffThreshold > 1 {
		badDiff = fmt.Errorf("resourceDiffThreshold is %v; make it above 0, and at most 1", c.ResourceDiffThreshold)
	}
	return errors.Join(
		badDiff,
		oneOf("cpuCalculatePolicy", c.CPUCalculatePolicy, "usage", "maxUsageRequest"),
		oneOf("memoryCalculatePolicy", c.MemoryCalculatePolicy, "usage", "request", "maxUsageRequest"),
		within("metricAggregateDurationSeconds", c.MetricAggregateDurationSeconds, 1, secondsPerDay),
		within("metricReportIntervalSeconds", c.MetricReportIntervalSeconds, 1, unbounded),
		within("cpuReclaimThresholdPercent", c.CPUReclaimThresholdPercent, 0, 10_000),
		within("memoryReclaimThresholdPercent", c.MemoryReclaimThresholdPercent, 0, 10_000),
		within("degradeTimeMinutes", c.DegradeTimeMinutes, 1, 1_000_000),
		within("updateTimeThresholdSeconds", c.UpdateTimeThresholdSeconds, 1, unbounded),
		unsetOrWithin("batchCPUThresholdPercent", c.BatchCPUThresholdPercent, 0, 10_000),
		unsetOrWithin("batchMemoryThresholdPercent", c.BatchMemoryThresholdPercent, 0, 10_000),
	)
}

func (c colocation) translate() *config.Offer {
	if !c.Enable {
		return nil
	}
	offer := config.DefaultOffer()
	offer.CPU.Percent = c.CPUReclaimThresholdPercent
	offer.CPU.MaxPercent = optional(c.BatchCPUThresholdPercent)
	if c.CPUCalculatePolicy == "maxUsageRequest" {
		offer.CPU.By = config.ByLarger
	}
	offer.Memory.Percent = c.MemoryReclaimThresholdPercent
	offer.Memory.MaxPercent = optional(c.BatchMemoryThresholdPercent)
	switch c.MemoryCalculatePolicy {
	case "request":
		offer.Memory.By = config.ByRequests
	case "maxUsageRequest":
		offer.Memory.By = config.ByLarger
	}
	offer.Window = seconds(c.MetricAggregateDurationSeconds)
	offer.Interval = seconds(c.MetricReportIntervalSeconds)
	offer.RefreshAfter = seconds(c.UpdateTimeThresholdSeconds)
	offer.StaleAfter = seconds(60 * c.DegradeTimeMinutes)
	offer.MinChangePercent = 100 * c.ResourceDiffThreshold
	return &offer
}
