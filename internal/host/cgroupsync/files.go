package cgroupsync

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/target"
)

// written says which of a cgroup's files had to be changed.
type written struct{ cpus, mems, quota, knobs bool }

// write brings one cgroup's files to their target.
func (w *Writer) write(e *entry) (did written, err error) {
	if e.want.EndsRealTime {
		w.fs.EndRealTime(e.innermost()) // before its threads reach the shared pool
	}
	// The common case, a neighbour that moves, needs no read.
	onlyMoves := e.files.agreement == moving
	if e.want.Kind == target.KindPod {
		did.cpus, err = w.writePodCPUs(e)
	} else {
		did.cpus, err = w.writeCPUs(e, e.want.CPUs, w.follows(e))
	}
	if onlyMoves || kfile.Gone(err) {
		return did, err
	}
	w.writeRecords(e)
	var knobsErr, quotaErr error
	did.mems = w.writeMems(e)
	did.knobs, knobsErr = w.writeKnobs(e)
	did.quota, quotaErr = w.writeQuota(e)
	return did, errors.Join(err, knobsErr, quotaErr)
}

func readLists(fs cgroup.FS, levels []string, file string) ([]bitset.Set, error) {
	lists := make([]bitset.Set, len(levels))
	for i, dir := range levels {
		var err error
		lists[i], err = fs.List(dir, file)
		if err != nil {
			return nil, err
		}
	}
	return lists, nil
}

func (w *Writer) writeCPUs(e *entry, want bitset.Set, follows bool) (changed bool, err error) {
	if want.Empty() {
		return false, nil
	}
	f := &e.files
	if f.agreement != moving || f.cpus == nil {
		f.cpus, err = readLists(w.fs, f.levels, cgroup.CPUs)
		if err != nil {
			return false, err
		}
		f.nested = !w.fs.V2 && !w.fs.HasChildren(e.innermost(), 0)
		if e.want.Started && f.cpus[0].Empty() {
			e.unit.scopeCPUs = &bitset.Set{} // or systemd would have written them
		}
	}
	var writes []listWrite
	if follows {
		writes = followWrites(want, f.cpus)
	} else {
		writes = pinWrites(want, f.cpus)
	}
	for _, write := range writes {
		if write.list.Empty() {
			err = w.fs.Unpin(f.levels[write.level], w.online)
			write.list = w.online
		} else {
			err = w.setCPUs(f, f.levels[write.level], write.list)
		}
		if err != nil {
			return changed, err
		}
		f.cpus[write.level] = write.list
		changed = true
	}
	if changed && f.agreement == moving {
		f.echoUntil = time.Now().Add(echoDelay)
	}
	return changed, nil
}

// setCPUs takes one write, unless cgroup v1 has children below that stand in its way.
func (w *Writer) setCPUs(f *fileState, dir string, cpus bitset.Set) error {
	if !f.nested {
		err := w.fs.SetList(dir, cgroup.CPUs, cpus)
		if w.fs.V2 || !errors.Is(err, unix.EBUSY) {
			return err
		}
		f.nested = true
	}
	return w.fs.SetListAboveChildren(dir, cgroup.CPUs, cpus)
}

// writeRecords writes a cgroup's grants down. Where that fails, as before Linux 5.7, the next corral goes by evidence.
func (w *Writer) writeRecords(e *entry) {
	want := e.want.Records
	f := &e.files
	if len(want) == 0 && !e.want.MayHaveRecords {
		return
	}
	if f.recordsKnown && slices.EqualFunc(f.records, want, target.Record.Equal) {
		return
	}
	err := w.fs.SetRecords(e.want.Cgroup.Dir, want)
	f.records = want
	f.recordsKnown = err == nil && e.want.Started // until then, the runtime may make the cgroup anew
}

// writeMems works outside the lock, because the kernel migrates the
// container's memory during the write, which can take seconds.
func (w *Writer) writeMems(e *entry) (changed bool) {
	if e.want.Mems.Empty() || e.files.migrating {
		return false
	}
	have, err := readLists(w.fs, e.files.levels, cgroup.Mems)
	if err != nil {
		return false
	}
	writes := pinWrites(e.want.Mems, have)
	if len(writes) == 0 {
		return false
	}
	e.files.migrating = true
	go w.migrate(w.fs, e, e.files.levels, writes)
	return true
}

func (w *Writer) migrate(fs cgroup.FS, e *entry, levels []string, writes []listWrite) {
	var err error
	for _, write := range writes {
		err = errors.Join(err, fs.SetListAboveChildren(levels[write.level], cgroup.Mems, write.list))
	}
	w.guard(func() { w.endMigration(e, err) })
}

func (w *Writer) endMigration(e *entry, err error) {
	e.files.migrating = false
	e.files.agreement = unread
	switch {
	case e.dropped:
	case err == nil:
		w.retry(e, 0) // the target may have moved on meanwhile
	default:
		e.files.failure = err
		w.owe(e)
		w.retry(e, quietSpell)
	}
}

// writeQuota lifts a quota, or gives it back. That is owed until a write has succeeded.
func (w *Writer) writeQuota(e *entry) (changed bool, err error) {
	lift := e.want.Unthrottled
	if !lift && (!e.undo.lifted || e.undo.quota == 0) {
		e.undo.lifted = false
		return false, nil
	}
	for _, dir := range e.files.levels {
		have, err := w.fs.Quota(dir)
		if kfile.Gone(err) {
			continue
		}
		switch {
		case err != nil:
		case lift && have >= 0:
			// No event tells a pod's new quota, so the last one that was written stands for it.
			if e.want.StaleQuota || e.undo.quota == 0 {
				e.undo.quota = have
			}
			err = w.fs.SetQuota(dir, cgroup.NoQuota)
			changed = true
		case !lift && have < 0:
			err = w.fs.SetQuota(dir, e.undo.quota)
			e.unit.quotaReturned = true
		case !lift && e.want.StaleQuota:
			e.undo.quota = have // someone has set a newer one
		}
		if err != nil {
			return changed, err
		}
	}
	e.undo.lifted = lift
	return changed, nil
}

// innermost returns the folder that a cgroup's processes are in.
func (e *entry) innermost() string { return e.files.levels[len(e.files.levels)-1] }
