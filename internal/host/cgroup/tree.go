package cgroup

import (
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/workload"
)

// Exists reports whether a cgroup is there.
func (f FS) Exists(dir string) bool { return dir != "" && exists(f.cpuset+dir) }

// Children returns the cgroups in one. One that has gone has none.
func (f FS) Children(dir string) []string {
	entries, _ := os.ReadDir(f.cpuset + dir)
	var children []string
	for _, entry := range entries {
		if entry.IsDir() {
			children = append(children, dir+"/"+entry.Name())
		}
	}
	return children
}

// HasChildren reports whether a cgroup has exactly so many. It costs far less than listing them.
func (f FS) HasChildren(dir string, count int) bool {
	const ownLinks = 2 // its name, and "."
	var stat unix.Stat_t
	err := unix.Stat(f.cpuset+dir, &stat)
	return err == nil && int(stat.Nlink)-ownLinks == count
}

// RunsOn returns the CPUs that a cgroup's processes may use. Empty means all.
func (f FS) RunsOn(dir string) bitset.Set {
	own, _ := f.List(dir, CPUs) // a cgroup without the file has its parent's
	parent := path.Dir(dir)
	if parent == dir {
		return own
	}
	return Effective(f.RunsOn(parent), own)
}

// Innermost returns the folder that a container's processes are in.
func (f FS) Innermost(container workload.Cgroup, subgroup string) string {
	levels := f.Levels(container, subgroup)
	return levels[len(levels)-1]
}
