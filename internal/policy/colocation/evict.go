package colocation

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/corral-nri/corral/internal/base/sorting"
	"github.com/corral-nri/corral/internal/workload"
)

// mostEvicted is how many recent evictions an outcome lists.
const mostEvicted = 20

// pauses let an eviction take effect before the same trigger fires again.
var pauses = map[Reason]time.Duration{EvictMemory: 4 * time.Second, EvictStarvation: 20 * time.Second}

// leavingFor is how long a leaving pod's memory counts as about to be freed: a victim's grace, and time to kill it.
const leavingFor = (memoryGraceSeconds + 5) * time.Second

type evicting struct {
	leavingSince map[string]time.Time // by pod
	pausedUntil  map[Reason]time.Time
	strained     map[string]time.Time // since when each pod has been past its tolerance
}

// A round holds what every trigger looks at.
type round struct {
	*State
	in     *Input
	sample *workload.Usage

	candidates []candidate
	staying    workload.Amounts // the requests of the batch pods that are not leaving
	leaving    int64            // the memory that the others are about to free
}

type candidate struct {
	*Pod
	priority  int32
	spared    workload.Spared
	nominated bool // in the last round, and the agent may be evicting it right now
}

// evict names the pods that must go. Only the agent can evict, so without its facts there are none.
func (s *State) evict(in *Input, sample *workload.Usage) {
	nominated := s.Outcome.Evicting
	s.Outcome.Evicting = nil
	if in.Facts == nil {
		return
	}
	s.noteDepartures(in, nominated, sample.Time)
	s.noteLeaving(in, sample.Time)
	r := round{State: s, in: in, sample: sample}
	for i := range in.Pods {
		if pod := &in.Pods[i]; pod.Batch {
			r.add(pod, nominated)
		}
	}
	s.history.latest().requests = r.staying.MilliCPU
	// Every trigger runs, since some keep state. Only one acts, since its victims may satisfy the others too.
	proposals := [][]Eviction{r.forMemory(), r.forOveruse(), r.forStarvation(), r.forOvercommit(), r.forTolerance()}
	for _, victims := range proposals {
		if victims != nil && !sample.Time.Before(s.evicting.pausedUntil[victims[0].Reason]) {
			s.Outcome.Evicting = victims
			return
		}
	}
}

func (r *round) add(pod *Pod, nominated []Eviction) {
	if since, leaving := r.evicting.leavingSince[pod.UID]; leaving {
		if r.sample.Time.Sub(since) < leavingFor {
			r.leaving += r.sample.Memory[pod.UID]
		}
		return
	}
	facts := r.in.Facts.Pod(pod.UID)
	r.staying = r.staying.Plus(pod.Request)
	if !pod.Evictable || facts.Protected {
		return
	}
	r.candidates = append(r.candidates, candidate{
		Pod:       pod,
		priority:  facts.Priority,
		spared:    facts.Spared,
		nominated: slices.ContainsFunc(nominated, func(e Eviction) bool { return e.PodUID == pod.UID }),
	})
}

// noteLeaving keeps since when each batch pod has been on its way out.
func (s *State) noteLeaving(in *Input, now time.Time) {
	since := map[string]time.Time{}
	for i := range in.Pods {
		pod := &in.Pods[i]
		if facts := in.Facts.Pod(pod.UID); pod.Batch && (facts == nil || facts.Leaving) {
			since[pod.UID] = cmp.Or(s.evicting.leavingSince[pod.UID], now)
		}
	}
	s.evicting.leavingSince = since
}

// noteDepartures counts the nominated pods that have gone or are leaving as evicted, and pauses their triggers.
func (s *State) noteDepartures(in *Input, nominated []Eviction, now time.Time) {
	for _, e := range nominated {
		if facts := in.Facts.Pod(e.PodUID); facts != nil && !facts.Leaving {
			continue
		}
		earlier := s.Outcome.Evicted
		earlier = earlier[max(0, len(earlier)+1-mostEvicted):]
		s.Outcome.Evicted = append(slices.Clip(earlier), e)
		s.Outcome.Evictions = with(s.Outcome.Evictions, e.Reason, s.Outcome.Evictions[e.Reason]+1)
		s.evicting.pausedUntil = with(s.evicting.pausedUntil, e.Reason, now.Add(pauses[e.Reason]))
	}
}

// with returns a copy of a map that has one more value.
func with[V any](m map[Reason]V, key Reason, value V) map[Reason]V {
	changed := map[Reason]V{}
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}

// A shortage is the resource that a trigger evicts for.
type shortage struct {
	name   string
	of     func(workload.Amounts) int64
	spares func(candidate) bool
}

var (
	ofCPU = shortage{
		name:   "CPU",
		of:     func(a workload.Amounts) int64 { return a.MilliCPU },
		spares: func(c candidate) bool { return c.spared.CPU },
	}
	ofMemory = shortage{
		name:   "memory",
		of:     func(a workload.Amounts) int64 { return a.Memory },
		spares: func(c candidate) bool { return c.spared.Memory },
	}
)

// ranked returns the candidates that a shortage does not spare, in an order. Those that were nominated come first,
// or a change of order would take more victims than are needed.
func (r *round) ranked(short shortage, order func(a, b candidate) int) []candidate {
	liable := slices.DeleteFunc(slices.Clone(r.candidates), short.spares)
	return slices.SortedFunc(slices.Values(liable), func(a, b candidate) int {
		return cmp.Or(
			sorting.TrueFirst(a.nominated, b.nominated),
			order(a, b),
			cmp.Compare(b.Name, a.Name),
			cmp.Compare(a.UID, b.UID),
		)
	})
}

// A yield is how much the eviction of a candidate would free, if that is known.
type yield func(candidate) (amount int64, known bool)

// cover takes candidates until they make up an amount. It passes over those that would add nothing.
func cover(ranked []candidate, amount int64, frees yield, cause Eviction) []Eviction {
	var victims []Eviction
	for _, c := range ranked {
		if amount <= 0 {
			break
		}
		freed, known := frees(c)
		if !known {
			return append(victims, c.evictedFor(cause)) // it may be enough
		}
		if freed > 0 {
			victims = append(victims, c.evictedFor(cause))
			amount -= freed
		}
	}
	return victims
}

// evictedFor fills in the pod of an eviction.
func (c candidate) evictedFor(cause Eviction) Eviction {
	cause.Namespace = c.Namespace
	cause.Pod = c.Name
	cause.PodUID = c.UID
	return cause
}
