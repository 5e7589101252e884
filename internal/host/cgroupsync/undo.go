package cgroupsync

import (
	"maps"
	"slices"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/journal"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// Inherit takes over what an earlier corral left to undo. It goes before the first targets.
func (w *Writer) Inherit(stored journal.Cgroups) {
	w.inherited = journal.Cgroups{
		Quotas:     maps.Clone(stored.Quotas),
		Knobs:      maps.Clone(stored.Knobs),
		PodCPUs:    maps.Clone(stored.PodCPUs),
		Partitions: slices.Clone(stored.Partitions),
	}
}

// inherit gives a new entry its share of that.
func (w *Writer) inherit(e *entry, t *target.Target) {
	dir := t.Cgroup.Dir
	if quota := w.inherited.Quotas[dir]; quota > 0 {
		e.undo.quota = quota
		e.undo.lifted = true
		e.unit.quotaReturned = true // perhaps in the file alone
	}
	e.undo.knobs = w.inherited.Knobs[dir]
	delete(w.inherited.Quotas, dir)
	delete(w.inherited.Knobs, dir)
	if !t.CPUs.Empty() || t.RestoreCPUs {
		delete(w.inherited.PodCPUs, dir)
	}
	mayBeRoot := t.Kind != target.KindHelper && (w.mode == releasing || !t.Own.Empty())
	if mayBeRoot && t.Started && !t.RuntimeTunes && w.fs.V2 && dir != "" {
		w.partitions.keeper.Adopt(w.fs, dir)
		w.partitions.shrinkDue = true
	}
}

// UndoLeftovers gives back all that was inherited and that no target has claimed, such as the quota
// of a pod whose holder ended while corral was down. Until then, inherited partitions stay as they are.
func (w *Writer) UndoLeftovers() {
	for _, dir := range w.inherited.Partitions {
		if isCgroup(dir) {
			w.partitions.keeper.Inherit(w.fs, dir)
			w.partitions.shrinkDue = true
		}
	}
	if w.partitions.keeper.AdoptIdle(w.fs) {
		w.partitions.shrinkDue = true
	}
	dirs := slices.Collect(maps.Keys(w.inherited.Quotas))
	dirs = slices.AppendSeq(dirs, maps.Keys(w.inherited.Knobs))
	dirs = slices.AppendSeq(dirs, maps.Keys(w.inherited.PodCPUs))
	leftovers := target.Changes{Online: w.online}
	for _, dir := range dirs {
		if !isCgroup(dir) || w.pod(dir) != nil {
			continue
		}
		_, narrowed := w.inherited.PodCPUs[dir]
		leftovers.Set = append(leftovers.Set, target.Target{
			Key:         target.PodKey(dir),
			Cgroup:      workload.ParseCgroup(dir),
			Started:     true,
			RestoreCPUs: narrowed,
		})
	}
	w.set(leftovers)
	w.inherited = journal.Cgroups{}
}

// isCgroup keeps a damaged store from naming a folder outside the cgroup tree.
func isCgroup(dir string) bool { return dir != "" && workload.ParseCgroup(dir).Dir == dir }

// ToUndo returns what a successor would need to undo corral's changes to cgroups.
func (w *Writer) ToUndo() journal.Cgroups {
	undo := journal.Cgroups{
		Quotas:     map[string]int64{},
		Knobs:      map[string]map[target.Knob]int64{},
		PodCPUs:    map[string]bitset.Set{},
		Partitions: append(w.partitions.keeper.Cgroups(), w.inherited.Partitions...),
	}
	maps.Copy(undo.Quotas, w.inherited.Quotas)
	maps.Copy(undo.Knobs, w.inherited.Knobs)
	maps.Copy(undo.PodCPUs, w.inherited.PodCPUs)
	for _, e := range w.entries {
		dir := e.want.Cgroup.Dir
		if len(e.undo.knobs) > 0 {
			undo.Knobs[dir] = e.undo.knobs
		}
		if (e.undo.lifted || e.unit.quotaReturned) && e.undo.quota > 0 && dir != "" {
			undo.Quotas[dir] = e.undo.quota
		}
		if e.undo.limit != nil {
			undo.PodCPUs[dir] = *e.undo.limit
		} else if e.unit.restoredCPUs != nil {
			undo.PodCPUs[dir] = *e.unit.restoredCPUs
		} else if e.want.Kind == target.KindPod && e.queued && (!e.want.CPUs.Empty() || e.want.RestoreCPUs) {
			undo.PodCPUs[dir], _ = w.fs.RecordedLimit(dir) // an earlier corral may have written it
		}
	}
	return undo
}

// Release makes the writer correct the runtime's copies as well as the files, and give back every quota that it knows.
func (w *Writer) Release() { w.mode = releasing }

// Retire ends all writing, so that whatever manages the node next meets no resistance.
func (w *Writer) Retire() { w.mode = observing }

// Idle reports whether all that can be written has been, and systemd knows of it.
func (w *Writer) Idle() bool {
	for _, e := range w.entries {
		if e.files.migrating {
			return false
		}
	}
	return len(w.queue) == 0 && len(w.units.queue) == 0 && w.units.sending == nil
}
