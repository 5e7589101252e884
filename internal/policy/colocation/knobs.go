package colocation

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// A member is a container, as its cgroup's knobs depend on it.
type member struct {
	native        workload.Resources // as the runtime set them
	memoryRequest int64              // which NRI does not show; 0 if unknown

	batch bool
	lent  workload.Range // its batch resources
	// lentIsChecked means that they come from the pod's spec, and not from an annotation that its author wrote.
	lentIsChecked bool
	// inIdlePod means that its pod's cgroup holds it back, so its own weight only ranks it within that.
	inIdlePod bool
	// yields means that its threads get the long time slice of batch work.
	yields bool

	suppressedTo, raisedTo int64 // the engine's quotas, in thousandths of a CPU; 0 means none
	kernelBurstPercent     int
	memory                 config.MemoryQoS
}

// request returns what the container counts for against other pods. An unchecked annotation adds nothing to that.
func (m *member) request() workload.Amounts {
	request := workload.Amounts{MilliCPU: m.native.MilliCPU, Memory: m.memoryRequest}
	if m.lentIsChecked && m.lent.Request.MilliCPU > 0 {
		request.MilliCPU = m.lent.Request.MilliCPU
	}
	if m.lentIsChecked && m.lent.Request.Memory > 0 {
		request.Memory = m.lent.Request.Memory
	}
	return request
}

// limit returns its limits, which batch resources can only lower.
func (m *member) limit() workload.Amounts {
	return workload.Amounts{
		MilliCPU: tighter(m.native.LimitMilliCPU(), m.lent.Limit.MilliCPU),
		Memory:   tighter(m.native.MemoryLimit, m.lent.Limit.Memory),
	}
}

// tighter returns the lower of two limits, of which 0 is none.
func tighter(a, b int64) int64 {
	if a <= 0 || b <= 0 {
		return max(a, b, 0)
	}
	return min(a, b)
}

// ownQuota returns the quota that its limit gives it, in its own period.
func (m *member) ownQuota() int64 {
	switch limit := m.limit().MilliCPU; limit {
	case 0:
		return target.Unlimited
	case m.native.LimitMilliCPU():
		return m.native.Quota // which thousandths of a CPU may not tell exactly
	default:
		return m.native.QuotaOf(limit)
	}
}

// until is a value that gives way to another when corral stops setting it.
func until(knob target.Knob, value, rest int64) target.Setting {
	return target.Setting{Knob: knob, Value: value, Rest: rest}
}

// permanent is a limit, which stays even if corral lets go of the container.
func permanent(knob target.Knob, value int64) target.Setting { return until(knob, value, value) }

// knobs returns a container's settings. nodeMemory stands in for a missing limit.
func (m *member) knobs(nodeMemory int64) target.Knobs {
	knobs := m.appendQuotaKnobs(nil)
	knobs = m.appendWeightKnob(knobs)
	if m.yields {
		knobs = append(knobs, until(target.KnobTimeSlice, target.BatchTimeSlice, 0))
	}
	limit := m.limit().Memory
	if m.lent.Limit.Memory > 0 {
		knobs = append(knobs, permanent(target.KnobMemoryMax, limit))
	}
	if m.native.MemoryLimit == 0 {
		limit = tighter(limit, nodeMemory) // or a forged limit would raise memory.high
	}
	return appendMemoryKnobs(knobs, m.memory, m.request().Memory, limit)
}

func (m *member) appendQuotaKnobs(knobs target.Knobs) target.Knobs {
	limit := m.limit().MilliCPU
	quota := m.ownQuota()
	switch {
	case m.suppressedTo > 0:
		knobs = append(knobs, until(target.KnobQuota, m.native.QuotaOf(tighter(m.suppressedTo, limit)), quota))
	case limit > 0 && m.raisedTo > limit:
		knobs = append(knobs, until(target.KnobQuota, m.native.QuotaOf(m.raisedTo), quota))
	case m.lent.Limit.MilliCPU > 0:
		knobs = append(knobs, permanent(target.KnobQuota, quota))
	}
	if limit > 0 && m.kernelBurstPercent > 0 {
		percent := min(m.kernelBurstPercent, 100) // a mainline kernel refuses more
		knobs = append(knobs, until(target.KnobBurst, percentOf(quota, percent), 0))
	}
	return knobs
}

// appendWeightKnob takes even an unchecked request, since a container's weight counts only within its pod.
func (m *member) appendWeightKnob(knobs target.Knobs) target.Knobs {
	hasLentRequest := m.lent.Request.MilliCPU > 0
	shares := int64(workload.SharesOf(m.native.MilliCPU))
	if hasLentRequest {
		shares = int64(workload.SharesOf(m.lent.Request.MilliCPU))
	}
	switch {
	case m.batch && !m.inIdlePod:
		return append(knobs, until(target.KnobShares, workload.MinShares, shares))
	case hasLentRequest:
		return append(knobs, permanent(target.KnobShares, shares))
	}
	return knobs
}

func appendMemoryKnobs(knobs target.Knobs, qos config.MemoryQoS, request, limit int64) target.Knobs {
	if limit > 0 {
		request = min(request, limit)
	}
	protected := protection{min: percentOf(request, qos.MinPercent), low: percentOf(request, qos.LowPercent)}
	if protected.low > 0 {
		protected.low = max(protected.low, protected.min)
	}
	knobs = append(knobs, protected.knobs()...)
	// At the limit itself it would only stall a container that should be killed.
	if high := request + percentOf(limit-request, qos.HighPercent); qos.HighPercent > 0 && high < limit {
		knobs = append(knobs, until(target.KnobMemoryHigh, high, target.Unlimited))
	}
	if qos.OOMKillGroup {
		knobs = append(knobs, until(target.KnobOOMGroup, 1, target.AsFound))
	}
	return knobs
}

// percentOf rounds down, and does not overflow for any amount and up to 100 percent.
func percentOf(amount int64, percent int) int64 {
	return amount/100*int64(percent) + amount%100*int64(percent)/100
}
