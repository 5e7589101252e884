package node_test

import (
	"fmt"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func (w *world) say(format string, args ...any) {
	w.said = append(w.said, fmt.Sprintf(format, args...))
}

// apply does what the controller does after an event.
func (w *world) apply() {
	w.node.Settle()
	dirty := w.node.TakeDirty()
	changes := dirty.Changes(&w.overlay)
	for _, key := range changes.Gone {
		w.remove(key)
	}
	view := w.node.View()
	waiting := waitingIn(view)
	assert.Equal(w.t, w.line+": how many wait", len(w.node.Waiting()), len(waiting))
	for _, t := range changes.Set {
		w.write(t)
		text := w.describe(w.cgroups[t.Key], waiting[t.Key])
		if text == w.shown[t.Key] {
			continue
		}
		w.shown[t.Key] = text
		if text == "" {
			text = "as it was made"
		}
		w.say("%s: %s", nameOf(t.Key), text)
	}
	w.checkNothingIsStale(view)
	w.checkGrantsAreAlone()
}

func (w *world) remove(key target.Key) {
	delete(w.cgroups, key)
	delete(w.shown, key)
}

// write leaves a cgroup's memory nodes and records as they are, unless the target speaks of them.
func (w *world) write(t target.Target) {
	before := w.cgroups[t.Key]
	if t.Mems.Empty() {
		t.Mems = before.Mems
	}
	if len(t.Records) == 0 && !t.MayHaveRecords {
		t.Records = before.Records
	}
	w.cgroups[t.Key] = t
}

// checkNothingIsStale compares what the changes add up to with the targets of the whole node.
func (w *world) checkNothingIsStale(view *placed.Node) {
	for _, p := range view.Pods {
		for _, want := range node.AppendTargets(nil, p, view.Machine, &w.overlay) {
			got := w.cgroups[want.Key]
			if want.Mems.Empty() {
				want.Mems = got.Mems
			}
			assert.Equal(w.t, w.line+": "+nameOf(want.Key), got, want)
		}
	}
}

// checkGrantsAreAlone wants no container on the CPUs or the idle siblings of another pod's grant.
func (w *world) checkGrantsAreAlone() {
	for _, holder := range w.containers {
		grant := w.cgroups[target.ContainerKey(holder.ID)]
		for _, other := range w.containers {
			trespass := w.cgroups[target.ContainerKey(other.ID)].CPUs.And(grant.Own.Or(grant.IdleSiblings))
			if other.Pod.UID != holder.Pod.UID && !trespass.Empty() {
				w.t.Errorf("%s: %s runs on CPU %s of %s", w.line, other.ID, trespass, holder.ID)
			}
		}
	}
}

func waitingIn(view *placed.Node) map[target.Key]error {
	waiting := map[target.Key]error{}
	for _, p := range view.Pods {
		for _, c := range p.All() {
			if c.Waiting != nil {
				waiting[target.ContainerKey(c.ID)] = c.Waiting
			}
		}
	}
	return waiting
}

func nameOf(key target.Key) string {
	switch key.Kind {
	case target.KindHelper:
		return "pause " + key.ID
	case target.KindPod:
		return "pod " + key.ID[1:]
	}
	return key.ID
}

func (w *world) describe(t target.Target, waiting error) string {
	var words []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	addSet := func(name string, set bitset.Set) { add(!set.Empty(), "%s=%s", name, set) }
	add(t.Pool != "", "%s", t.Pool)
	addSet("cpus", t.CPUs)
	if !t.Own.Equal(t.CPUs) {
		addSet("own", t.Own)
	}
	addSet("idle", t.IdleSiblings)
	addSet("mems", t.Mems)
	add(t.Unthrottled, "unthrottled")
	add(w.overlay.Released && t.Quota > 0, "quota=%d", t.Quota)
	add(t.Follows, "follows")
	add(t.RestoreCPUs, "restored")
	add(t.Trimmed, "trimmed")
	add(t.LeftAlone, "left-alone")
	add(t.EndsRealTime, "ends-real-time")
	add(t.Partition != "", "partition=%s", t.Partition)
	tuned := t.Tuning.Differences(config.Tuning{}) &^ config.KeyIsolate // which shows as a partition
	add(tuned != 0, "tuned(%s)", tuned)
	add(t.Tuning.Governor != "", "governor=%s", t.Tuning.Governor)
	add(t.Tuning.Scheduler.Priority > 0, "priority=%d", t.Tuning.Scheduler.Priority)
	for _, r := range t.Records {
		add(true, "record(%s %s %s)", r.Holder, r.Container, r.CPUs)
	}
	add(waiting != nil, "waits: %v", waiting)
	return strings.Join(words, " ")
}
