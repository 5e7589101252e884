package locality

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// A step is one period's view of the machine.
type step struct {
	sample   *Sample
	busy     loads      // as measured
	expected loads      // with the pods' usual use, and the changes so far
	relieved bitset.Set // the full spans from which a pod has been let out
	counts   Counts
}

// A member is a pod in a step.
type member struct {
	*Pod
	span Span
	cpus bitset.Set
	use  float64
}

func (m *member) load() load { return load{use: max(m.use, m.span.mean), pods: 1} }

// Step runs one period. It changes nothing that it is given, and returns a span for exactly the pods that it is given.
// A pod that the samples lack for a few steps in a row gets all that it is allowed.
func Step(s State, pods []Pod, sample *Sample) State {
	spans := make(map[string]Span, len(pods))
	st := step{sample: sample, counts: s.Counts}
	members := make([]member, 0, len(pods))
	for i := range pods {
		pod := &pods[i]
		span := s.Spans[pod.UID]
		use, measured := sample.Use[pod.UID]
		if measured && len(sample.Busy) > 0 && !pod.Allowed.Empty() {
			members = append(members, member{Pod: pod, span: span, cpus: span.CPUs(pod), use: inCPUs(use)})
		} else {
			spans[pod.UID] = st.unmeasured(span)
		}
	}
	st.weigh(members)
	for _, m := range busiestFirst(members) {
		st.follow(m)
		spans[m.UID] = m.span
	}
	return State{Spans: spans, Counts: st.counts}
}

// busiestFirst is the order in which the fewest changes relieve a domain.
func busiestFirst(members []member) []*member {
	order := make([]*member, len(members))
	for i := range members {
		order[i] = &members[i]
	}
	slices.SortFunc(order, func(a, b *member) int {
		if a.use != b.use {
			return cmp.Compare(b.use, a.use)
		}
		return cmp.Compare(a.UID, b.UID)
	})
	return order
}

func (st *step) unmeasured(s Span) Span {
	s.pace = pace{blind: s.blind + 1}
	s.Use = 0
	s.Waiting = 0
	if s.blind < blindSteps {
		return s
	}
	if !s.Wide() {
		st.counts.Widened++
	}
	s.domains = bitset.Set{}
	s.Reason = Unmeasured
	return s
}

// weigh works out the load on each CPU.
func (st *step) weigh(members []member) {
	size := 0
	for i := range members {
		size = max(size, members[i].Grid.size)
	}
	st.busy = make(loads, size)
	if !st.sample.Filled.Empty() {
		for i := range members {
			st.busy.spread(members[i].cpus, load{use: members[i].use})
		}
	}
	for cpu := range st.busy {
		if !st.sample.Filled.Has(cpu) {
			st.busy[cpu].use = st.sample.Busy[cpu]
		}
	}
	st.expected = slices.Clone(st.busy)
	for i := range members {
		m := &members[i]
		st.expected.spread(m.cpus, load{use: m.load().use - m.use, pods: 1})
	}
}

// follow makes at most one change to a pod's span.
func (st *step) follow(m *member) {
	s := &m.span
	own := m.load()
	st.observe(m)
	var change func(*member) bitset.Set
	switch {
	case m.cpus.Len() < m.Allowed.Len() && (st.waits(m) || m.cpus.Len() < s.size):
		change = st.widen
	case s.calm >= calmSteps<<s.regrets && m.Grid.Count(m.cpus) > 1:
		change = st.narrow
	case s.crowded > 0 && s.crowded%crowdedSteps == 0 && !m.cpus.Equal(m.Allowed):
		change = st.move
	default:
		s.confine(m.Pod, m.cpus)
		return
	}
	st.expected.spread(m.cpus, load{use: -own.use, pods: -own.pods})
	cpus := change(m)
	st.expected.spread(cpus, own)
	s.confine(m.Pod, cpus)
}

// observe takes a sample into a pod's span.
func (st *step) observe(m *member) {
	s := &m.span
	s.Use = st.sample.Use[m.UID]
	s.Waiting = st.sample.Waiting[m.UID]
	st.counts.Waited += time.Duration(s.Waiting * float64(Period))
	if s.Reason == Unmeasured {
		s.Reason = Widened
	}
	s.blind = 0
	s.calm++
	if m.Limit != s.limit {
		s.calm = 0 // a resized pod gets time to use what it asked for
	}
	s.mean += meanWeight * (m.use - s.mean)
	s.peak = max(m.use, s.peak*peakDecay)
	wanted := int(math.Ceil(headroom * s.peak))
	if s.calm < calmSteps {
		wanted = max(wanted, min(s.least(m.Pod), m.cpus.Len()))
	}
	s.size = max(wanted, m.requestedCPUs())
	s.crowded++
	if st.busy.on(m.cpus).use < crowdedShare*float64(m.cpus.Len()) {
		s.crowded = 0
	}
}

// waiting returns what the kernel says of a pod, unless the pod may have waited for its quota.
func (st *step) waiting(m *member) (share float64, known bool) {
	if m.Limit > 0 && m.use >= fullShare*inCPUs(m.Limit) {
		return 0, false
	}
	share, known = st.sample.Waiting[m.UID]
	return share, known
}

// waits reports whether the pod lacks CPU time that more CPUs could give it.
func (st *step) waits(m *member) bool {
	waiting, known := st.waiting(m)
	if known && (waiting >= longWait || waiting < shortWait) {
		return waiting >= longWait
	}
	return st.busy.on(m.cpus).use >= fullShare*float64(m.cpus.Len()) && !m.cpus.Within(st.relieved)
}

// widen adds idle domains. How much the pod lacks cannot be measured, so it looks for a multiple of its use.
func (st *step) widen(m *member) bitset.Set {
	s := &m.span
	c := newChoice(m.Pod, m.Allowed, st.expected)
	c.keep(m.cpus)
	if st.waits(m) {
		found := c.takeBest(byPlace, hasRoom)
		if found {
			c.findIdle(growth * m.use)
			st.relieved = st.relieved.Or(m.cpus)
		} else if m.use < inCPUs(m.Request) {
			// No CPU idles, but its weight wins it more time on more of them.
			c.takeBest(byPlace, anyOption)
		}
	}
	c.hold(s.size)
	if s.narrowed && s.calm <= regretSteps {
		s.regrets = min(s.regrets+1, mostRegrets)
	}
	s.pace = pace{regrets: s.regrets}
	if !c.cpus.Equal(m.cpus) {
		s.Reason = Widened
		st.counts.Widened++
	}
	return c.cpus
}

// narrow keeps those of the pod's domains that hold its peak with room to spare.
func (st *step) narrow(m *member) bitset.Set {
	s := &m.span
	s.calm = 0
	if s.narrowed {
		s.regrets = 0
	}
	s.narrowed = false
	if waiting, _ := st.waiting(m); waiting >= longWait {
		return m.cpus
	}
	c := newChoice(m.Pod, m.cpus, st.expected)
	c.stayBy(s.home)
	c.hold(s.size)
	for len(c.options) > 0 && c.use+s.peak > roomyShare*float64(c.cpus.Len()) {
		c.takeBest(byPlace, anyOption)
	}
	if !c.cpus.Equal(m.cpus) {
		s.Reason = Narrowed
		s.narrowed = true
		s.home = c.cpus
		st.counts.Narrowed++
	}
	return c.cpus
}

// move trades the pod's most crowded domain for one that has room for the pod's part of the work there.
func (st *step) move(m *member) bitset.Set {
	s := &m.span
	held := newChoice(m.Pod, m.cpus, st.expected).options
	if len(held) == 0 {
		return m.cpus
	}
	worst := slices.MaxFunc(held, func(a, b option) int { return cmp.Compare(a.rank, b.rank) })
	part := m.load().use * float64(worst.size) / float64(m.cpus.Len())
	if worst.use+part < crowdedShare*float64(worst.size) {
		return m.cpus // others have left in this step
	}
	c := newChoice(m.Pod, m.Allowed.Minus(worst.cpus), st.expected)
	c.stayBy(m.cpus)
	c.keep(m.cpus)
	missing := s.size - c.cpus.Len()
	suits := func(o *option) bool {
		return o.size >= missing && o.use+part <= roomyShare*float64(o.size) && (o.near || !worst.near)
	}
	movedInNode := c.takeBest(byPlace, func(o *option) bool { return o.node == worst.node && suits(o) })
	movedAcross := false
	if !movedInNode && s.crowded >= leaveNodeSteps {
		movedAcross = c.takeBest(byPlace, suits)
	}
	switch {
	case movedInNode:
		st.counts.MovedInNode++
	case movedAcross:
		st.counts.MovedAcrossNodes++
	default:
		return m.cpus
	}
	s.Reason = Moved
	s.crowded = 0
	s.home = c.cpus
	return c.cpus
}
