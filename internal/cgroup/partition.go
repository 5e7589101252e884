package cgroup

import (
	"os"
	"slices"

	"github.com/corral-nri/corral/internal/kfile"
)

// The files of a cpuset partition, and its two sound states.
const (
	Exclusive     = "cpuset.cpus.exclusive"
	PartitionFile = "cpuset.cpus.partition"

	PartitionMember = "member"
	PartitionRoot   = "root"
)

// CanPartition reports whether a cgroup at any depth can be a partition's root.
func (f FS) CanPartition() bool {
	// The root cgroup lacks the file, but has one that came with it.
	children, _ := os.ReadDir(f.cpuset)
	return f.V2 && (exists(f.cpuset+"/cpuset.cpus.isolated") ||
		slices.ContainsFunc(children, func(child os.DirEntry) bool { return exists(f.cpuset + "/" + child.Name() + "/" + Exclusive) }))
}

// Partition reads a cgroup's state, which for a void partition says why.
func (f FS) Partition(dir string) (string, error) {
	return kfile.Read(f.cpuset + dir + "/" + PartitionFile)
}

// SetPartition writes a cgroup's state.
func (f FS) SetPartition(dir, state string) error {
	return kfile.Write(f.cpuset+dir+"/"+PartitionFile, state)
}
