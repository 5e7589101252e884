package cgroup

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/corral-nri/corral/internal/host/kfile"
)

// controller returns the mount of one of cgroup v1's other controllers.
func (f FS) controller(name string) string {
	if f.V2 || name == "cpuacct" && strings.HasSuffix(f.cpu, name) {
		return f.cpu
	}
	return filepath.Dir(f.cpu) + "/" + name
}

// PolledBy returns the same mounts, with their counters read through a poller.
func (f FS) PolledBy(p *kfile.Poller) FS {
	f.counters = p
	return f
}

func (f FS) statistic(file, name string) (int64, error) {
	text, err := f.counters.Read(file)
	if err != nil {
		return 0, err
	}
	return statisticIn(text, file, name)
}

func statisticIn(text, file, name string) (int64, error) {
	for line := range strings.SplitSeq(text, "\n") {
		if key, value, _ := strings.Cut(line, " "); key == name {
			return strconv.ParseInt(value, 10, 64)
		}
	}
	return 0, fmt.Errorf("%s has no %s", file, name)
}

// CPUTime returns all the time that a cgroup has run.
func (f FS) CPUTime(dir string) (time.Duration, error) {
	if f.V2 {
		microseconds, err := f.statistic(f.cpu+dir+"/cpu.stat", "usage_usec")
		return time.Duration(microseconds) * time.Microsecond, err
	}
	text, err := f.counters.Read(f.controller("cpuacct") + dir + "/cpuacct.usage")
	if err != nil {
		return 0, err
	}
	nanoseconds, err := strconv.ParseInt(text, 10, 64)
	return time.Duration(nanoseconds), err
}

// Throttles counts the periods in which a cgroup has run out of quota.
func (f FS) Throttles(dir string) (int64, error) {
	return f.statistic(f.cpu+dir+"/cpu.stat", "nr_throttled")
}

// CPUStat is all the time that a cgroup has run, and how often it was throttled.
type CPUStat struct {
	Time      time.Duration
	Throttles int64 // 0 on cgroup v1, where it would take a second file
}

// CPUStat reads one file.
func (f FS) CPUStat(dir string) (CPUStat, error) {
	if !f.V2 {
		cpuTime, err := f.CPUTime(dir)
		return CPUStat{Time: cpuTime}, err
	}
	file := f.cpu + dir + "/cpu.stat"
	text, err := f.counters.Read(file)
	if err != nil {
		return CPUStat{}, err
	}
	microseconds, err := statisticIn(text, file, "usage_usec")
	throttles, _ := statisticIn(text, file, "nr_throttled") // it has none without the cpu controller
	return CPUStat{Time: time.Duration(microseconds) * time.Microsecond, Throttles: throttles}, err
}

// CPUWaiting returns all the time in which some thread of a cgroup has waited for a CPU. That takes cgroup v2 and PSI.
func (f FS) CPUWaiting(dir string) (time.Duration, error) {
	text, err := f.counters.Read(f.cpu + dir + "/cpu.pressure")
	if err != nil {
		return 0, err
	}
	some, _, _ := strings.Cut(text, "\n")
	_, total, _ := strings.Cut(some, "total=")
	microseconds, err := strconv.ParseInt(total, 10, 64)
	return time.Duration(microseconds) * time.Microsecond, err
}

// MemoryUse returns a cgroup's memory, less the page cache.
func (f FS) MemoryUse(dir string) (int64, error) {
	name := "total_rss"
	if f.V2 {
		name = "anon"
	}
	return f.statistic(f.controller("memory")+dir+"/memory.stat", name)
}

// Threads lists the ids of a cgroup's own threads.
func (f FS) Threads(dir string) []string {
	name := "/tasks"
	if f.V2 {
		name = "/cgroup.threads"
	}
	text, _ := kfile.Read(f.cpu + dir + name) // one that has gone has none
	return strings.Fields(text)
}
