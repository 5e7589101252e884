package koordinator

import (
	"errors"

	"github.com/corral-nri/corral/config"
)

// burst is the strategy of burstConfigKey, and the form of a pod's burstKey.
type burst struct {
	Policy                                           word
	CPUBurstPercent                                  int
	CFSQuotaBurstPercent, CFSQuotaBurstPeriodSeconds int
	SharePoolThresholdPercent                        int
}

var defaultBurst = burst{
	Policy:                     "none",
	CPUBurstPercent:            1000,
	CFSQuotaBurstPercent:       300,
	CFSQuotaBurstPeriodSeconds: -1, // for ever
	SharePoolThresholdPercent:  50,
}

func (b burst) check() error {
	return errors.Join(
		oneOf("policy", b.Policy, "none", "cpuBurstOnly", "cfsQuotaBurstOnly", "auto"),
		within("cpuBurstPercent", b.CPUBurstPercent, 0, 10_000),
		within("cfsQuotaBurstPercent", b.CFSQuotaBurstPercent, 100, 100_000),
		within("cfsQuotaBurstPeriodSeconds", b.CFSQuotaBurstPeriodSeconds, -1, unbounded),
		within("sharePoolThresholdPercent", b.SharePoolThresholdPercent, 0, 100),
	)
}

func (b burst) translate() config.Burst {
	settings := config.Burst{
		Kernel:        b.Policy == "auto" || b.Policy == "cpuBurstOnly",
		Quota:         b.Policy == "auto" || b.Policy == "cfsQuotaBurstOnly",
		KernelPercent: b.CPUBurstPercent,
		QuotaPercent:  b.CFSQuotaBurstPercent,
		PoolPercent:   b.SharePoolThresholdPercent,
	}
	if b.CFSQuotaBurstPeriodSeconds >= 0 {
		settings.Period = new(seconds(b.CFSQuotaBurstPeriodSeconds))
	}
	return settings
}
