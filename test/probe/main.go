// Command probe is the lab's only workload, and its pause container.
//
//	probe                 report the placement, then sleep
//	probe burn THREADS    report the placement, then keep that many threads busy
//	probe spin FILE...    report the scheduling policy and those files, then keep one thread busy
//	probe hold MIB        take that much memory, report the placement, then sleep
//	probe hugepages FLAGS map and touch hugepages, report the placement, then sleep
//	probe follow          report the placement, and again whenever the CPUs change
//	probe named NAME      the same as plain probe, with a name in the report
//	probe exit STATUS     report the placement, then exit
//	probe cat FILE        print a file
//	probe report          report the main process's placement now (run it with exec)
//	probe wake DURATION   report how late a periodic worker wakes up
//	probe gap DURATION    report the longest time that a spinning worker loses
//	probe requests FLAGS  serve seeded requests, and report their latencies
//	probe old-kernel VARIABLE=VALUE PROGRAM
//	                      become a program that takes the kernel for Linux 2.6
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
		return serve("", 0)
	case len(args) == 2 && args[0] == "named":
		return serve(args[1], 0)
	case len(args) == 2 && args[0] == "hold":
		return hold(args[1])
	case len(args) == 2 && args[0] == "exit":
		return reportAndExit(args[1])
	case len(args) == 2 && args[0] == "cat":
		content, err := os.ReadFile(args[1])
		if err != nil {
			return err
		}
		_, err = os.Stdout.Write(content)
		return err
	case len(args) == 2 && args[0] == "burn":
		threads, err := strconv.Atoi(args[1])
		if err != nil {
			return err
		}
		return serve("", threads)
	case args[0] == "spin":
		return reportAndSpin(args[1:])
	case len(args) == 2 && args[0] == "gap":
		return reportLongestGap(args[1])
	case args[0] == "hugepages":
		return holdHugepages(args[1:])
	case len(args) == 1 && args[0] == "follow":
		return reportChanges()
	case len(args) == 3 && args[0] == "old-kernel":
		return becomeOnOldKernel(args[1], args[2])
	case args[0] == "requests":
		return serveRequests(args[1:])
	case len(args) == 1 && args[0] == "report":
		return reportPlacement("", mainProcess)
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
func serve(name string, busyThreads int) error {
	if err := reportPlacement(name, self); err != nil {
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

func reportAndExit(status string) error {
	code, err := strconv.Atoi(status)
	if err != nil {
		return err
	}
	if err := reportPlacement("", self); err != nil {
		return err
	}
	os.Exit(code)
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

func reportPlacement(name string, pid int) error {
	cpus, err := affinity.Of(pid)
	if err != nil {
		return err
	}
	placement := report.Placement{Name: name, CPUs: cpus, Env: map[string]string{}}
	for _, entry := range os.Environ() {
		key, value, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(key, "CORRAL_") || strings.HasSuffix(key, "_CPUS") || key == "CPU_POOLS" {
			placement.Env[key] = value
		}
	}
	return json.NewEncoder(os.Stdout).Encode(placement)
}
