// Command probe is the lab's only workload, and its pause container.
//
//	probe                 report the placement, then sleep
//	probe burn THREADS    report the placement, then keep that many threads busy
//	probe report          report the main process's placement now (run it with exec)
//	probe wake DURATION   report how late a periodic worker wakes up
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/corral-nri/corral/test/probe/affinity"
	"github.com/corral-nri/corral/test/probe/report"
)

const (
	self        = 0
	mainProcess = 1 // Every lab container has a pid namespace of its own.
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 0:
		return serve(0)
	case len(args) == 2 && args[0] == "burn":
		threads, err := strconv.Atoi(args[1])
		if err != nil {
			return err
		}
		return serve(threads)
	case len(args) == 1 && args[0] == "report":
		return reportPlacement(mainProcess)
	case len(args) == 2 && args[0] == "wake":
		duration, err := time.ParseDuration(args[1])
		if err != nil {
			return err
		}
		delay, err := measureWakeDelay(duration)
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(delay)
	}
	return fmt.Errorf("unknown command %q", args)
}

// serve reports the placement before anything else, then lives until it is stopped.
func serve(busyThreads int) error {
	if err := reportPlacement(self); err != nil {
		return err
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	runtime.GOMAXPROCS(busyThreads + 1)
	for range busyThreads {
		go burn()
	}
	<-stop
	return nil
}

func burn() {
	for {
		spin(time.Hour)
	}
}

func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		continue
	}
}

func reportPlacement(pid int) error {
	cpus, err := affinity.Of(pid)
	if err != nil {
		return err
	}
	placement := report.Placement{CPUs: cpus, Env: map[string]string{}}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "CORRAL_") {
			placement.Env[name] = value
		}
	}
	return json.NewEncoder(os.Stdout).Encode(placement)
}
