// Package affinity asks the scheduler where a process may run.
package affinity

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Of returns the CPUs that a process may run on, in order. Pid 0 is the calling thread.
func Of(pid int) ([]int, error) {
	var mask unix.CPUSet
	if err := unix.SchedGetaffinity(pid, &mask); err != nil {
		return nil, fmt.Errorf("affinity of pid %d: %w", pid, err)
	}
	var cpus []int
	for cpu := 0; len(cpus) < mask.Count(); cpu++ {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}
