package observer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Host holds the settings that decide where the host's own work runs, by the name of a file or a thread.
type Host map[string]string

var hostFiles = []string{
	"/proc/irq/default_smp_affinity",
	"/proc/irq/*/smp_affinity_list",
	"/proc/sys/kernel/watchdog_cpumask",
	"/proc/sys/net/core/rps_default_mask",
	"/sys/class/net/*/queues/rx-*/rps_cpus",
	"/sys/devices/system/cpu/cpu*/power/pm_qos_resume_latency_us",
	"/sys/devices/virtual/workqueue/cpumask*",
	"/sys/devices/virtual/workqueue/*/cpumask",
	"/sys/fs/cgroup/cpuset.cpus.*",
	"/sys/fs/cgroup/*/cpuset.cpus.exclusive",
	"/sys/fs/cgroup/*/cpuset.cpus.partition",
}

// RecordHost reads those settings.
func RecordHost() (Host, error) {
	host := Host{}
	for _, pattern := range hostFiles {
		files, _ := filepath.Glob(pattern) // The patterns are sound.
		if len(files) == 0 {
			return nil, fmt.Errorf("no file matches %s", pattern)
		}
		for _, file := range files {
			content, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			host[file] = strings.TrimSpace(string(content))
		}
	}
	ids, err := kernelThreads()
	for _, id := range append(ids, "1") {
		host.addThread(id)
	}
	return host, err
}

// addThread leaves out a thread that has ended, and the workqueues' workers, which come and go with the work.
func (h Host) addThread(id string) {
	status, err := os.ReadFile("/proc/" + id + "/status")
	if err != nil {
		return
	}
	fields := map[string]string{}
	for line := range strings.Lines(string(status)) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	if !strings.HasPrefix(fields["Name"], "kworker/") {
		h[fmt.Sprintf("the affinity of %s (%s)", fields["Name"], id)] = fields["Cpus_allowed_list"]
	}
}

// Changes lists the settings that now differ. Network devices and threads that have come or gone are no change.
func (h Host) Changes(now Host) (changes []string) {
	for name, from := range h {
		if to, ok := now[name]; ok && to != from {
			changes = append(changes, fmt.Sprintf("%s: %q, was %q", name, to, from))
		}
	}
	slices.Sort(changes)
	return changes
}
