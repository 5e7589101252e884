package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/opencontainers/cgroups"

	"github.com/corral-nri/corral/test/lab/cgroup"
)

// killCgroup ends the pods that have a network of their own, and so are not
// members of the lab's. They are still below its root cgroup.
func killCgroup(root cgroup.Group) error {
	return retry(func() error {
		pids, err := pidsBelow(root)
		if err != nil || len(pids) == 0 {
			return err
		}
		// Handles first and membership second, so that a reused pid is never hit.
		var handles []*os.Process
		for _, pid := range pids {
			if process, err := os.FindProcess(pid); err == nil {
				handles = append(handles, process)
			}
		}
		still, _ := pidsBelow(root) // What is missed shows up in the next sweep.
		for _, process := range handles {
			if slices.Contains(still, process.Pid) {
				_ = process.Kill()
			}
			_ = process.Release()
		}
		return fmt.Errorf("pids %v are still alive", pids)
	})
}

func pidsBelow(root cgroup.Group) ([]int, error) {
	folders, err := root.Folders()
	if err != nil {
		return nil, err
	}
	var all []int
	for _, folder := range folders {
		pids, err := cgroups.GetAllPids(folder)
		if err != nil {
			return nil, err
		}
		all = append(all, pids...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}
