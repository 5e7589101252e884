package cgroupsync

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/target"
)

const (
	// A cgroup is contested after this many repairs, each within quietSpell of the last.
	contestedAfter = 10
	quietSpell     = 10 * time.Second
	// slowestRepair is the most that corral backs off, so drift still lasts under a second.
	slowestRepair = 750 * time.Millisecond
	// inotify echoes corral's own writes. Reading those files again waits this
	// long, so as not to compete with the start of the container that moved them.
	echoDelay = 300 * time.Millisecond
)

// find looks for an entry's cgroup, and reports whether corral can manage it.
func (w *Writer) find(e *entry) bool {
	t := &e.want
	if e.files.levels != nil || t.Cgroup.Dir == "" || t.Sandboxed {
		return e.files.levels != nil
	}
	dir := w.fs.CpusetDir(t.Cgroup.Dir)
	if t.Kind == target.KindPod {
		dir = w.fs.CPUDir(t.Cgroup.Dir)
	}
	if _, err := os.Stat(dir); err != nil {
		return false
	}
	e.files.levels = w.fs.Levels(t.Cgroup, t.Subgroup)
	return true
}

// settle makes one cgroup match its target, and sees to the other copies of its values.
func (w *Writer) settle(e *entry) {
	if pod := w.pod(e.parent); e.want.Follows && pod != nil && pod.queued {
		w.settle(pod)
	}
	e.queued = false
	delete(w.retries, e)
	w.partitions.note(e)

	err := fs.ErrNotExist
	if w.find(e) {
		err = w.watchAndWrite(e)
	}
	e.files.agreement = unread
	if !e.want.Started {
		e.files.levels = nil // the runtime may still be building it
	} else if err == nil {
		e.files.agreement = settled
	}
	w.conclude(e, err)
	if e.spent() {
		w.drop(e)
	}
}

func (w *Writer) watchAndWrite(e *entry) error {
	wasSettled := e.files.agreement == settled
	// Watch first, so that no write can fall between the check and the watch.
	if e.want.Started && (e.files.agreement == unread || e.files.watched == nil) {
		w.watch(e)
	}
	did, err := w.write(e)
	if did.cpus || did.quota {
		e.unit.state = stale // whoever wrote the file may have told systemd too
	}
	if wasSettled && w.units.sending != e {
		w.countRepair(e, did)
	}
	return err
}

// conclude passes on what is left to do after an attempt at an entry's files.
func (w *Writer) conclude(e *entry, err error) {
	firstFailure := e.files.failure == nil
	e.files.failure = nil
	switch {
	case err == nil:
		w.noteWritten(e)
		w.tellSystemd(e)
	case kfile.Gone(err):
		w.owe(e)
	case errors.Is(err, fs.ErrPermission) && w.fs.IsNamespaceRoot(e.want.Cgroup.Dir):
		e.files.ownNamespace = true
		w.owe(e)
	default:
		if firstFailure {
			logrus.WithError(err).Warn("cannot write a cgroup; trying again")
			e.runtime.doubted = true
			w.requeueMembers(e)
		}
		e.files.failure = err
		w.owe(e)
		w.retry(e, slowestRepair)
	}
}

// requeueMembers has the cgroups in a pod stop relying on it.
func (w *Writer) requeueMembers(pod *entry) {
	for member := range w.children[pod.want.Cgroup.Dir] {
		member.files.agreement = unread
		w.enqueue(member, memberTurn)
	}
}

// watch has inotify watch the files that corral keeps right in a cgroup, or else polls them.
func (w *Writer) watch(e *entry) {
	files := w.managedFiles(e)
	if e.files.watched != nil && slices.Equal(files, e.files.watched) {
		return
	}
	e.files.watched = files
	watching := w.watcher.watch(e, files)
	e.files.polled = !watching
	if !watching {
		e.files.watched = nil
		w.retry(e, slowestRepair)
	}
}

func (w *Writer) managedFiles(e *entry) []string {
	t := &e.want
	files := []string{}
	for _, dir := range e.files.levels {
		if !t.CPUs.Empty() {
			files = append(files, w.fs.CpusetDir(dir)+"/"+cgroup.CPUs)
		}
		if !t.Mems.Empty() {
			files = append(files, w.fs.CpusetDir(dir)+"/"+cgroup.Mems)
		}
		if t.Unthrottled {
			files = append(files, w.fs.CPUDir(dir)+"/"+w.fs.QuotaFile())
		}
		for _, s := range t.Knobs {
			if file := w.fs.KnobFile(dir, s.Knob); file != "" {
				files = append(files, file)
			}
		}
	}
	if t.Partition != "" {
		files = append(files, w.fs.CpusetDir(t.Cgroup.Dir)+"/"+cgroup.PartitionFile)
	}
	return files
}

// repairState tells a cgroup that another writer keeps changing.
type repairState struct {
	inARow int
	last   time.Time
}

func (r repairState) contested() bool {
	return r.inARow >= contestedAfter && time.Since(r.last) < quietSpell
}

func (w *Writer) countRepair(e *entry, did written) {
	if did.cpus {
		w.repairs.CPUs++
	}
	if did.mems {
		w.repairs.Mems++
	}
	if did.quota {
		w.repairs.Quota++
	}
	if did.knobs {
		w.repairs.QoS++
	}
	if !did.cpus && !did.mems && !did.quota {
		return
	}
	if time.Since(e.repairs.last) > quietSpell {
		e.repairs.inARow = 0
	}
	e.repairs.inARow++
	e.repairs.last = time.Now()
	log := logrus.WithField("cgroup", e.want.Cgroup.Dir)
	switch e.repairs.inARow {
	case 1:
		log.Info("put back what another writer changed")
	case contestedAfter:
		log.Warn("another writer keeps changing this cgroup; backing off (run `corral doctor`)")
	}
}
