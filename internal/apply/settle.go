package apply

import (
	"io/fs"
	"os"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/kfile"
	"github.com/corral-nri/corral/internal/node"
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
	if e.levels != nil || e.Cgroup.Dir == "" || e.Opaque {
		return e.levels != nil
	}
	dir := w.fs.CpusetDir(e.Cgroup.Dir)
	if e.Kind == node.KindPod {
		dir = w.fs.CPUDir(e.Cgroup.Dir)
	}
	if _, err := os.Stat(dir); err == nil {
		e.levels = w.fs.Levels(e.Cgroup, e.Subgroup)
	}
	return e.levels != nil
}

// settle makes one cgroup match its target.
func (w *Writer) settle(e *entry) {
	if w.DryRun {
		if e.Kind == node.KindPod && !e.Unthrottled && e.Knobs == nil {
			w.drop(e)
		}
		return
	}
	delete(w.later, e)
	e.vacating = false
	w.notePartition(e)
	err := fs.ErrNotExist
	if w.find(e) {
		// Watch first, so that no write can fall between the check and the watch.
		watched := w.watch(e)
		if err = w.write(e); !watched && e.Started {
			w.retry(e, slowestRepair)
		}
	}
	if !e.Started {
		e.levels = nil // the runtime may still be building it
	}
	switch e.settled = err == nil && e.Started; {
	case err == nil:
		e.failure = nil
		if !w.releasing {
			delete(w.owed, e)
		}
		w.tellSystemd(e)
	case kfile.Gone(err):
		e.failure = nil
		w.owe(e)
	default:
		if e.failure == nil {
			logrus.WithError(err).Warn("cannot write a cgroup; trying again")
			e.told.CPUs = bitset.Set{} // the runtime must try, whatever its copy says
		}
		e.failure = err
		w.owe(e)
		w.retry(e, slowestRepair)
	}
	if e.Kind == node.KindPod && e.spent() && !w.systemd.has(e) {
		w.drop(e)
	}
}

func (w *Writer) retry(e *entry, after time.Duration) {
	e.retryAt, w.later[e] = time.Now().Add(after), struct{}{}
	signal(w.wake)
}

// watch has inotify watch the files that corral keeps right in a cgroup.
func (w *Writer) watch(e *entry) bool {
	concerns := concerns{len(e.levels), !e.Mems.Empty(), e.Unthrottled, e.Tuning.Isolate, len(e.Knobs)}
	if e.watched == concerns {
		return true
	}
	var files []string
	for _, dir := range e.levels {
		if !e.CPUs.Empty() {
			files = append(files, w.fs.CpusetDir(dir)+"/"+cgroup.CPUs)
		}
		if !e.Mems.Empty() {
			files = append(files, w.fs.CpusetDir(dir)+"/"+cgroup.Mems)
		}
		if e.Unthrottled {
			files = append(files, w.fs.CPUDir(dir)+"/"+w.fs.QuotaFile())
		}
		for _, s := range e.Knobs {
			files = append(files, w.fs.KnobFile(dir, s.Knob))
		}
	}
	if e.Tuning.Isolate {
		files = append(files, w.fs.CpusetDir(e.Cgroup.Dir)+"/"+cgroup.PartitionFile)
	}
	ok := w.watcher.watch(e, files)
	if e.watched = concerns; !ok || !e.Started {
		e.watched.levels = 0
	}
	return ok
}

// concerns is what decides the files to watch.
type concerns struct {
	levels                 int
	mems, quota, partition bool
	knobs                  int
}

func (w *Writer) countRepair(e *entry, cpus, mems, quota bool) {
	for counter, repaired := range map[*uint64]bool{&w.repairs.CPUs: cpus, &w.repairs.Mems: mems, &w.repairs.Quota: quota} {
		if repaired {
			*counter++
		}
	}
	if time.Since(e.lastRepair) > quietSpell {
		e.strikes = 0
	}
	e.strikes, e.lastRepair = e.strikes+1, time.Now()
	if log := logrus.WithField("cgroup", e.Cgroup.Dir); e.strikes == 1 {
		log.Info("put back what another writer changed")
	} else if e.strikes == contestedAfter {
		log.Warn("another writer keeps changing this cgroup; backing off (run `corral doctor`)")
	}
}

func (e *entry) contested() bool {
	return e.strikes >= contestedAfter && time.Since(e.lastRepair) < quietSpell
}
