package locality

import (
	"maps"
	"slices"

	"github.com/corral-nri/corral/internal/placed"
)

// A Round is one step of a tracker. Its own methods need no lock, so the node's events can go on meanwhile.
type Round struct {
	view    *placed.Node
	before  *Snapshot
	pods    []Pod           // those that run
	unbegun map[string]Span // the spans of the others, which have nothing to measure yet

	after State
	moved map[string]bool

	// These are the tracker's to write, by pod.
	overruled map[string]Span // spans that events have changed since the view was taken
	outdated  map[string]bool // pods that are no longer as the view shows them
}

// Begin starts a round, and calls off any other.
func (t *Tracker) Begin(view *placed.Node) *Round {
	t.round = &Round{
		view:      view,
		before:    t.Snapshot(),
		unbegun:   map[string]Span{},
		moved:     map[string]bool{},
		overruled: map[string]Span{},
		outdated:  map[string]bool{},
	}
	return t.round
}

// Survey finds the pods to step, and returns the folders of the cgroups to measure, by pod. It goes before Step.
func (r *Round) Survey() map[string][]string {
	cgroups := make(map[string][]string, len(r.view.Pods))
	r.pods = make([]Pod, 0, len(r.view.Pods))
	for cohort := range r.before.Cohorts(r.view) {
		var dirs []string
		for _, c := range cohort.Containers {
			if c.Started && c.Grant != nil {
				dirs = append(dirs, c.Cgroup.Dir)
			}
		}
		switch {
		case cgroups[cohort.UID] != nil: // a pod's second sandbox
			cgroups[cohort.UID] = append(cgroups[cohort.UID], dirs...)
		case dirs == nil:
			r.unbegun[cohort.UID] = r.before.Spans[cohort.UID]
		default:
			cgroups[cohort.UID] = dirs
			r.pods = append(r.pods, cohort.Pod)
		}
	}
	return cgroups
}

// Step works out the next spans.
func (r *Round) Step(sample Sample) {
	r.after = Step(r.before.State, r.pods, &sample)
	for i := range r.pods {
		pod := &r.pods[i]
		if !r.after.Spans[pod.UID].CPUs(pod).Equal(r.before.Spans[pod.UID].CPUs(pod)) {
			r.moved[pod.UID] = true
		}
	}
}

// Finish takes a round's spans, unless it was called off. It returns a test for the pods
// whose spans may have changed, or nil for none.
func (t *Tracker) Finish(r *Round) func(*placed.Pod) bool {
	if t.round != r {
		return nil
	}
	t.round = nil
	t.suspended = false
	t.now.State = r.after
	maps.Copy(t.now.Spans, r.unbegun)
	maps.Copy(t.now.Spans, r.overruled)
	if len(r.moved)+len(r.outdated) == 0 {
		return nil
	}
	return func(p *placed.Pod) bool {
		return slices.ContainsFunc(p.Sandboxes, func(s placed.Sandbox) bool { return r.moved[s.UID] || r.outdated[s.UID] })
	}
}
