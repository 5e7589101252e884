package cgroup

import (
	"os"
	"path"

	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/target"
)

// The files of a cpuset partition.
const (
	Exclusive     = "cpuset.cpus.exclusive"
	PartitionFile = "cpuset.cpus.partition"
)

// CanPartition reports whether a cgroup at any depth can be a partition's root.
func (f FS) CanPartition() bool {
	if !f.V2 {
		return false
	}
	// The root cgroup lacks the file, but has one that came with it.
	if exists(f.cpuset + "/cpuset.cpus.isolated") {
		return true
	}
	return atTop(f.cpuset, func(dir string) bool { return exists(f.cpuset + dir + "/" + Exclusive) })
}

// Partition reads a cgroup's state.
func (f FS) Partition(dir string) (target.PartitionState, error) {
	state, err := kfile.Read(f.cpuset + dir + "/" + PartitionFile)
	return target.PartitionState(state), err
}

// SetPartition writes a cgroup's state.
func (f FS) SetPartition(dir string, state target.PartitionState) error {
	return kfile.Write(f.cpuset+dir+"/"+PartitionFile, string(state))
}

// Siblings lists the other cgroups that have the same parent.
func (f FS) Siblings(dir string) (siblings []string) {
	parent := path.Dir(dir)
	entries, _ := os.ReadDir(f.cpuset + parent) // a parent that has gone has no children
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != path.Base(dir) {
			siblings = append(siblings, path.Join(parent, entry.Name()))
		}
	}
	return siblings
}

// Make makes a cgroup of v2 with a cpuset, and its parent, unless they are there.
func (f FS) Make(dir string) error {
	if exists(f.cpuset + dir + "/" + CPUs) {
		return nil
	}
	if err := os.MkdirAll(f.cpuset+dir, 0o755); err != nil {
		return err
	}
	return kfile.Write(f.cpuset+path.Dir(dir)+"/cgroup.subtree_control", "+cpuset")
}

// Remove removes a cgroup of v2 that has no process and no child, if it is there.
func (f FS) Remove(dir string) error {
	err := os.Remove(f.cpuset + dir)
	if kfile.Gone(err) {
		return nil
	}
	return err
}
