package cgroupsync

import (
	"cmp"
	"maps"
	"slices"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// A listWrite sets one level of a cgroup. An empty list unpins it.
type listWrite struct {
	level int
	list  bitset.Set
}

// pinWrites returns the writes, in order, that give a cgroup exactly want.
// have is its list and, under crun, that of the child in which it runs.
//
// No list is written unchanged, since older kernels would reset the affinity of every thread.
func pinWrites(want bitset.Set, have []bitset.Set) (writes []listWrite) {
	outer := have[0]
	if len(have) > 1 && !have[1].Empty() && !have[1].Equal(want) {
		// On cgroup v1 a child must stay within its parent, so the parent first covers both values.
		if !outer.Empty() && !want.Within(outer) {
			outer = outer.Or(want)
			writes = append(writes, listWrite{0, outer})
		}
		writes = append(writes, listWrite{1, want})
	}
	if !outer.Equal(want) {
		writes = append(writes, listWrite{0, want})
	}
	return writes
}

// followWrites returns the writes that let a cgroup run on all of its pod's CPUs.
func followWrites(pod bitset.Set, have []bitset.Set) (writes []listWrite) {
	for level, list := range have {
		if !list.Empty() && !pod.Within(list) {
			writes = append(writes, listWrite{level: level})
		}
	}
	return writes
}

// dueKnobs returns the knobs that a cgroup should have: those that it is to
// keep, and the former values of those that corral lets go of.
func dueKnobs(keep target.Knobs, undo map[target.Knob]int64, unthrottled bool) target.Knobs {
	due := slices.Clone(keep)
	for knob, rest := range undo {
		_, kept := keep.Get(knob)
		overruled := knob == target.KnobQuota && unthrottled
		if !kept && !overruled {
			due = append(due, target.Setting{Knob: knob, Value: rest, Rest: rest})
		}
	}
	slices.SortFunc(due, func(a, b target.Setting) int { return cmp.Compare(a.Knob, b.Knob) })
	return due
}

// withoutIdle returns the knobs with the least weight in place of cpu.idle.
func withoutIdle(knobs target.Knobs) target.Knobs {
	if idle, _ := knobs.Get(target.KnobIdle); idle == 0 {
		return knobs
	}
	knobs = slices.Clone(knobs)
	for i := range knobs {
		switch knobs[i].Knob {
		case target.KnobIdle:
			knobs[i].Value = 0
		case target.KnobShares:
			knobs[i].Value = workload.MinShares
		}
	}
	return knobs
}

// lasting are the limits that stay when corral lets go of a cgroup. 0 is none.
type lasting struct{ quota, memoryMax int64 }

func lastingOf(knobs target.Knobs) (limits lasting) {
	for _, s := range knobs {
		switch {
		case s.Value != s.Rest || s.Value <= 0:
		case s.Knob == target.KnobQuota:
			limits.quota = s.Value
		case s.Knob == target.KnobMemoryMax:
			limits.memoryMax = s.Value
		}
	}
	return limits
}

// perSecond returns a quota as systemd keeps it through a reload: in whole percent of a CPU, here rounded up.
func perSecond(quota, period int64) uint64 {
	const percentOfASecond = 10_000
	percent := (quota*100 + period - 1) / period
	return uint64(percent * percentOfASecond)
}

// knobsToUndo returns what is left to undo after an attempt at those knobs.
func knobsToUndo(keep, failed target.Knobs, found map[target.Knob]int64) map[target.Knob]int64 {
	undo := map[target.Knob]int64{}
	for _, s := range keep {
		if s.Value != s.Rest {
			undo[s.Knob] = s.Rest
		}
	}
	for _, s := range failed {
		undo[s.Knob] = s.Rest
	}
	maps.DeleteFunc(undo, func(_ target.Knob, rest int64) bool { return rest == target.AsFound })
	maps.Copy(undo, found)
	return undo
}

// roundedUp reports whether a quota has become what systemd makes of it: a whole percent of a CPU.
func roundedUp(before, after, period int64) bool {
	return 0 < before && before < after && after-before < period/100
}
