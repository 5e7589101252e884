// Package counters reads what procfs counts of CPUs and threads, for package noise. It turns on
// no tracing, and nothing that it reads interrupts another CPU or locks that CPU's run queue.
package counters

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/noise"
)

// ReadBoot returns what the kernel's parameters keep quiet, on the host under root.
func ReadBoot(root string) noise.Boot {
	read := func(path string) string {
		text, _ := kfile.Read(filepath.Join(root, path)) // a kernel without the feature has no file
		return text
	}
	return noise.ParseBoot(noise.BootFiles{
		Cmdline:  read("proc/cmdline"),
		Present:  read("sys/devices/system/cpu/present"),
		NohzFull: read("sys/devices/system/cpu/nohz_full"),
		Isolated: read("sys/devices/system/cpu/isolated"),
	})
}

func readCPUs(proc string, cpus bitset.Set) (noise.CPUCounters, error) {
	counters := noise.CPUCounters{At: time.Now()}
	var errs [4]error
	counters.Times, errs[0] = load(proc+"/stat", cpus, noise.ParseCPUTimes)
	counters.Interrupts, errs[1] = load(proc+"/interrupts", cpus, noise.ParseTable)
	counters.Softirqs, errs[2] = load(proc+"/softirqs", cpus, noise.ParseTable)
	runs, err := load(proc+"/schedstat", cpus, noise.ParseCPURuns)
	if !errors.Is(err, fs.ErrNotExist) {
		counters.Runs = &runs
		errs[3] = err
	}
	return counters, errors.Join(errs[:]...)
}

func load[T any](path string, cpus bitset.Set, parse func(string, bitset.Set) (T, error)) (value T, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	value, err = parse(string(text), cpus)
	if err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}
