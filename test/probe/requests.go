package main

import (
	"encoding/json"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/test/probe/report"
)

// leadIn lets the runtime finish starting the server, which takes it far longer on busy CPUs.
const leadIn = 250 * time.Millisecond

// traffic is an open loop: requests arrive at seeded Poisson times, however late the server is.
type traffic struct {
	duration, work time.Duration
	load           float64
	seed           uint64
}

// serveRequests runs a server with a thread and a queue for each of its CPUs.
func serveRequests(args []string) error {
	var t traffic
	flags := flag.NewFlagSet("requests", flag.ContinueOnError)
	flags.DurationVar(&t.duration, "for", time.Second, "how long requests arrive")
	flags.DurationVar(&t.work, "work", time.Millisecond, "the CPU time of one request")
	flags.Float64Var(&t.load, "load", 0.3, "the busy part of each thread's time")
	flags.Uint64Var(&t.seed, "seed", 1, "the seed of the arrivals")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if t.work <= 0 || t.load <= 0 {
		return errors.New("-work and -load must be positive")
	}

	threads := runtime.NumCPU()
	// The threads never yield to Go's scheduler, so nothing may wait for them to.
	runtime.GOMAXPROCS(threads + 1)
	debug.SetGCPercent(-1)
	latencies := make([][]time.Duration, threads)
	errs := make([]error, threads)
	start := now() + leadIn
	var running sync.WaitGroup
	for i := range threads {
		running.Go(func() { latencies[i], errs[i] = t.handle(start, t.arrivals(i)) })
	}
	running.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	all := slices.Concat(latencies...)
	return json.NewEncoder(os.Stdout).Encode(report.Latency{Requests: all, Work: time.Duration(len(all)) * t.work})
}

func (t traffic) arrivals(thread int) (times []time.Duration) {
	random := rand.New(rand.NewPCG(t.seed, uint64(thread)))
	gap := func() time.Duration { return time.Duration(random.ExpFloat64() * float64(t.work) / t.load) }
	for at := gap(); at < t.duration; at += gap() {
		times = append(times, at)
	}
	return times
}

func (t traffic) handle(start time.Duration, arrivals []time.Duration) ([]time.Duration, error) {
	if err := holdThread(); err != nil {
		return nil, err
	}
	if err := unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	latencies := make([]time.Duration, len(arrivals))
	handleUnpreempted(start, t.work, arrivals, latencies)
	return latencies, nil
}

// handleUnpreempted gives Go's scheduler no way in, so that every delay is the kernel's.
//
//go:nosplit
func handleUnpreempted(start, work time.Duration, arrivals, latencies []time.Duration) {
	// Two readings of the clock that lie further apart mean that the thread was off its CPU.
	const interruption = 20 * time.Microsecond
	for i, offset := range arrivals {
		arrival := start + offset
		last := now()
		for ; last < arrival; last = now() {
			until := syscall.NsecToTimespec(int64(arrival))
			_, _, _ = syscall.RawSyscall6(unix.SYS_CLOCK_NANOSLEEP, unix.CLOCK_MONOTONIC, unix.TIMER_ABSTIME,
				uintptr(unsafe.Pointer(&until)), 0, 0, 0)
		}
		// Not the thread's CPU clock: reading that one lets the kernel reschedule.
		for left := work; left > 0; {
			step := now() - last
			last += step
			if step < interruption {
				left -= step
			}
		}
		latencies[i] = last - arrival
	}
}

//go:nosplit
func now() time.Duration {
	var t syscall.Timespec
	_, _, _ = syscall.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&t)), 0)
	return time.Duration(t.Nano())
}
