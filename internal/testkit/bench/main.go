// Command bench measures corral over an NRI socket, without a container
// runtime. Each figure stands beside a baseline from the same run.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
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
	tuning            bool
}

func main() {
	var s setup
	flag.StringVar(&s.corral, "corral", "bin/corral", "the corral binary")
	flag.BoolVar(&s.tuning, "tuning", false, "replay the half of the trace that locality is tuned on")
	only := flag.String("only", "", "run only the benchmarks that this lists")
	flag.Parse()
	if err := run(&s, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(s *setup, only string) (err error) {
	// Cgroup files are in memory, so their stand-ins are too.
	s.dir, err = os.MkdirTemp("/dev/shm", "corral-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(s.dir) //nolint:errcheck // a temporary folder
	logrus.SetOutput(io.Discard)
	s.noop = filepath.Join(filepath.Dir(s.corral), "noop")
	build := exec.Command("go", "build", "-o", s.noop, "github.com/corral-nri/corral/internal/testkit/bench/noop")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	build.Stderr = os.Stderr
	if build.Run() != nil {
		return errors.New("cannot build the baseline plugin")
	}
	for _, b := range []struct {
		name string
		run  func(*setup) error
	}{
		{"allocation", benchAllocation},
		{"create", benchCreate},
		{"neighbours", benchNeighbours},
		{"scrape", benchScrape},
		{"synchronize", benchSynchronize},
		{"memory", benchMemory},
		{"idle", benchIdle},
		{"drift", benchDrift},
		{"extender", benchExtender},
		{"webhook", benchWebhook},
		{"kubectl", benchKubectl},
		{"locality", benchLocality},
	} {
		if only == "" || slices.Contains(strings.Split(only, ","), b.name) {
			if err := b.run(s); err != nil {
				return fmt.Errorf("%s: %w", b.name, err)
			}
		}
	}
	return nil
}

// interleave takes turns between a subject and its baseline, so that noise hits both alike.
func interleave(rounds int, subject, baseline func() (time.Duration, error)) (comparison, error) {
	var c comparison
	for range rounds {
		figure, err := subject()
		if err != nil {
			return c, err
		}
		base, err := baseline()
		if err != nil {
			return c, err
		}
		c.figures = append(c.figures, figure)
		c.baselines = append(c.baselines, base)
	}
	return c, nil
}

// A comparison has two times for each round.
type comparison struct{ figures, baselines []time.Duration }

// print gives the median of the rounds' ratios, with its 95% confidence interval by ranks.
func (c comparison) print(what, against string, target float64) {
	ratios := make([]float64, len(c.figures))
	for round, figure := range c.figures {
		ratios[round] = figure.Seconds() / c.baselines[round].Seconds()
	}
	slices.Sort(ratios)
	middle := len(ratios) / 2
	reach := min(middle-1, int(math.Ceil(0.98*math.Sqrt(float64(len(ratios))))))
	fmt.Printf("%s: %v\n    %s: %v; ratio %.2f (%.2f to %.2f); target at most %g: %s\n",
		what, median(c.figures), against, median(c.baselines),
		ratios[middle], ratios[middle-reach], ratios[middle+reach], target, verdict(ratios[middle] <= target))
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2].Round(100 * time.Nanosecond)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
