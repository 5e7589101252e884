package colocation

import (
	"fmt"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/workload"
)

// calmRounds is how long a higher budget must have lasted before batch work gets it.
const calmRounds = 10

// leastQuota is the least that all batch work gets, in thousandths of a CPU.
const leastQuota = 20

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

// suppress limits batch work to what services leave. The limit shrinks at once. It grows to the lowest budget of the
// last rounds, a tenth of the CPUs at a time.
func (s *State) suppress(in *Input, sample *workload.Usage) {
	settings := in.Settings.Suppress
	total := in.capacity()
	now := s.history.latest()
	lastCPUs := s.CPUs
	lastQuota := s.quota
	s.CPUs = 0
	s.quota = 0
	s.Quotas = nil
	s.Outcome.Suppression = nil
	if settings == nil {
		now.budget = total
		now.limit = total
		return
	}
	taken, verb := s.takenByServices(in)
	now.budget = max(percentOf(total, settings.Percent)-taken, percentOf(total, settings.MinPercent))
	budget := now.budget
	for _, r := range s.history.last(calmRounds) {
		budget = min(budget, r.budget)
	}
	limit := &Suppression{Why: fmt.Sprintf("services %s %dm of %d CPUs, and all work may have %d%%",
		verb, taken, in.Lendable.Len(), settings.Percent)}
	if settings.ByQuota {
		s.quota = nextQuota(lastQuota, max(leastQuota, budget), total)
		s.Quotas = splitQuota(s.quota, in, sample)
		limit.MilliCPU = s.quota
	} else {
		s.CPUs = nextCPUs(lastCPUs, max(settings.MinCPUs, int(ceilDiv(budget, 1000))), total)
		limit.CPUs = chooseCores(in.Machine, in.Lendable, s.CPUs)
		limit.MilliCPU = 1000 * int64(limit.CPUs.Len())
	}
	s.Outcome.Suppression = limit
	now.limit = limit.MilliCPU
}

func (s *State) takenByServices(in *Input) (milliCPU int64, verb string) {
	if in.Settings.Suppress.Measure != config.ByRequests {
		return s.history.latest().services + s.unusedReservation(in).MilliCPU, "use"
	}
	for c := range in.Containers() {
		if !c.Batch && !c.Exclusive {
			milliCPU += 1000 * ceilDiv(c.Request.MilliCPU, 1000) // as Katalyst sizes its shared pools
		}
	}
	return milliCPU, "request"
}

func nextCPUs(from, to int, totalMilliCPU int64) int {
	if from == 0 {
		return to
	}
	return min(to, from+int(ceilDiv(totalMilliCPU/10, 1000)))
}

func nextQuota(from, to, total int64) int64 {
	switch {
	case from == 0 || to == leastQuota:
		return to
	case max(to-from, from-to) < total/100:
		return from
	}
	return min(to, from+total/10)
}
