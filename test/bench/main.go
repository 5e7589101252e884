// Command bench takes the measurements that need a real runtime. `make bench` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/corral-nri/corral/test/lab"
)

func main() {
	neighbours := flag.Int("neighbours", 100, "shared containers beside the exclusive one")
	rounds := flag.Int("rounds", 9, "turns that each variant gets")
	window := flag.Duration("window", 2*time.Second, "length of one wake-up measurement")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, *neighbours, *rounds, *window)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, neighbours, rounds int, window time.Duration) error {
	if rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	start, err := inLab(ctx, func(l *lab.Lab) ([]row, error) { return measureStart(ctx, l, neighbours, rounds) })
	if err != nil {
		return err
	}
	wake, err := inLab(ctx, func(l *lab.Lab) ([]row, error) { return measureWake(ctx, l, rounds, window) })
	if err != nil {
		return err
	}
	return printRows(slices.Concat(start, wake))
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
