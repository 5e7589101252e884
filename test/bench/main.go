// Command bench takes the measurements that need a real runtime. `make bench` runs it.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/corral-nri/corral/test/lab"
)

type settings struct {
	only               string
	neighbours, rounds int
	window, work       time.Duration
}

type benchmark func() ([]row, error)

func main() {
	var s settings
	flag.StringVar(&s.only, "only", "",
		"run only the benchmarks that this lists, of start, claim, wake, latency, suppress, loop, widen and locality")
	flag.IntVar(&s.neighbours, "neighbours", 100, "shared containers beside the exclusive one")
	flag.IntVar(&s.rounds, "rounds", 9,
		"turns of each variant of wake and claim; those of latency get up to four times as many, and those of start six")
	flag.DurationVar(&s.window, "window", 2*time.Second, "length of one measurement of wake")
	flag.DurationVar(&s.work, "work", time.Millisecond, "CPU time of one of the server's requests")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, s)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) error {
	if s.rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	onRuntime := func(measure func(*lab.Lab) ([]row, error)) benchmark {
		return func() ([]row, error) { return inLab(ctx, measure) }
	}
	benchmarks := map[string]benchmark{
		"start":    onRuntime(func(l *lab.Lab) ([]row, error) { return measureStart(ctx, l, s.neighbours, s.rounds) }),
		"claim":    func() ([]row, error) { return measureClaim(ctx, s.rounds) },
		"wake":     onRuntime(func(l *lab.Lab) ([]row, error) { return measureWake(ctx, l, s.rounds, s.window) }),
		"latency":  onRuntime(func(l *lab.Lab) ([]row, error) { return measureLatency(ctx, l, s.rounds, s.work) }),
		"suppress": onRuntime(func(l *lab.Lab) ([]row, error) { return measureSuppression(ctx, l) }),
		"loop":     onRuntime(func(l *lab.Lab) ([]row, error) { return measureLoop(ctx, l) }),
		"widen":    onRuntime(func(l *lab.Lab) ([]row, error) { return measureWidening(ctx, l) }),
		"locality": onRuntime(func(l *lab.Lab) ([]row, error) { return measureLocalityLoop(ctx, l) }),
	}
	names := strings.Split(cmp.Or(s.only, "start,claim,wake,latency,suppress,loop,widen,locality"), ",")
	for _, name := range names {
		if benchmarks[name] == nil {
			return fmt.Errorf("-only: no benchmark is named %q", name)
		}
	}
	var rows []row
	for _, name := range names {
		measured, err := benchmarks[name]()
		if err != nil {
			return errors.Join(fmt.Errorf("%s: %w", name, err), printRows(rows))
		}
		rows = append(rows, measured...)
	}
	return printRows(rows)
}

// inLab gives a measurement a runtime of its own.
func inLab(ctx context.Context, measure func(*lab.Lab) ([]row, error)) (rows []row, err error) {
	opts, err := lab.OptionsFromEnv()
	if err != nil {
		return nil, err
	}
	opts.DirectCRI = true
	l, err := lab.New(opts)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	if _, err := l.StartRuntime(ctx); err != nil {
		return nil, err
	}
	return measure(l)
}
