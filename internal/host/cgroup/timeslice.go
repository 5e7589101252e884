package cgroup

import (
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// HasTimeSlices reports whether threads can have time slices of their own (Linux 6.12), which the kernel then shows.
// The threads of a recorded machine cannot: their ids would name unrelated ones.
func (f FS) HasTimeSlices() bool {
	own, err := unix.SchedGetAttr(0, 0)
	return err == nil && own.Runtime > 0 && f.isKernels()
}

func (f FS) isKernels() bool {
	var mount unix.Statfs_t
	err := unix.Statfs(f.cpu, &mount)
	return err == nil && (mount.Type == unix.CGROUP_SUPER_MAGIC || mount.Type == unix.CGROUP2_SUPER_MAGIC)
}

// LengthenSlices gives SCHED_BATCH and a time slice to those of a cgroup's threads that have the default policy.
// The threads and processes that they start inherit both.
//
// NRI's linux.scheduler cannot do this: runc refuses to start a container that has a slice and is not SCHED_DEADLINE.
func (f FS) LengthenSlices(dir string, slice time.Duration) {
	f.reschedule(dir, scheduling{policy: unix.SCHED_BATCH, slice: slice}, func(have scheduling) bool {
		return have.policy == unix.SCHED_NORMAL
	})
}

// RestoreSlices undoes LengthenSlices.
func (f FS) RestoreSlices(dir string, slice time.Duration) {
	f.reschedule(dir, scheduling{policy: unix.SCHED_NORMAL}, func(have scheduling) bool {
		return have == scheduling{policy: unix.SCHED_BATCH, slice: slice}
	})
}

// EndRealTime gives the default policy to those of a cgroup's threads that have a real-time one.
func (f FS) EndRealTime(dir string) {
	f.reschedule(dir, scheduling{policy: unix.SCHED_NORMAL}, func(have scheduling) bool {
		return have.policy == unix.SCHED_FIFO || have.policy == unix.SCHED_RR
	})
}

// A scheduling is a thread's policy and time slice. A slice of 0 asks for the kernel's.
type scheduling struct {
	policy uint32
	slice  time.Duration
}

// reschedule goes through the threads again while that changes any, since one may start another before its turn.
func (f FS) reschedule(dir string, to scheduling, applies func(scheduling) bool) {
	const mostPasses = 3
	if !f.isKernels() {
		return
	}
	for range mostPasses {
		changed := false
		for _, thread := range f.Threads(dir) {
			if rescheduleThread(thread, to, applies) {
				changed = true
			}
		}
		if !changed {
			return
		}
	}
}

// rescheduleThread keeps the thread's nice value. One that has ended, or that corral may not change, stays as it is.
func rescheduleThread(thread string, to scheduling, applies func(scheduling) bool) (changed bool) {
	id, err := strconv.Atoi(thread)
	if err != nil || id == 0 { // a thread of another pid namespace shows as 0, which would mean the caller
		return false
	}
	attr, err := unix.SchedGetAttr(id, 0)
	if err != nil || !applies(scheduling{policy: attr.Policy, slice: time.Duration(attr.Runtime)}) {
		return false
	}
	attr.Policy = to.policy
	attr.Priority = 0 // which only a real-time policy has
	attr.Runtime = uint64(to.slice)
	err = unix.SchedSetAttr(id, attr, 0)
	return err == nil
}
