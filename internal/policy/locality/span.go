package locality

import (
	"math"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// A Span is one pod's place, and what was seen of its demand. It is a value. The zero value is all that is allowed.
type Span struct {
	Reason Reason
	// Use and Waiting are from the last sample, in its units. They are 0 where it lacked them.
	Use     int64
	Waiting float64

	domains bitset.Set // whole, so that CPUs which return to the pool return to the pod; empty if it is wide
	given   bitset.Set // the part of them that was allowed when they were last looked at
	home    bitset.Set // its CPUs before any widening, by which its memory probably lies
	size    int        // the CPUs that it must not lose to a grant
	limit   int64      // the pod's, when size was chosen

	mean, peak float64 // of its use, in CPUs
	pace
}

// A pace counts the steps that a pod has spent in a condition.
type pace struct {
	blind    int  // without a measurement
	calm     int  // since it was last started, resized, widened or tried for narrowing
	crowded  int  // on a crowded span
	narrowed bool // by its last change
	regrets  int  // narrowings in a row that a widening soon undid
}

// A Reason says why a pod has its span.
type Reason string

// The reasons.
const (
	Started    Reason = "started" // it holds the pod's limit, or is wide for want of one
	Adopted    Reason = "adopted"
	Widened    Reason = "widened"
	Narrowed   Reason = "narrowed"
	Moved      Reason = "moved"
	Unmeasured Reason = "unmeasured" // it is wide, since the measurements have stopped
)

// Wide reports whether the pod is not confined, and so follows its pool.
func (s Span) Wide() bool { return s.domains.Empty() }

// CPUs returns those that the pod runs on. It reads the pod as it is now, so a pool that has shrunk or a resize that
// has happened since the span was made adds domains at once, and needs no step.
func (s Span) CPUs(pod *Pod) bitset.Set {
	if s.Wide() {
		return pod.Allowed
	}
	cpus := s.domains.And(pod.Allowed)
	if cpus.Len() >= s.least(pod) {
		return cpus
	}
	return s.grown(pod, nil)
}

// refit returns a span that holds its pod again, with the least loaded of the closest domains.
// It reports false if the span was not too small. spans has those of all pods.
func refit(spans map[string]Span, pod *Pod) (_ Span, changed bool) {
	s := spans[pod.UID]
	if s.Wide() || pod.Allowed.Within(s.domains) || s.domains.And(pod.Allowed).Len() >= s.least(pod) {
		return s, false
	}
	s.given = s.grown(pod, loadsBeside(spans, pod))
	s.domains = pod.Grid.whole(s.given)
	return s, true
}

// grown returns what is left of the pod's span, with the domains that it takes to hold the pod.
func (s Span) grown(pod *Pod, others loads) bitset.Set {
	size := s.least(pod)
	c := newChoice(pod, pod.Allowed, others)
	c.stayBy(s.domains)
	c.keep(s.domains)
	c.hold(size)
	if c.cpus.Len() < size {
		return pod.Allowed
	}
	return c.cpus
}

// least returns the fewest CPUs that will do for the pod as it is now.
func (s Span) least(pod *Pod) int {
	size := max(s.size, pod.requestedCPUs())
	if s.limit > 0 && (pod.Limit == 0 || pod.Limit > s.limit) {
		return max(size, pod.limitCPUs())
	}
	return size
}

// confine puts the span on some CPUs.
func (s *Span) confine(pod *Pod, cpus bitset.Set) {
	s.domains = bitset.Set{}
	if !cpus.Equal(pod.Allowed) {
		s.domains = pod.Grid.whole(cpus)
	}
	s.given = cpus
	s.limit = pod.Limit
}

// Start returns the span of a pod in which a container is about to start. Programs size their thread pools then,
// so the span holds the pod's limit. spans has those of all pods. An earlier one of this pod is only ever widened.
func Start(spans map[string]Span, pod *Pod) Span {
	s, known := spans[pod.UID]
	var had bitset.Set
	if known {
		had = s.CPUs(pod)
	} else {
		s.mean = inCPUs(pod.Request)
	}
	s.Reason = Started
	s.pace = pace{}
	s.size = max(s.size, pod.limitCPUs())
	if s.size >= pod.Allowed.Len() {
		s.confine(pod, pod.Allowed)
		return s
	}
	if had.Len() >= s.size {
		s.confine(pod, had)
		return s
	}
	c := newChoice(pod, pod.Allowed, loadsBeside(spans, pod))
	c.keep(had)
	c.hold(max(s.size, pod.requestedCPUs()))
	s.confine(pod, c.cpus)
	if s.home.Empty() {
		s.home = c.cpus
	}
	return s
}

// loadsBeside returns the usual use of the other pods that are confined.
func loadsBeside(spans map[string]Span, pod *Pod) loads {
	others := make(loads, pod.Grid.size)
	for uid, other := range spans {
		if uid != pod.UID && !other.Wide() {
			others.spread(other.given, load{use: other.mean, pods: 1})
		}
	}
	return others
}

// Adopt returns the span of a pod that was found running on some CPUs. Their number is all that is known of its demand.
func Adopt(pod *Pod, found bitset.Set) Span {
	s := Span{Reason: Adopted, size: found.Len(), mean: inCPUs(pod.Request)}
	if pod.Allowed.Within(pod.Grid.whole(found)) {
		found = pod.Allowed
	} else {
		s.home = found
	}
	s.confine(pod, found)
	return s
}

func (p *Pod) requestedCPUs() int { return max(1, wholeCPUs(p.Request)) }

func (p *Pod) limitCPUs() int {
	if p.Limit == 0 {
		return math.MaxInt
	}
	return wholeCPUs(p.Limit)
}

func wholeCPUs(milliCPU int64) int { return int(math.Ceil(inCPUs(milliCPU))) }
