package scrape

import (
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

var started = time.Now()

// process adds the metrics that every client of Prometheus gives. It leaves out those that it cannot read.
func (p Page) process() {
	gauge := func(name, help string, value float64) { p.Gauge("process_"+name, help, value) }
	gauge("start_time_seconds", "Start time of the process since unix epoch in seconds.", float64(started.Unix()))
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err == nil {
		gauge("max_fds", "Maximum number of open file descriptors.", float64(limit.Cur))
	}
	if err := unix.Getrlimit(unix.RLIMIT_AS, &limit); err == nil {
		gauge("virtual_memory_max_bytes", "Maximum amount of virtual memory available in bytes.", float64(limit.Cur))
	}
	self, err := procfs.Self()
	if err != nil {
		return
	}
	if open, err := self.FileDescriptorsLen(); err == nil {
		gauge("open_fds", "Number of open file descriptors.", float64(open))
	}
	stat, err := self.Stat()
	if err != nil {
		return
	}
	p.Counter("process_cpu_seconds_total", "Total user and system CPU time spent in seconds.", stat.CPUTime())
	gauge("resident_memory_bytes", "Resident memory size in bytes.", float64(stat.ResidentMemory()))
	gauge("virtual_memory_bytes", "Virtual memory size in bytes.", float64(stat.VirtualMemory()))
}
