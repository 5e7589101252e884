package locality

import (
	"iter"
	"maps"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/placed"
)

// A Snapshot is all that is known of a node's spans at one moment.
type Snapshot struct {
	State
	grids grids
}

// Active reports whether any pool has locality.
func (s *Snapshot) Active() bool { return len(s.grids) > 0 }

// Cohorts yields those of a node's pods, the oldest first.
func (s *Snapshot) Cohorts(view *placed.Node) iter.Seq[Cohort] {
	return s.grids.cohortsOf(view.Machine, view.Pods...)
}

// SpanCPUs returns the CPUs of some pods' spans, by the ids of the containers that they confine.
func (s *Snapshot) SpanCPUs(m *placed.Machine, pods []*placed.Pod) map[string]bitset.Set {
	return s.spanCPUs(m, pods, func(pod *Pod) Span { return s.Spans[pod.UID] })
}

func (s *Snapshot) spanCPUs(m *placed.Machine, pods []*placed.Pod, spanOf func(*Pod) Span) map[string]bitset.Set {
	if !s.Active() {
		return nil
	}
	byID := make(map[string]bitset.Set, len(pods))
	for cohort := range s.grids.cohortsOf(m, pods...) {
		cpus := spanOf(&cohort.Pod).CPUs(&cohort.Pod)
		for _, c := range cohort.Containers {
			byID[c.ID] = cpus
		}
	}
	return byID
}

// A Tracker keeps a node's spans between its events and the steps. It starts with Reset.
type Tracker struct {
	now    Snapshot
	layout *allocator.Layout
	round  *Round // the one under way, unless it has been called off
	// suspended means that no step can be counted on, so that no pod may be confined.
	suspended bool
}

// Active reports whether any pool has locality.
func (t *Tracker) Active() bool { return t.now.Active() }

// Snapshot returns a copy, which later calls leave alone.
func (t *Tracker) Snapshot() *Snapshot {
	s := t.now
	s.Spans = maps.Clone(s.Spans)
	return &s
}

// Reset starts on a node without pods. The counts go on.
func (t *Tracker) Reset(layout *allocator.Layout) {
	t.forgetSpans()
	t.layout = layout
	t.now.grids = gridsOf(layout)
}

// SetLayout takes a new pool file, or a changed machine. The spans last as long as their domains do.
func (t *Tracker) SetLayout(layout *allocator.Layout) {
	if !sameDomains(t.layout, layout) {
		t.forgetSpans()
	}
	t.layout = layout
	t.round = nil
	t.now.grids = gridsOf(layout)
}

func sameDomains(before, after *allocator.Layout) bool {
	pools := before.Config().Pools
	for i := range pools {
		pool := after.Config().Pool(pools[i].Name)
		if pools[i].Locality != config.LocalityNone && (pool == nil || pool.Locality != pools[i].Locality) {
			return false
		}
	}
	return before.Online().Equal(after.Online())
}

func gridsOf(layout *allocator.Layout) grids {
	all := grids{}
	pools := layout.Config().Pools
	for i := range pools {
		switch pool := &pools[i]; pool.Locality {
		case config.LocalityL3:
			all[pool.Name] = ByCache(layout.Machine())
		case config.LocalityNUMA:
			all[pool.Name] = ByNode(layout.Machine())
		case config.LocalityNone:
		}
	}
	return all
}

func (t *Tracker) forgetSpans() {
	t.now.Spans = map[string]Span{}
	t.round = nil
}

// Suspend gives every pod all that it is allowed, also those that come later, until a round has been finished.
func (t *Tracker) Suspend() {
	t.forgetSpans()
	t.suspended = true
}

// Start gives a pod its span, or widens that, once a container has been created in it.
func (t *Tracker) Start(m *placed.Machine, pod *placed.Pod) {
	if t.suspended {
		return
	}
	for cohort := range t.now.grids.cohortsOf(m, pod) {
		if !slices.ContainsFunc(cohort.Containers, func(c *placed.Container) bool { return !c.Started }) {
			continue // the new container is none of the cohort's
		}
		if len(cohort.Containers) == 1 && t.now.Spans[cohort.UID].Wide() {
			delete(t.now.Spans, cohort.UID) // it was for containers that have ended, such as an init container
		}
		t.setSpan(cohort.UID, Start(t.now.Spans, &cohort.Pod))
	}
}

// Adopt gives spans to the pods that have none. found has the CPUs that containers run on, by id.
func (t *Tracker) Adopt(view *placed.Node, found map[string]bitset.Set) {
	for cohort := range t.now.Cohorts(view) {
		if _, known := t.now.Spans[cohort.UID]; known || t.suspended {
			continue
		}
		var cpus bitset.Set
		for _, c := range cohort.Containers {
			if found[c.ID].Empty() {
				cpus = cohort.Allowed
			}
			cpus = cpus.Or(found[c.ID])
		}
		t.setSpan(cohort.UID, Adopt(&cohort.Pod, cpus))
	}
}

func (t *Tracker) setSpan(uid string, span Span) {
	t.now.Spans[uid] = span
	if t.round != nil {
		t.round.overruled[uid] = span
	}
}

// SpanCPUs is the snapshot's, for the pods whose targets are being made. It refits their spans first.
func (t *Tracker) SpanCPUs(m *placed.Machine, pods []*placed.Pod) map[string]bitset.Set {
	if t.round != nil {
		for _, p := range pods {
			for i := range p.Sandboxes {
				t.round.outdated[p.Sandboxes[i].UID] = true
			}
		}
	}
	return t.now.spanCPUs(m, pods, t.refit)
}

// Refit widens the spans that a grant or a resize has left too small. SpanCPUs does so too.
func (t *Tracker) Refit(view *placed.Node) {
	for cohort := range t.now.Cohorts(view) {
		t.refit(&cohort.Pod)
	}
}

func (t *Tracker) refit(pod *Pod) Span {
	span, changed := refit(t.now.Spans, pod)
	if changed {
		t.setSpan(pod.UID, span)
	}
	return span
}
