package apply

import (
	"maps"
	"slices"

	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/restore"
)

// Inherit takes over what an earlier corral left to undo. It goes before the first targets.
func (w *Writer) Inherit(stored restore.Cgroups) {
	w.inherited, w.inheritedRests = maps.Clone(stored.Quotas), maps.Clone(stored.Knobs)
	for _, dir := range stored.Partitions {
		if dir == cgroup.Parse(dir).Dir && dir != "" {
			w.partitions.claimed[dir], w.partitions.stale = struct{}{}, true
		}
	}
}

// inherit gives a new entry its share of that.
func (w *Writer) inherit(e *entry) {
	if quota := w.inherited[e.Cgroup.Dir]; quota > 0 {
		e.ownQuota, e.lifted = quota, true
		delete(w.inherited, e.Cgroup.Dir)
	}
	e.rests = w.inheritedRests[e.Cgroup.Dir]
	delete(w.inheritedRests, e.Cgroup.Dir)
	if e.Kind == node.KindContainer && e.Started && (w.releasing || !e.Own.Empty()) {
		w.inheritPartition(e)
	}
}

// UndoLeftovers gives back the inherited quotas that no target has claimed:
// those of pods whose exclusive containers ended while corral was down.
func (w *Writer) UndoLeftovers() {
	var leftovers node.Changes
	for _, dir := range slices.AppendSeq(slices.Collect(maps.Keys(w.inherited)), maps.Keys(w.inheritedRests)) {
		if path := cgroup.Parse(dir); path.Dir == dir {
			leftovers.Set = append(leftovers.Set, node.Target{Key: node.Key{Kind: node.KindPod, ID: dir}, Cgroup: path, Started: true})
		}
	}
	w.Set(leftovers)
	w.inherited, w.inheritedRests = nil, nil
}

// ToUndo returns what a successor would need to undo corral's changes to cgroups.
func (w *Writer) ToUndo() restore.Cgroups {
	undo := restore.Cgroups{Quotas: map[string]int64{}, Knobs: map[string]map[cgroup.Knob]int64{}, Partitions: slices.Sorted(maps.Keys(w.partitions.claimed))}
	maps.Copy(undo.Quotas, w.inherited)
	maps.Copy(undo.Knobs, w.inheritedRests)
	for _, e := range w.entries {
		if len(e.rests) > 0 {
			undo.Knobs[e.Cgroup.Dir] = e.rests // which is replaced, and never changed
		}
		if e.lifted && e.ownQuota > 0 && e.Cgroup.Dir != "" {
			undo.Quotas[e.Cgroup.Dir] = e.ownQuota
		}
	}
	return undo
}

// Release makes the writer correct the runtime's copies as well as the files,
// since no hook will overrule them later, and give back every quota that it knows.
func (w *Writer) Release() { w.releasing, w.DryRun = true, false }

// Retire ends all writing, so that whatever manages the node next meets no resistance.
func (w *Writer) Retire() { w.DryRun = true }

// Idle reports whether all that can be written has been, and systemd knows of it.
func (w *Writer) Idle() bool {
	for _, e := range w.entries {
		if e.migrating {
			return false
		}
	}
	return len(w.queue) == 0 && len(w.systemd.queue) == 0 && w.systemd.sending == nil
}
