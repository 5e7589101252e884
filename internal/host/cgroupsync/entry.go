package cgroupsync

import (
	"path"
	"slices"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/target"
)

// An entry is one cgroup: its target, and what is known of the three places that hold its values.
type entry struct {
	want   target.Target
	parent string // the folder of its parent

	files   fileState
	runtime runtimeCopy
	unit    unitCopy
	undo    undoState
	repairs repairState

	turn    turn // its place in the queue, while queued
	queued  bool
	dropped bool
}

// agreement is how far an entry's files are known to match its target.
type agreement uint8

const (
	// unread means that anything may differ.
	unread agreement = iota
	// moving means that the files matched, and only the target's CPUs have changed since.
	moving
	// settled means that the files matched when last read, so a difference is another writer's.
	settled
)

type fileState struct {
	agreement agreement
	levels    []string     // its folders; nil until they have been seen
	cpus      []bitset.Set // the cpuset of each level, while it is moving or settled
	failure   error        // of the last write
	migrating bool         // the kernel is moving its memory
	nested    bool         // it has made cgroups of its own, on cgroup v1
	// ownNamespace means that it is corral's own cgroup, which corral cannot write.
	ownNamespace bool
	watched      []string
	polled       bool // inotify has no watch left for it
	// records are those that corral has written on it, if recordsKnown.
	records      []target.Record
	recordsKnown bool
	timeSlice    int64 // that its threads have been given
	// echoUntil is how long inotify's events are likely to be of corral's own write.
	echoUntil time.Time
}

// undoState is what to leave behind once corral no longer sets a value.
type undoState struct {
	knobs map[target.Knob]int64 // replaced, and never changed, since the store reads it

	quota  int64 // the cgroup's own; 0 if unknown
	lifted bool  // corral has lifted that quota, and owes it back

	// limit is the cpuset that a pod's cgroup had, once corral has recorded it in order to write its own.
	limit *bitset.Set
}

// A turn orders the writes of one change, so that CPUs are vacated before they are handed on.
type turn uint8

const (
	// vacateTurn is for those that give up exclusive CPUs, and for a pod whose quota rises before its containers'.
	vacateTurn turn = iota
	memberTurn
	// podTurn comes after the pod's members, which must have lists of their own before it takes in a grant.
	podTurn
	holderTurn
)

func newEntry(t *target.Target) *entry {
	e := &entry{parent: path.Dir(t.Cgroup.Dir)}
	e.want.Key = t.Key
	return e
}

// retarget takes a new target, and reports whether it may need a write, and in which turn.
func (e *entry) retarget(t *target.Target) (due bool, when turn) {
	was := &e.want
	when = turnOf(was, t)
	sameCPUs := was.CPUs.Equal(t.CPUs) && was.Follows == t.Follows
	switch {
	case !sameButForCPUs(was, t):
		e.files.agreement = unread
	case !sameCPUs:
		e.files.agreement = min(e.files.agreement, moving)
	}
	if e.unit.state == current && lastingOf(was.Knobs) != lastingOf(t.Knobs) {
		e.unit.state = stale
	}
	if t.Quota != 0 && (!t.StaleQuota || e.undo.quota == 0) {
		e.undo.quota = max(0, t.Quota)
	}
	e.undo.lifted = e.undo.lifted || t.Unthrottled
	e.want = *t
	return e.files.agreement != settled, when
}

func sameButForCPUs(a, b *target.Target) bool {
	sameCpuset := a.CPUs.Empty() == b.CPUs.Empty() && a.RestoreCPUs == b.RestoreCPUs && a.Partition == b.Partition
	sameValues := a.Mems.Equal(b.Mems) && a.Unthrottled == b.Unthrottled && slices.Equal(a.Knobs, b.Knobs)
	sameThreads := a.EndsRealTime == b.EndsRealTime
	return sameCpuset && sameValues && sameThreads && slices.EqualFunc(a.Records, b.Records, target.Record.Equal)
}

func turnOf(was, now *target.Target) turn {
	before, _ := was.Knobs.Get(target.KnobQuota)
	after, _ := now.Knobs.Get(target.KnobQuota)
	switch {
	case !was.Own.Within(now.Own), now.Kind == target.KindPod && after > before:
		return vacateTurn
	case now.Kind == target.KindPod:
		return podTurn
	case now.Own.Empty():
		return memberTurn
	}
	return holderTurn
}

// spent reports whether it is a pod with nothing left to keep, or to undo.
func (e *entry) spent() bool {
	return keepsNothing(&e.want) && e.files.failure == nil && (e.files.levels == nil || !e.unit.owed())
}

// keepsNothing reports whether a target is of a pod in whose cgroup corral sets no value.
func keepsNothing(t *target.Target) bool {
	return t.Kind == target.KindPod && t.CPUs.Empty() && !t.Unthrottled && len(t.Knobs) == 0 && len(t.Records) == 0
}
