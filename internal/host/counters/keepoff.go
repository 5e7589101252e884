package counters

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// KeepOff moves all threads of this process off some CPUs. It fails if that would leave them none.
func KeepOff(cpus bitset.Set) error {
	// A thread that has not moved yet can start another meanwhile, so this repeats until none is new.
	moved := map[int]bool{}
	for known := -1; known < len(moved); {
		known = len(moved)
		for _, tid := range listIDs("/proc/self/task") {
			if moved[tid] {
				continue
			}
			if err := moveOff(tid, cpus); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
			moved[tid] = true
		}
	}
	return nil
}

func moveOff(tid int, cpus bitset.Set) error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(tid, &allowed); err != nil {
		return err
	}
	for cpu := range cpus.All() {
		allowed.Clear(cpu)
	}
	if allowed.Count() == 0 {
		return errors.New("it may run on no others")
	}
	return unix.SchedSetaffinity(tid, &allowed)
}
