package cgroupsync

import (
	"errors"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/target"
)

// writeKnobs sets the knobs that an entry has, and lets go of those that it had.
func (w *Writer) writeKnobs(e *entry) (changed bool, err error) {
	if !e.want.Started || e.files.ownNamespace || len(e.want.Knobs)+len(e.undo.knobs) == 0 {
		return false, nil
	}
	if !w.idleHidesWeight {
		changed, err = w.keepKnobs(e, e.want.Knobs)
		if !w.showsNoWeight(e) {
			return changed, err
		}
		w.idleHidesWeight = true
		logrus.Info("this kernel shows a weight of 0 for an idle cgroup, which the kubelet takes for a vast request; " +
			"batch pods get the least weight in place of cpu.idle")
	}
	changedAgain, err := w.keepKnobs(e, withoutIdle(e.want.Knobs))
	return changed || changedAgain, err
}

// showsNoWeight reports whether a cgroup that is to be idle has a cpu.weight of 0, as before Linux 6.12.
func (w *Writer) showsNoWeight(e *entry) bool {
	if idle, _ := e.want.Knobs.Get(target.KnobIdle); idle == 0 || !w.fs.V2 {
		return false
	}
	weight, err := w.fs.Weight(e.want.Cgroup.Dir)
	return err == nil && weight == 0
}

func (w *Writer) keepKnobs(e *entry, keep target.Knobs) (changed bool, err error) {
	found := w.foundKnobs(e)
	due := dueKnobs(keep, e.undo.knobs, e.want.Unthrottled)
	// The kernel keeps a burst within its quota, and a quota within its parent's,
	// so which goes first depends on the direction. A second pass settles that.
	for range 2 {
		err = nil
		due = slices.DeleteFunc(due, func(s target.Setting) bool {
			wrote, failure := w.setKnob(e, s)
			changed = changed || wrote
			err = errors.Join(err, failure)
			return failure == nil
		})
	}
	e.undo.knobs = knobsToUndo(keep, due, found)
	if changed {
		e.files.echoUntil = time.Now().Add(echoDelay)
	}
	return changed, err
}

// foundKnobs returns the earlier values of the knobs that go back to whatever they were.
func (w *Writer) foundKnobs(e *entry) map[target.Knob]int64 {
	found := map[target.Knob]int64{}
	for _, s := range e.want.Knobs {
		if s.Rest != target.AsFound {
			continue
		}
		if earlier, known := e.undo.knobs[s.Knob]; known {
			found[s.Knob] = earlier
		} else if now, err := w.fs.Knob(e.innermost(), s.Knob); err == nil {
			found[s.Knob] = now
		}
	}
	return found
}

func (w *Writer) setKnob(e *entry, s target.Setting) (changed bool, failure error) {
	if s.Value == target.Untouched {
		return false, nil
	}
	if s.Knob == target.KnobTimeSlice {
		w.setTimeSlice(e, s.Value)
		return false, nil
	}
	for _, dir := range e.files.levels {
		wrote, err := w.setKnobFile(e, dir, s)
		changed = changed || wrote && err == nil
		if !kfile.Gone(err) { // the status tells of a knob that the kernel lacks
			failure = errors.Join(failure, err)
		}
	}
	return changed, failure
}

func (w *Writer) setKnobFile(e *entry, dir string, s target.Setting) (changed bool, err error) {
	if s.Knob == target.KnobShares && w.fs.V2 && e.want.Kind == target.KindContainer {
		return w.fs.SetWeight(dir, w.containerWeight(uint64(s.Value)))
	}
	return w.fs.SetKnob(dir, s.Knob, s.Value)
}

// setTimeSlice acts once for each value. New threads inherit it, and one that changes its policy later keeps that.
func (w *Writer) setTimeSlice(e *entry, microseconds int64) {
	if microseconds != 0 && microseconds == e.files.timeSlice {
		return
	}
	e.files.timeSlice = microseconds
	if microseconds == 0 {
		w.fs.RestoreSlices(e.innermost(), target.BatchTimeSlice*time.Microsecond)
		return
	}
	w.fs.LengthenSlices(e.innermost(), time.Duration(microseconds)*time.Microsecond)
}
