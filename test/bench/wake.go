package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/probe/report"
)

// measureWake compares a sleeping worker's p99 wake-up delay and a spinning one's longest gap beside CPU hogs, with
// and without the annotation. The request, and so the scheduler weight, is the same.
func measureWake(ctx context.Context, l *lab.Lab, rounds int, window time.Duration) ([]row, error) {
	const hogPods = 4
	host, err := lab.ReadHost()
	if err != nil {
		return nil, err
	}
	if _, err := l.StartCorral(ctx); err != nil {
		return nil, err
	}
	fmt.Fprintf(os.Stderr, "Measuring delays and gaps beside %d hogs, each with a thread for every CPU.\n", hogPods)
	var hog *lab.Container
	for i := range hogPods {
		// Together they request the one CPU that the shared pool is sure to keep.
		spec := lab.PodSpec{Name: fmt.Sprint("hog-", i), Request: lab.CPU / hogPods}
		hog, err = runAlone(ctx, l, spec, "burn", strconv.Itoa(host.CPUs.Size()))
		if err != nil {
			return nil, err
		}
	}

	pinned := worker{pod: exclusivePod("worker")}
	unpinned := worker{pod: lab.PodSpec{Name: "worker", Request: lab.CPU}}
	for range rounds {
		if err := errors.Join(pinned.takeTurn(ctx, l, hog, window), unpinned.takeTurn(ctx, l, hog, window)); err != nil {
			return nil, err
		}
	}
	return []row{
		timeRow("p99 wake-up delay beside hogs", pinned.delays, unpinned.delays, "unpinned", 0),
		timeRow("longest gap of a spinning worker beside hogs", pinned.gaps, unpinned.gaps, "unpinned", 0),
	}, nil
}

// worker is one variant, with its figures by round.
type worker struct {
	pod          lab.PodSpec
	delays, gaps []time.Duration
}

func (w *worker) takeTurn(ctx context.Context, l *lab.Lab, hog *lab.Container, window time.Duration) error {
	app, err := runAlone(ctx, l, w.pod)
	if err != nil {
		return err
	}
	if err := checkPinned(ctx, len(w.pod.Annotations) > 0, app, hog); err != nil {
		return err
	}
	delay, delayErr := app.WakeDelay(ctx, window)
	gap, gapErr := askProbe[report.Gap](ctx, l, app, "gap", window.String())
	w.delays = append(w.delays, delay.P99)
	w.gaps = append(w.gaps, gap.Longest)
	return errors.Join(delayErr, gapErr, app.Pod.Remove(ctx))
}
