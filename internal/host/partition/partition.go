// Package partition makes cpuset partitions, by which the kernel keeps every
// other process off a cgroup's CPUs. The cgroup is the partition's root, and it
// and each of its ancestors must list the CPUs in cpuset.cpus.exclusive.
//
// A sibling that lists those CPUs in cpuset.cpus voids the partition. Before
// Linux 7.0, the host loses the CPUs for good if the cgroup is then removed. So
// a void partition is dissolved at once, and none is made beside such a sibling.
package partition

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/target"
)

const (
	// Each attempt moves threads all over the host. A few are worth it, since
	// the kernel may still be removing an earlier partition on the same CPUs.
	mostAttempts = 3
	retryAfter   = time.Second
)

var errNoExclusiveList = errors.New("this kernel has no cpuset.cpus.exclusive, which came with Linux 6.7")

// Want is a partition to have.
type Want struct {
	CPUs bitset.Set
	Kind target.PartitionState
	// Hazard is why it must not be made, or grow, for now.
	Hazard error
}

// Wants are by the folder of the root.
type Wants map[string]Want

// Keeper has the partitions that are corral's. It is not safe for concurrent use.
type Keeper struct {
	// owned is corral's part of each cgroup's exclusive list. CRI-O may have a part too.
	owned    map[string]bitset.Set
	failures map[string]*failure
	outcomes map[string]Outcome
	hasIdle  bool // the cgroup Idle, or its parent, may be there
}

// An Outcome is how a wanted partition stood after the last Grow.
type Outcome struct {
	// CPUs and Kind are those of the valid partition, if there is one. It may be other than wanted.
	CPUs bitset.Set
	Kind target.PartitionState
	// Problem is why it is not as wanted.
	Problem error
	// Retried means that the kernel gets another try.
	Retried bool
}

// Covers reports whether some CPUs are in a valid partition of that kind.
func (o Outcome) Covers(cpus bitset.Set, kind target.PartitionState) bool {
	return o.Kind == kind && cpus.Within(o.CPUs)
}

// A failure is the kernel's refusal of a partition.
type failure struct {
	cpus     bitset.Set
	kind     target.PartitionState
	cause    error
	attempts int
	retryAt  time.Time
}

func (f *failure) mayRetry(now time.Time) bool {
	return f.attempts < mostAttempts && !now.Before(f.retryAt)
}

// NewKeeper has no partitions.
func NewKeeper() *Keeper {
	return &Keeper{owned: map[string]bitset.Set{}, failures: map[string]*failure{}}
}

// Inherit takes over the exclusive list that an earlier corral wrote in a cgroup.
func (k *Keeper) Inherit(fs cgroup.FS, dir string) {
	listed, err := fs.List(dir, cgroup.Exclusive)
	if err == nil {
		k.owned[dir] = listed
	}
}

// Adopt takes over a partition of which no record is left, if a cgroup is the root of one.
func (k *Keeper) Adopt(fs cgroup.FS, dir string) {
	state, err := fs.Partition(dir)
	if err != nil || state == target.PartitionMember {
		return
	}
	listed, _ := fs.List(dir, cgroup.Exclusive) // without it, there is only the state to undo
	for _, level := range lineage(dir) {
		k.owned[level] = k.owned[level].Or(listed)
	}
}

// Cgroups lists the cgroups in whose exclusive list corral has a part.
func (k *Keeper) Cgroups() []string { return slices.Sorted(maps.Keys(k.owned)) }

// Outcome returns that of a root.
func (k *Keeper) Outcome(dir string) Outcome { return k.outcomes[dir] }

// lineage returns a cgroup's ancestors, the highest first, and then the cgroup.
func lineage(dir string) (dirs []string) {
	for ; dir != "/"; dir = path.Dir(dir) {
		dirs = append(dirs, dir)
	}
	slices.Reverse(dirs)
	return dirs
}

// Shrink gives up the CPUs that are no longer wanted. It goes before any other cgroup gets them.
func (k *Keeper) Shrink(fs cgroup.FS, wants Wants) error {
	wanted := map[string]bitset.Set{}
	for root, want := range wants {
		for _, dir := range lineage(root) {
			wanted[dir] = wanted[dir].Or(want.CPUs)
		}
	}
	var failed error
	for _, dir := range slices.Backward(k.Cgroups()) { // children first
		_, isRoot := wants[dir]
		failed = errors.Join(failed, k.narrow(fs, dir, wanted[dir], isRoot))
	}
	// One that is not yet dissolved must stay, or the host could lose its CPUs.
	if _, inUse := k.owned[Idle]; k.hasIdle && !inUse && wanted[Idle].Empty() {
		failed = errors.Join(failed, k.removeIdle(fs))
	}
	return failed
}

// narrow leaves of corral's part of a cgroup's exclusive list only what is wanted.
func (k *Keeper) narrow(fs cgroup.FS, dir string, wanted bitset.Set, isRoot bool) error {
	kept := k.owned[dir].And(wanted)
	listed, err := fs.List(dir, cgroup.Exclusive)
	if err == nil && (kept.Empty() || !isRoot) {
		err = dissolve(fs, dir)
	}
	remaining := listed.Minus(k.owned[dir].Minus(kept))
	if err == nil && !remaining.Equal(listed) {
		err = fs.SetList(dir, cgroup.Exclusive, remaining)
	}
	switch {
	case kfile.Gone(err), err == nil && kept.Empty():
		delete(k.owned, dir)
	case err != nil:
		return err
	default:
		k.owned[dir] = kept
	}
	return nil
}

func dissolve(fs cgroup.FS, dir string) error {
	state, err := fs.Partition(dir)
	if err != nil || state == target.PartitionMember {
		return err
	}
	return fs.SetPartition(dir, target.PartitionMember)
}

// Grow makes the wanted partitions. It goes after every other cgroup has left
// their CPUs. It returns when to call it again, or the zero time.
func (k *Keeper) Grow(fs cgroup.FS, wants Wants, now time.Time) (retryAt time.Time) {
	maps.DeleteFunc(k.failures, func(dir string, f *failure) bool {
		return !f.cpus.Equal(wants[dir].CPUs) || f.kind != wants[dir].Kind
	})
	k.outcomes = map[string]Outcome{}
	for _, dir := range slices.Sorted(maps.Keys(wants)) {
		want := wants[dir]
		outcome := Outcome{CPUs: want.CPUs, Kind: want.Kind}
		if err := k.grow(fs, dir, want, now); err != nil {
			outcome = remains(fs, dir, err)
		}
		f := k.failures[dir]
		if f != nil && f.attempts < mostAttempts && f.retryAt.After(now) {
			retryAt = f.retryAt
			outcome.Retried = true
		}
		k.outcomes[dir] = outcome
	}
	return retryAt
}

// remains returns what there is of a partition that could not be made as wanted.
func remains(fs cgroup.FS, dir string, problem error) Outcome {
	state, _ := fs.Partition(dir) // one that cannot be read is not valid
	listed, err := fs.List(dir, cgroup.Exclusive)
	if err != nil || !state.Valid() {
		return Outcome{Problem: problem}
	}
	return Outcome{CPUs: listed, Kind: state, Problem: problem}
}

func (k *Keeper) grow(fs cgroup.FS, dir string, want Want, now time.Time) error {
	if dir == Idle {
		if err := k.makeIdle(fs); err != nil {
			return err
		}
	}
	listed, err := fs.List(dir, cgroup.Exclusive)
	if kfile.Gone(err) {
		return errNoExclusiveList
	}
	state, err := fs.Partition(dir)
	hasCPUs := state.Valid() && listed.Equal(want.CPUs)
	switch {
	case err != nil:
		return err
	case hasCPUs && state == want.Kind:
		return nil
	case state != target.PartitionMember && !state.Valid():
		return k.fail(fs, dir, want, fmt.Errorf("the kernel says %q", state), now)
	case want.Hazard != nil && !hasCPUs: // a change of kind alone risks nothing more
		return want.Hazard
	}
	f := k.failures[dir]
	if f != nil && !f.mayRetry(now) {
		return f.cause
	}
	if err := checkSiblings(fs, dir, want.CPUs); err != nil {
		return err
	}
	if err := k.make(fs, dir, want); err != nil {
		return k.fail(fs, dir, want, err, now)
	}
	return nil
}

func checkSiblings(fs cgroup.FS, dir string, cpus bitset.Set) error {
	for _, sibling := range fs.Siblings(dir) {
		listed, _ := fs.List(sibling, cgroup.CPUs) // one that has gone lists nothing
		if listed.Intersects(cpus) {
			return fmt.Errorf("the cgroup %s beside it lists CPU %s", path.Base(sibling), listed.And(cpus))
		}
	}
	return nil
}

// make reads the result back, because the write succeeds even when the partition is void.
func (k *Keeper) make(fs cgroup.FS, dir string, want Want) error {
	for _, level := range lineage(dir) {
		k.owned[level] = k.owned[level].Or(want.CPUs)
		if err := addExclusive(fs, level, want.CPUs); err != nil {
			return err
		}
	}
	if err := fs.SetPartition(dir, want.Kind); err != nil {
		return err
	}
	state, err := fs.Partition(dir)
	if err == nil && state != want.Kind {
		return fmt.Errorf("the kernel says %q", state)
	}
	return err
}

// addExclusive adds CPUs to a cgroup's exclusive list.
func addExclusive(fs cgroup.FS, dir string, cpus bitset.Set) error {
	listed, err := fs.List(dir, cgroup.Exclusive)
	if err != nil || cpus.Within(listed) {
		return err
	}
	err = fs.SetList(dir, cgroup.Exclusive, listed.Or(cpus))
	if err == nil {
		return nil
	}
	// A sibling may still list them, for a grant that ended while corral was down.
	for _, sibling := range fs.Siblings(dir) {
		theirs, _ := fs.List(sibling, cgroup.Exclusive) // one that has gone lists nothing
		if theirs.Intersects(cpus) {
			_ = fs.SetList(sibling, cgroup.Exclusive, theirs.Minus(cpus)) // the write below reports a failure
		}
	}
	return fs.SetList(dir, cgroup.Exclusive, listed.Or(cpus))
}

// fail counts an attempt, and dissolves the partition if it is void. One that only failed to grow stays.
func (k *Keeper) fail(fs cgroup.FS, dir string, want Want, cause error, now time.Time) error {
	if state, _ := fs.Partition(dir); !state.Valid() {
		cause = errors.Join(cause, dissolve(fs, dir))
	}
	f := k.failures[dir]
	if f == nil {
		f = &failure{cpus: want.CPUs, kind: want.Kind}
		k.failures[dir] = f
	}
	f.cause = cause
	f.attempts++
	f.retryAt = now.Add(retryAfter)
	return cause
}
