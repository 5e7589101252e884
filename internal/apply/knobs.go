package apply

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/kfile"
)

// writeKnobs sets the knobs that an entry has, and lets go of those that it had.
func (w *Writer) writeKnobs(e *entry) (changed bool, err error) {
	if !e.Started || len(e.Knobs)+len(e.rests) == 0 {
		return false, nil
	}
	due := slices.Clone(e.Knobs)
	for knob, rest := range e.rests {
		if _, kept := e.Knobs.Get(knob); !kept && (knob != cgroup.KnobQuota || !e.Unthrottled) {
			due = append(due, cgroup.Setting{Knob: knob, Value: rest, Rest: rest})
		}
	}
	slices.SortFunc(due, func(a, b cgroup.Setting) int { return cmp.Compare(a.Knob, b.Knob) })
	// The kernel keeps a burst within its quota, and a quota within its parent's,
	// so which goes first depends on the direction. A second pass settles that.
	for range 2 {
		err = nil
		due = slices.DeleteFunc(due, func(s cgroup.Setting) bool {
			var failure error
			for _, dir := range e.levels {
				if s.Value == cgroup.Untouched {
					break
				}
				wrote, err := w.fs.SetKnob(dir, s.Knob, s.Value)
				if changed = changed || wrote && err == nil; !kfile.Gone(err) { // status tells of a knob that the kernel lacks
					failure = errors.Join(failure, err)
				}
			}
			err = errors.Join(err, failure)
			return failure == nil
		})
	}
	e.rests = map[cgroup.Knob]int64{}
	for _, s := range e.Knobs {
		if s.Value != s.Rest {
			e.rests[s.Knob] = s.Rest
		}
	}
	for _, s := range due {
		e.rests[s.Knob] = s.Rest
	}
	if e.knobsDue = err != nil; changed {
		e.echoUntil = time.Now().Add(echoDelay)
	}
	return changed, err
}

// setKnobs notes a change of an entry's knobs.
func (e *entry) setKnobs(to cgroup.Settings) {
	if slices.Equal(e.Knobs, to) {
		return
	}
	from, _ := e.Knobs.Get(cgroup.KnobQuota)
	quota, _ := to.Get(cgroup.KnobQuota)
	e.settled, e.knobsDue, e.quotaRises = false, true, quota > from
}

// spent reports whether a pod's entry has nothing left to keep or to undo.
func (e *entry) spent() bool {
	return !e.Unthrottled && len(e.Knobs) == 0 && (len(e.rests) == 0 || e.levels == nil)
}
