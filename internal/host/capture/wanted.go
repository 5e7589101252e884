package capture

import (
	"bytes"
	"regexp"
)

// A want names entries of one sort of folder. Both may have a shell's wildcards.
type want struct {
	dir   string
	names []string
	keep  func(content []byte) []byte // the part of a file that is recorded
}

const (
	cpuDir    = "sys/devices/system/cpu"
	nodeDir   = "sys/devices/system/node"
	cgroupDir = "sys/fs/cgroup"
	gpuDir    = "proc/driver/nvidia/gpus/*"
)

// wanted is all that is recorded of sysfs and procfs, besides the numa_node of each folder on the way. Whatever
// package topology or tuning.Unsupported comes to read must be added here.
var wanted = []want{
	{cpuDir, []string{"online", "present", "isolated", "nohz_full", "cpu[0-9]*"}, whole},
	{cpuDir + "/cpu[0-9]*", []string{"online", "cpu_capacity"}, whole},
	{cpuDir + "/cpu[0-9]*/topology", []string{"*_siblings", "*_siblings_list", "core_cpus*", "package_cpus*"}, whole},
	{cpuDir + "/cpu[0-9]*/cache/index*", []string{"level", "shared_cpu_list", "shared_cpu_map"}, whole},
	{cpuDir + "/cpu[0-9]*/cpufreq", []string{"cpuinfo_max_freq", "scaling_available_governors"}, whole},
	{cpuDir + "/cpu[0-9]*", []string{"cpufreq/scaling_governor", "power/pm_qos_resume_latency_us"}, nothing},
	{"sys/devices", []string{"cpu_core/cpus", "cpu_atom/cpus"}, whole},

	{nodeDir, []string{"online", "possible", "has_*", "node[0-9]*"}, whole},
	{nodeDir + "/node[0-9]*", []string{"cpulist", "cpumap", "cpu[0-9]*", "distance"}, whole},
	{nodeDir + "/node[0-9]*", []string{"meminfo"}, linesWith("MemTotal:")},
	{nodeDir + "/node[0-9]*/hugepages/*", []string{"nr_hugepages", "free_hugepages"}, whole},
	{nodeDir + "/node[0-9]*/access[01]/initiators", []string{"node[0-9]*", "read_*"}, whole},
	{"sys/devices/virtual/memory_tiering/*", []string{"nodelist"}, whole},
	{"sys/bus/dax/devices/*", []string{"target_node"}, whole},

	{"sys/bus/pci/devices", []string{"*"}, nothing},
	{"sys/bus/pci/devices/*", []string{"class", "vendor"}, whole},
	{"sys/bus/pci/devices/*", []string{"physfn", "virtfn*", "net/*", "virtio*/net/*"}, nothing},
	{"sys/class/net", []string{"*", "*/device", "*/lower_*"}, nothing},
	{gpuDir, []string{"information"}, linesWith("Device Minor:")},
	{gpuDir, []string{"numa_status"}, linesWith("Node:")},

	{cgroupDir, []string{"cgroup.controllers"}, whole},
	{cgroupDir, []string{"cpuset/cpuset.cpus", "cpuset.cpus.isolated", "cpu", "cpu*/cpu.cfs_burst_us"}, nothing},
	{cgroupDir, []string{"cpuset.cpus.exclusive", "cpu.max.burst", "memory.min"}, nothing},
	{cgroupDir + "/*", []string{"cpuset.cpus.exclusive", "cpu.max.burst", "memory.min"}, nothing},
	{"sys/fs/resctrl", []string{"info"}, nothing},
	{"sys/devices/virtual/workqueue", []string{"cpumask"}, nothing},
	{"proc/irq", []string{"default_smp_affinity"}, nothing},
	{"proc/sys/kernel", []string{"osrelease"}, whole},
	{"proc", []string{"cmdline"}, quietParameters},
}

// namedByMAC matches the paths of an interface that udev has named after its hardware address.
var namedByMAC = regexp.MustCompile(`[/_](en|wl|ww)x[[:xdigit:]]{12}\b`)

func whole(content []byte) []byte { return content }

// nothing is for a file that only needs to be there.
func nothing([]byte) []byte { return nil }

var quietParameter = regexp.MustCompile(`^"?(nohz[_-]full|rcu[_-]nocbs|isolcpus)=`)

// quietParameters leaves out the rest of the kernel's command line, which can name the host and its disks.
func quietParameters(cmdline []byte) []byte {
	var kept [][]byte
	for word := range bytes.FieldsSeq(cmdline) {
		if string(word) == "--" {
			break // the rest is for init
		}
		if quietParameter.Match(word) {
			kept = append(kept, word)
		}
	}
	return bytes.Join(kept, []byte(" "))
}

func linesWith(word string) func([]byte) []byte {
	return func(content []byte) (kept []byte) {
		for line := range bytes.Lines(content) {
			if bytes.Contains(line, []byte(word)) {
				kept = append(kept, line...)
			}
		}
		return kept
	}
}
