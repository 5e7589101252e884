package colocation

import (
	"path"
	"slices"

	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/target"
)

// A Tracker works out overlays. It remembers what depends on many pods, so that
// an overlay costs only as much as the pods that it is for. The zero value is the start.
type Tracker struct {
	ofPods, ofAncestors protections
	narrowing           narrowing
}

// protections are by a cgroup's folder, and lack the cgroups that have none.
type protections map[string]protection

// Overlay returns the overlay for some pods, which must include each that has changed or ended since the last call.
// The ancestors are the folders of the cgroups above them whose knobs have changed; the overlay has those too.
func (t *Tracker) Overlay(p *Policy, m *placed.Machine, pods []*placed.Pod) (_ target.Overlay, ancestors []string) {
	overlay := t.narrowing.overlay(p, m)
	for _, pod := range pods {
		if p.hasKnobsFor(pod) {
			if overlay.Knobs == nil {
				overlay.Knobs = map[target.Key]target.Knobs{}
			}
			p.addKnobs(overlay.Knobs, pod)
		}
		dir := pod.Cgroup.Dir
		ancestors = t.protect(dir, protectionOf(overlay.Knobs[target.PodKey(dir)]), ancestors)
	}
	slices.Sort(ancestors)
	ancestors = slices.Compact(ancestors)
	if ancestors != nil && overlay.Knobs == nil {
		overlay.Knobs = map[target.Key]target.Knobs{}
	}
	for _, dir := range ancestors {
		overlay.Knobs[target.PodKey(dir)] = t.ofAncestors[dir].knobs()
	}
	return overlay, ancestors
}

// protect records a pod's protection, and appends the ancestors whose sums that changes.
func (t *Tracker) protect(dir string, now protection, ancestors []string) []string {
	before := t.ofPods[dir]
	if now == before {
		return ancestors
	}
	if t.ofPods == nil {
		t.ofPods = protections{}
		t.ofAncestors = protections{}
	}
	t.ofPods.set(dir, now)
	for above := path.Dir(dir); above != "/" && above != "."; above = path.Dir(above) {
		sum := t.ofAncestors[above]
		sum.min += now.min - before.min
		sum.low += now.low - before.low
		t.ofAncestors.set(above, sum)
		ancestors = append(ancestors, above)
	}
	return ancestors
}

func (all protections) set(dir string, value protection) {
	if value == (protection{}) {
		delete(all, dir)
		return
	}
	all[dir] = value
}
