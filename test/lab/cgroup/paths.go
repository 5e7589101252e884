package cgroup

import (
	"os"
	"strings"

	"k8s.io/utils/cpuset"
)

// CPUsFileOf returns the file that holds the cpuset of a process's cgroup.
func CPUsFileOf(pid int) (string, error) { return cpusetCPUs.pathOf(pid) }

// QuotaFileOf returns the file that holds the CFS quota of a process's cgroup.
func QuotaFileOf(pid int) (string, error) { return cpuQuota.pathOf(pid) }

// CPUsFile returns the file that holds the group's cpuset.
func (g Group) CPUsFile() string { return cpusetCPUs.pathIn(g.Path()) }

// QuotaFile returns the file that holds the group's CFS quota.
func (g Group) QuotaFile() string { return cpuQuota.pathIn(g.Path()) }

// ReadCPUs reads a kernel list, such as a cpuset file.
func ReadCPUs(file string) (cpuset.CPUSet, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return cpuset.New(), err
	}
	return cpuset.Parse(strings.TrimSpace(string(content)))
}
