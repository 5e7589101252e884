package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/opencontainers/cgroups"
)

// Unlimited is the value of a limit that is not set.
const Unlimited = -1

// file says where each cgroup version keeps one value.
type file struct{ controller, v1Name, v2Name string }

var (
	cpuQuota    = file{"cpu", "cpu.cfs_quota_us", "cpu.max"}
	cpusetCPUs  = file{"cpuset", "cpuset.cpus", "cpuset.cpus"}
	memoryLimit = file{"memory", "memory.limit_in_bytes", "memory.max"}
)

// Quota returns the group's CFS quota in microseconds, or Unlimited.
func (g Group) Quota() (int64, error) { return readLimit(cpuQuota.pathIn(g.Path())) }

// QuotaOf returns the CFS quota of a process's cgroup in microseconds, or Unlimited.
func QuotaOf(pid int) (int64, error) { return cpuQuota.limitOf(pid) }

// MemoryLimitOf returns the memory limit of a process's cgroup, in bytes.
func MemoryLimitOf(pid int) (int64, error) { return memoryLimit.limitOf(pid) }

func (f file) pathOf(pid int) (string, error) {
	groups, err := cgroups.ParseCgroupFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err != nil {
		return "", err
	}
	if cgroups.IsCgroup2UnifiedMode() {
		return f.pathIn(groups[""]), nil
	}
	return f.pathIn(groups[f.controller]), nil
}

func (f file) pathIn(group string) string {
	if cgroups.IsCgroup2UnifiedMode() {
		return filepath.Join("/sys/fs/cgroup", group, f.v2Name)
	}
	return filepath.Join("/sys/fs/cgroup", f.controller, group, f.v1Name)
}

func (f file) limitOf(pid int) (int64, error) {
	path, err := f.pathOf(pid)
	if err != nil {
		return 0, err
	}
	return readLimit(path)
}

func readLimit(path string) (int64, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	value, _, _ := strings.Cut(strings.TrimSpace(string(content)), " ")
	if value == "max" {
		return Unlimited, nil
	}
	return strconv.ParseInt(value, 10, 64)
}
