package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/test/probe/report"
)

// The worker resembles a request handler: mostly asleep, briefly busy.
const (
	wakeSleep = 800 * time.Microsecond
	wakeWork  = 200 * time.Microsecond
)

// measureWakeDelay sleeps in the kernel rather than on a Go timer, so that the
// delay is the kernel scheduler's alone.
func measureWakeDelay(duration time.Duration) (report.WakeDelay, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// By default the kernel may fire a timer 50 µs late on purpose.
	if err := unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0); err != nil {
		return report.WakeDelay{}, fmt.Errorf("set timer slack: %w", err)
	}

	var delays []time.Duration
	for start := time.Now(); len(delays) == 0 || time.Since(start) < duration; {
		sleep := unix.NsecToTimespec(wakeSleep.Nanoseconds())
		asleep := time.Now()
		switch err := unix.Nanosleep(&sleep, nil); {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return report.WakeDelay{}, fmt.Errorf("sleep: %w", err)
		}
		delays = append(delays, time.Since(asleep)-wakeSleep)
		spin(wakeWork)
	}
	slices.Sort(delays)
	n := len(delays)
	return report.WakeDelay{Samples: n, Median: delays[n/2], P99: delays[n*99/100]}, nil
}
