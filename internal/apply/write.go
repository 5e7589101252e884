package apply

import (
	"errors"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/kfile"
)

// write brings one cgroup's files to their target.
func (w *Writer) write(e *entry) error {
	var cpus bool
	var err error
	moves := len(e.levels) == 1 && !e.lastCPUs.Empty() && !e.CPUs.Empty() && !e.lastCPUs.Equal(e.CPUs)
	if moves {
		// The common case, a neighbour that moves, needs no read to know that its value changes.
		err = w.fs.SetList(e.levels[0], cgroup.CPUs, e.CPUs)
		cpus, e.echoUntil = err == nil, time.Now().Add(echoDelay)
	} else {
		cpus, err = writeList(w.fs, e.levels, cgroup.CPUs, e.CPUs)
	}
	if e.lastCPUs = e.CPUs; err != nil || !e.Started {
		e.lastCPUs = bitset.Set{}
	}
	if kfile.Gone(err) {
		return err
	}
	mems := w.writeMems(e)
	if !moves || e.knobsDue {
		knobs, knobsErr := w.writeKnobs(e)
		if err = errors.Join(err, knobsErr); knobs && e.settled {
			w.repairs.QoS++
		}
	}
	quota, quotaErr := w.writeQuota(e)
	if cpus || mems || quota {
		e.unitKnows, e.rewritten = false, true // whoever wrote the file may have told systemd too
		if e.settled && w.systemd.sending != e {
			w.countRepair(e, cpus, mems, quota)
		}
	}
	return errors.Join(err, quotaErr)
}

// writeList never writes an unchanged value, since older kernels would reset
// the affinity of every thread in the cgroup.
func writeList(cgroups cgroup.FS, levels []string, file string, want bitset.Set) (changed bool, err error) {
	if want.Empty() {
		return false, nil
	}
	have, err := cgroups.List(levels[0], file)
	if kfile.Gone(err) {
		return false, err
	}
	if len(levels) > 1 {
		// A child must stay within its parent, so the parent first covers both values.
		if !want.Within(have) && !have.Empty() {
			if have, changed = have.Or(want), true; cgroups.SetList(levels[0], file, have) != nil {
				have = bitset.Set{} // the write below reports why
			}
		}
		inner, err := writeList(cgroups, levels[1:], file, want)
		if changed = changed || inner; err != nil && !kfile.Gone(err) {
			return changed, err
		}
	}
	if have.Equal(want) {
		return changed, nil
	}
	err = cgroups.SetList(levels[0], file, want)
	return changed || err == nil, err
}

// writeMems works outside the lock, because the kernel migrates the
// container's memory during the write, which can take seconds.
func (w *Writer) writeMems(e *entry) (changed bool) {
	if e.Mems.Empty() || e.migrating {
		return false
	}
	for _, dir := range e.levels {
		have, err := w.fs.List(dir, cgroup.Mems)
		changed = changed || !kfile.Gone(err) && !have.Equal(e.Mems)
	}
	if !changed {
		return false
	}
	e.migrating = true
	go func(cgroups cgroup.FS, levels []string, want bitset.Set) {
		_, err := writeList(cgroups, levels, cgroup.Mems, want)
		w.lock.Lock()
		defer w.lock.Unlock()
		if e.migrating = false; e.dropped {
			return
		}
		if e.settled = false; err == nil {
			w.retry(e, 0) // the target may have moved on meanwhile
		} else {
			e.failure = err
			w.owe(e)
			w.retry(e, quietSpell)
		}
	}(w.fs, e.levels, e.Mems)
	return true
}

func (w *Writer) writeQuota(e *entry) (changed bool, err error) {
	if !e.Unthrottled {
		if e.lifted && e.ownQuota > 0 {
			w.giveQuotaBack(e)
		}
		e.lifted = false
		return false, nil
	}
	for _, dir := range e.levels {
		have, err := w.fs.Quota(dir)
		if kfile.Gone(err) || err == nil && have < 0 {
			continue
		}
		// No event tells a pod's new quota, so the last one that was written stands for it.
		if err == nil && (e.StaleQuota || e.ownQuota == 0) {
			e.ownQuota = have
		}
		if err := w.fs.SetQuota(dir, cgroup.NoQuota); err != nil {
			return changed, err
		}
		changed = true
	}
	return changed, nil
}

func (w *Writer) giveQuotaBack(e *entry) {
	for _, dir := range e.levels {
		if have, err := w.fs.Quota(dir); err != nil || have >= 0 {
			continue // someone has set a newer one
		}
		if err := w.fs.SetQuota(dir, e.ownQuota); err != nil && !kfile.Gone(err) {
			logrus.WithError(err).Warn("cannot give a quota back")
		}
	}
	e.unitKnows, e.quotaReturned = false, true
}
