package main

import (
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/test/probe/affinity"
	"github.com/corral-nri/corral/test/probe/report"
)

// reportAndSpin reads the files before anything else, so that a setting that comes late is seen to be missing.
func reportAndSpin(files []string) error {
	start := report.Start{Files: map[string]string{}}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		start.Files[file] = strings.TrimSpace(string(content))
	}
	scheduling, schedulingErr := unix.SchedGetAttr(self, 0)
	cpus, cpusErr := affinity.Of(self)
	if err := errors.Join(schedulingErr, cpusErr); err != nil {
		return err
	}
	start.CPUs = cpus
	start.Policy = scheduling.Policy
	start.Priority = scheduling.Priority
	if err := json.NewEncoder(os.Stdout).Encode(start); err != nil {
		return err
	}
	burn()
	return nil
}

func reportLongestGap(window string) error {
	duration, err := time.ParseDuration(window)
	if err != nil {
		return err
	}
	debug.SetGCPercent(-1)
	if err := holdThread(); err != nil {
		return err
	}
	time.Sleep(leadIn)
	return json.NewEncoder(os.Stdout).Encode(report.Gap{Longest: longestGap(duration)})
}

// longestGap gives Go's scheduler no way in, so that every gap is the kernel's.
//
//go:nosplit
func longestGap(duration time.Duration) (longest time.Duration) {
	last := now()
	for end := last + duration; last < end; {
		gap := now() - last
		last += gap
		longest = max(longest, gap)
	}
	return longest
}

// holdThread keeps the goroutine on its thread for good, and Go's signal for preemption from that thread.
func holdThread() error {
	runtime.LockOSThread()
	var preemption unix.Sigset_t
	preemption.Val[0] = 1 << (unix.SIGURG - 1)
	return unix.PthreadSigmask(unix.SIG_BLOCK, &preemption, nil)
}
