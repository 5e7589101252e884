package colocation

import (
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const mib = 1 << 20

type values = map[target.Knob]int64

func valuesOf(knobs target.Knobs) values {
	all := values{}
	for _, s := range knobs {
		all[s.Knob] = s.Value
	}
	return all
}

func TestContainerKnobs(t *testing.T) {
	inIdlePod := func(native workload.Resources, request, limit workload.Amounts) member {
		return member{batch: true, inIdlePod: true, native: native, lent: workload.Range{Request: request, Limit: limit}}
	}
	var bestEffort workload.Resources
	limited := workload.Resources{MemoryLimit: 4 * gib}
	protected := config.MemoryQoS{MinPercent: 50, LowPercent: 100, HighPercent: 75}
	for name, test := range map[string]struct {
		member member
		want   values
	}{
		"Koordinator's": {
			inIdlePod(bestEffort, amounts(0.025, 0.0625), amounts(0.05, 0.125)),
			values{"shares": 25, "quota": 5000, "memoryMax": 128 * mib},
		},
		"Katalyst's": {
			inIdlePod(bestEffort, amounts(2, 0), amounts(2, 0)),
			values{"shares": 2048, "quota": 200_000},
		},
		"beside a service": {
			member{batch: true, native: workload.Resources{MilliCPU: 1000}},
			values{"shares": 2},
		},
		"with a time slice": {
			member{batch: true, inIdlePod: true, yields: true},
			values{"timeSlice": 100_000},
		},
		"a forged limit": {
			inIdlePod(workload.Resources{Quota: 100_000, MemoryLimit: gib}, amounts(0, 0), amounts(9, 9)),
			values{"quota": 100_000, "memoryMax": gib},
		},
		"a forged limit beyond the node's memory": {
			member{batch: true, inIdlePod: true, memory: protected, lent: workload.Range{Limit: amounts(0, 1024)}},
			values{"memoryMax": 1024 * gib, "memoryHigh": 6 * gib},
		},
		"suppressed": {
			member{batch: true, inIdlePod: true, suppressedTo: 3},
			values{"quota": 1000},
		},
		"suppressed, in a short period": {
			member{batch: true, inIdlePod: true, suppressedTo: 2000, native: workload.Resources{Period: 10_000}},
			values{"quota": 20_000},
		},
		// Koordinator's 1000% would be 2000000, which a mainline kernel refuses.
		"kernel burst": {
			member{kernelBurstPercent: 1000, native: workload.Resources{MilliCPU: 1000, Quota: 200_000}},
			values{"burst": 200_000},
		},
		"memory": {
			member{memory: protected, memoryRequest: gib, native: limited},
			values{"memoryMin": 512 * mib, "memoryLow": 1024 * mib, "memoryHigh": 3328 * mib},
		},
		"without a request": {member{memory: protected, native: limited}, values{"memoryHigh": 3072 * mib}},
		"without a limit":   {member{memory: protected}, values{"memoryHigh": 6 * gib}},
	} {
		assert.Equal(t, name, valuesOf(test.member.knobs(8*gib)), test.want)
	}
}

func TestRaisedQuotaGoesBackToTheKubeletsExactly(t *testing.T) {
	m := member{raisedTo: 1000, native: workload.Resources{Quota: 16_666, Period: 33_333}}
	assert.Equal(t, "its knobs", m.knobs(0), target.Knobs{{Knob: "quota", Value: 33_333, Rest: 16_666}})
}

func TestPodKnobsAreTheSums(t *testing.T) {
	raised := member{
		native:             workload.Resources{MilliCPU: 1000, Quota: 200_000, MemoryLimit: gib},
		memoryRequest:      gib,
		raisedTo:           2400,
		kernelBurstPercent: 50,
		memory:             config.MemoryQoS{MinPercent: 50},
	}
	withTwo := func(p parent) values {
		p.add(raised.knobs(0), workload.DefaultPeriod)
		p.add(raised.knobs(0), workload.DefaultPeriod)
		return valuesOf(p.knobs())
	}
	assert.Equal(t, "limited", withTwo(parent{quota: 400_000}),
		values{"quota": 480_000, "burst": 200_000, "memoryMin": gib})
	assert.Equal(t, "in a period of its own", withTwo(parent{quota: 40_000, period: 10_000}),
		values{"quota": 48_000, "burst": 20_000, "memoryMin": gib})
	assert.Equal(t, "unlimited", withTwo(parent{}), values{"memoryMin": gib})
	idle := parent{idle: true, milliCPU: 500}
	assert.Equal(t, "without cpu.idle", idle.knobs(), target.Knobs{{Knob: "shares", Value: 2, Rest: 512}})
}
