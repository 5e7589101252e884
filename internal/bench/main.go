// Command bench measures corral over an NRI socket, without a container
// runtime. Each figure stands beside a baseline from the same run.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
)

type setup struct {
	corral, noop, dir string
}

func main() {
	var s setup
	flag.StringVar(&s.corral, "corral", "bin/corral", "the corral binary")
	only := flag.String("only", "", "run only the benchmarks that this lists")
	flag.Parse()
	if err := run(&s, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(s *setup, only string) (err error) {
	// Cgroup files are in memory, so their stand-ins are too.
	if s.dir, err = os.MkdirTemp("/dev/shm", "corral-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(s.dir) //nolint:errcheck // a temporary folder
	logrus.SetOutput(io.Discard)
	s.noop = filepath.Join(filepath.Dir(s.corral), "noop")
	build := exec.Command("go", "build", "-o", s.noop, "github.com/corral-nri/corral/internal/bench/noop")
	if build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr; build.Run() != nil {
		return errors.New("cannot build the baseline plugin")
	}
	for _, b := range []struct {
		name string
		run  func(*setup) error
	}{{"allocation", benchAllocation}, {"create", benchCreate}, {"synchronize", benchSynchronize}, {"memory", benchMemory}, {"idle", benchIdle}, {"drift", benchDrift}, {"extender", benchExtender}} {
		if only == "" || slices.Contains(strings.Split(only, ","), b.name) {
			if err := b.run(s); err != nil {
				return fmt.Errorf("%s: %w", b.name, err)
			}
		}
	}
	return nil
}

// interleave takes turns between the subjects, so that noise hits all alike, and returns their medians.
func interleave(rounds int, subjects ...func() (time.Duration, error)) ([]time.Duration, error) {
	samples := make([][]time.Duration, len(subjects))
	for range rounds {
		for i, subject := range subjects {
			took, err := subject()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], took)
		}
	}
	medians := make([]time.Duration, len(subjects))
	for i := range samples {
		slices.Sort(samples[i])
		medians[i] = samples[i][rounds/2]
	}
	return medians, nil
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func printRatio(what string, figure time.Duration, against string, baseline time.Duration, target float64) {
	ratio := float64(figure) / float64(baseline)
	fmt.Printf("%s: %v\n    %s: %v; ratio %.2f; target at most %g: %s\n",
		what, figure.Round(100*time.Nanosecond), against, baseline.Round(100*time.Nanosecond), ratio, target, verdict(ratio <= target))
}
