// Package cgroup finds containers' cgroups and reads and writes their CPU
// files, on cgroup v1 and v2 and with the cgroupfs and systemd drivers.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// The files that hold lists.
const (
	CPUs = "cpuset.cpus"
	Mems = "cpuset.mems"
)

// NoQuota is the quota of a cgroup that is never throttled.
const NoQuota = target.NoQuota

// FS is a host's cgroup mounts.
type FS struct {
	V2          bool
	cpuset, cpu string
	counters    *kfile.Poller
}

// Open looks at the mounts under a host's root folder.
func Open(hostRoot string) FS {
	root := filepath.Join(hostRoot, "sys/fs/cgroup")
	if !exists(root+"/cpuset") || exists(root+"/cgroup.controllers") {
		return FS{V2: true, cpuset: root, cpu: root}
	}
	cpu := root + "/cpu"
	if !exists(cpu) {
		cpu += ",cpuacct"
	}
	return FS{cpuset: root + "/cpuset", cpu: cpu}
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// CpusetDir returns the folder of a cgroup's cpuset files.
func (f FS) CpusetDir(dir string) string { return f.cpuset + dir }

// CPUDir returns the folder of a cgroup's quota and weight files.
func (f FS) CPUDir(dir string) string { return f.cpu + dir }

// QuotaFile names the file that holds the quota.
func (f FS) QuotaFile() string {
	if f.V2 {
		return "cpu.max"
	}
	return "cpu.cfs_quota_us"
}

// Levels returns a container's cgroup and, where crun runs it in a child of its
// systemd scope, that child. Both levels carry its limits.
func (f FS) Levels(p workload.Cgroup, subgroup string) []string {
	if !strings.HasSuffix(p.Unit, ".scope") {
		return []string{p.Dir}
	}
	// The annotation that names the subgroup is shown even where the runtime ignores it.
	for _, name := range []string{subgroup, "container"} {
		child := path.Join(p.Dir, name)
		if !filepath.IsLocal(name) || child == p.Dir || !exists(f.cpuset+child+"/"+CPUs) {
			continue
		}
		// crun leaves no thread in the scope. Where there is one, the child is the container's own.
		if len(f.Threads(p.Dir)) == 0 {
			return []string{p.Dir, child}
		}
	}
	return []string{p.Dir}
}

// List reads a list file. On cgroup v2, an empty list means the parent's.
func (f FS) List(dir, file string) (bitset.Set, error) {
	text, err := kfile.Read(f.cpuset + dir + "/" + file)
	if err != nil {
		return bitset.Set{}, err
	}
	list, err := bitset.Parse(text)
	if err != nil {
		return list, fmt.Errorf("%s%s/%s: %w", f.cpuset, dir, file, err)
	}
	return list, nil
}

// SetList writes a list file.
func (f FS) SetList(dir, file string, list bitset.Set) error {
	return kfile.Write(f.cpuset+dir+"/"+file, list.String())
}

// Unpin lets a cgroup of v2 follow its parent. Most kernels will not empty the
// list of one that has processes, and then it gets all the online CPUs.
func (f FS) Unpin(dir string, online bitset.Set) error {
	err := f.SetList(dir, CPUs, bitset.Set{})
	if errors.Is(err, unix.ENOSPC) {
		return f.SetList(dir, CPUs, online)
	}
	return err
}

// Writable reports whether a cgroup is there, with a cpuset that corral may write.
func (f FS) Writable(dir string) bool {
	return dir != "" && unix.Access(f.cpuset+dir+"/"+CPUs, unix.W_OK) == nil
}

// IsNamespaceRoot reports whether a cgroup is the root of this process's own
// cgroup namespace, whose files the kernel keeps it from writing.
func (f FS) IsNamespaceRoot(dir string) bool {
	root, rootErr := os.Stat("/sys/fs/cgroup")
	other, otherErr := os.Stat(f.cpuset + dir)
	return rootErr == nil && otherErr == nil && os.SameFile(root, other)
}

// Empty reports whether a cgroup is known to hold no process.
func (f FS) Empty(dir string) bool {
	if f.V2 {
		events, _ := kfile.Read(f.cpuset + dir + "/cgroup.events")
		return strings.Contains(events, "populated 0")
	}
	// cgroup.procs would leave out the processes of other pid namespaces.
	tasks, _ := kfile.Read(f.controller("pids") + dir + "/pids.current")
	return tasks == "0"
}

// Quota reads the CFS quota, in microseconds a period.
func (f FS) Quota(dir string) (int64, error) {
	text, err := kfile.Read(f.cpu + dir + "/" + f.QuotaFile())
	text, _, _ = strings.Cut(text, " ")
	if err != nil || text == "max" {
		return NoQuota, err
	}
	return strconv.ParseInt(text, 10, 64)
}

// Period reads the CFS period, in microseconds.
func (f FS) Period(dir string) int64 {
	file := "cpu.cfs_period_us"
	if f.V2 {
		file = "cpu.max"
	}
	text, _ := kfile.Read(f.cpu + dir + "/" + file)
	period, err := strconv.ParseInt(text[strings.LastIndexByte(text, ' ')+1:], 10, 64)
	if err != nil || period <= 0 {
		return workload.DefaultPeriod
	}
	return period
}

// SetQuota writes the CFS quota, and keeps the period.
func (f FS) SetQuota(dir string, quota int64) error {
	text := strconv.FormatInt(quota, 10)
	if f.V2 {
		if quota == NoQuota {
			text = "max"
		}
		text += " " + strconv.FormatInt(f.Period(dir), 10)
	}
	return kfile.Write(f.cpu+dir+"/"+f.QuotaFile(), text)
}
