package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/corral-nri/corral/test/lab"
)

const (
	localityPeriod = time.Second
	widenTrials    = 5
)

// measureWidening times how long a pod on one cache waits for the other, once it gets busy.
func measureWidening(ctx context.Context, l *lab.Lab) ([]row, error) {
	fmt.Fprintln(os.Stderr, "Timing how fast a busy pod is widened.")
	m, err := newTwoCaches(l)
	if err != nil {
		return nil, err
	}
	// Each trial has a pod of its own, which spares it the slow narrowing.
	burners := make([]burner, widenTrials)
	for n := range burners {
		spec := lab.PodSpec{Name: fmt.Sprint("burner-", n), Request: lab.CPU / 10}
		burners[n], err = newBurner(ctx, l, spec, m.host.CPUs.Size())
		if err != nil {
			return nil, err
		}
	}
	if _, err := m.startCorral(ctx, "l3"); err != nil {
		return nil, err
	}
	took := make([]time.Duration, widenTrials)
	for n, b := range burners {
		if err := m.waitNarrowed(ctx, b.Container); err != nil {
			return nil, err
		}
		// The wait before this one ended at a step, so the trials are spread over the period.
		time.Sleep(localityPeriod + localityPeriod*time.Duration(n)/widenTrials)
		took[n], err = timeWidening(m, b)
		if err != nil {
			return nil, err
		}
	}
	slowest := slices.Max(took)
	return []row{{
		measure:  "slowest widening of a busy pod",
		figure:   formatTime(slowest),
		baseline: formatTime(localityPeriod) + ", one period",
		ratio:    formatRatio(slowest.Seconds() / localityPeriod.Seconds()),
		target:   verdict("at most 2", slowest <= 2*localityPeriod),
	}}, nil
}

func timeWidening(m twoCaches, b burner) (took time.Duration, err error) {
	if err := m.checkOnOneCache(b.pid); err != nil {
		return 0, fmt.Errorf("the pod was widened before its load began, as on a busy machine: %w", err)
	}
	began := time.Now()
	if err := b.resume(); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, b.pause()) }()
	for time.Since(began) < 10*localityPeriod {
		cpus, err := cpusOf(b.pid)
		if err != nil || cpus.Equals(m.host.CPUs) {
			return time.Since(began), err
		}
		time.Sleep(5 * time.Millisecond)
	}
	return 0, fmt.Errorf("%s was not widened in 10 periods", b)
}

// measureLocalityLoop compares the daemon's CPU use with and without locality, on real cgroups.
func measureLocalityLoop(ctx context.Context, l *lab.Lab) ([]row, error) {
	fmt.Fprintf(os.Stderr, "Starting %d containers, then measuring the locality loop.\n", loopPods*loopPodSize)
	m, err := newTwoCaches(l)
	if err != nil {
		return nil, err
	}
	containers, err := fillNode(ctx, l, unlimitedPod)
	if err != nil {
		return nil, err
	}
	plain, err := m.startCorral(ctx, "none")
	if err != nil {
		return nil, err
	}
	without, err := daemonPercent(plain, func() error { return nil })
	if err != nil {
		return nil, err
	}
	local, err := m.startCorral(ctx, "l3")
	if err != nil {
		return nil, err
	}
	// A loop that has stopped measuring widens every pod, so it cannot pass for a cheap one.
	narrowed := func() error { return m.waitNarrowed(ctx, containers...) }
	if err := narrowed(); err != nil {
		return nil, err
	}
	with, err := daemonPercent(local, narrowed)
	if err != nil {
		return nil, err
	}
	return []row{{
		measure:  fmt.Sprintf("daemon with locality, %d containers", loopPods*loopPodSize),
		figure:   fmt.Sprintf("%.2f%% of a CPU", with),
		baseline: fmt.Sprintf("%.2f%%, no locality", without),
		ratio:    formatRatio(with / without),
		target:   verdict("at most 0.5% of a CPU", with <= 0.5),
	}}, nil
}

func unlimitedPod(int) (lab.PodSpec, lab.Resources) {
	resources := lab.Resources{Request: 2}
	return lab.PodSpec{Request: loopPodSize * resources.Request}, resources
}
