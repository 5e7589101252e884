package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/host/counters"
	"github.com/corral-nri/corral/internal/noise"
)

const (
	shortestPause = 10 * time.Millisecond
	// longestWatch bounds the memory, which grows with each thread that comes and goes.
	longestWatch = 10 * time.Minute
)

// A schedule says when the samples of a watch are taken.
type schedule struct{ duration, interval time.Duration }

func noiseCommand() *cobra.Command {
	var when schedule
	cmd := &cobra.Command{
		Use:   "noise [NAMESPACE/]POD[/CONTAINER]",
		Short: "Watch a pod's CPUs, and name what else runs there",
		Args:  oneArgument("a pod or a container"),
	}
	flags := &hostFlags{cmd: cmd}
	stateDirFlag(cmd, &flags.stateDir)
	hostRootFlag(cmd, &flags.given.HostRoot)
	cmd.Flags().DurationVar(&when.duration, "duration", 10*time.Second, "how long to watch")
	cmd.Flags().DurationVar(&when.interval, "interval", 100*time.Millisecond, "the pause between two samples")
	output := outputFlag(cmd)
	completeContainers(cmd, &flags.stateDir)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := when.check(); err != nil {
			return usageError(cmd, err)
		}
		report, err := watchNoise(cmd.Context(), flags, args[0], when)
		if err != nil {
			return err
		}
		return show(cmd, output, report, render.Noise)
	}
	return cmd
}

func (s schedule) check() error {
	if s.duration < shortestInterval || s.duration > longestWatch {
		return fmt.Errorf("--duration must be from %s to %.0fm", shortestInterval, longestWatch.Minutes())
	}
	if s.interval < shortestPause {
		return fmt.Errorf("--interval must be %s or more", shortestPause)
	}
	return nil
}

// pauses returns a function that waits for the next sample, and reports whether another follows.
// The time runs from its first call, and a context that is done ends it early.
func (s schedule) pauses(ctx context.Context) func() bool {
	var end <-chan time.Time
	return func() bool {
		if end == nil {
			end = time.After(s.duration)
		}
		select {
		case <-time.After(s.interval):
			return true
		case <-end:
		case <-ctx.Done():
		}
		return false
	}
}

func watchNoise(ctx context.Context, flags *hostFlags, query string, when schedule) (noise.Report, error) {
	before, err := fetchReport(ctx, flags.stateDir)
	if err != nil {
		return noise.Report{}, err
	}
	pod, err := choosePod(before, query)
	if err != nil {
		return noise.Report{}, err
	}
	subject := pod.subject()
	root := flags.hostRoot(before.Paths)
	limits := pod.lacks()
	if err := counters.KeepOff(subject.Watched()); err != nil {
		limits = append(limits, fmt.Sprintf("This command shared the CPUs, and is part of the noise: %v.", err))
	}

	interruptible, stop := untilSignal(ctx)
	defer stop()
	watch, err := counters.Watch(root, subject.Watched(), when.pauses(interruptible))
	if err != nil {
		return noise.Report{}, fmt.Errorf("cannot read the host's counters; --host-root must have its proc: %w", err)
	}

	containers := containersOf(before)
	after, err := fetchReport(ctx, flags.stateDir)
	if err == nil {
		containers = append(containers, containersOf(after)...)
		err = pod.checkUnchanged(after, query)
	}
	if err != nil {
		limits = append(limits, fmt.Sprintf("The pod may not have been on these CPUs all the time: %v.", err))
	}
	report := noise.Attribute(watch, subject, containers, pod.settings(counters.ReadBoot(root)))
	report.Limits = append(report.Limits, limits...)
	return report, nil
}
