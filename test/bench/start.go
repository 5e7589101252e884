package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/corral-nri/corral/test/lab"
)

// variant is corral's --updates mode, or no plugin at all.
type variant string

const (
	noPlugin variant = ""
	direct   variant = "direct"
	reply    variant = "reply"
)

// measureStart times the create and start of one exclusive container. The
// variants take turns beside the same neighbours, each a pod of its own, so
// that a change in the machine's load hits all of them alike.
func measureStart(ctx context.Context, l *lab.Lab, neighbours, rounds int) ([]row, error) {
	if neighbours < 1 {
		return nil, errors.New("-neighbours must be at least 1")
	}
	fmt.Fprintf(os.Stderr, "Starting %d shared pods, then timing %d rounds.\n", neighbours, rounds)
	var neighbour *lab.Container
	for i := range neighbours {
		var err error
		// The smallest request, so that they all fit the reserved core.
		if neighbour, err = runAlone(ctx, l, lab.PodSpec{Name: fmt.Sprint("shared-", i), Request: 2}); err != nil {
			return nil, err
		}
	}

	variants := []variant{noPlugin, direct, reply}
	samples := map[variant][]time.Duration{}
	for round := range rounds {
		for turn := range variants {
			v := variants[(round+turn)%len(variants)]
			took, err := v.takeTurn(ctx, l, neighbour)
			if err != nil {
				return nil, err
			}
			samples[v] = append(samples[v], took...)
		}
	}
	measure := fmt.Sprintf("create and start beside %d shared", neighbours)
	return []row{
		timeRow(measure, median(samples[direct]), median(samples[noPlugin]), "no plugin", 1.2),
		timeRow(measure, median(samples[direct]), median(samples[reply]), "--updates reply", 1.0/8),
	}, nil
}

func (v variant) takeTurn(ctx context.Context, l *lab.Lab, neighbour *lab.Container) (samples []time.Duration, err error) {
	if v != noPlugin {
		corral, startErr := l.StartCorral(ctx, "--updates", string(v))
		if startErr != nil {
			return nil, startErr
		}
		defer func() { err = errors.Join(err, corral.Stop()) }()
	}
	// The fast variants differ by little, so they need more samples; they can afford them.
	starts := 5
	if v == reply {
		starts = 1
	}
	for range starts {
		took, err := v.timeStart(ctx, l, neighbour)
		if err != nil {
			return nil, err
		}
		samples = append(samples, took)
	}
	return samples, nil
}

func (v variant) timeStart(ctx context.Context, l *lab.Lab, neighbour *lab.Container) (time.Duration, error) {
	pod, err := l.RunPod(ctx, exclusivePod("subject"))
	if err != nil {
		return 0, err
	}
	start := time.Now()
	subject, err := pod.Run(ctx, lab.ContainerSpec{Name: "app", Resources: lab.Resources{Request: lab.CPU}})
	took := time.Since(start)
	if err != nil {
		return 0, err
	}
	return took, errors.Join(checkPinned(ctx, v != noPlugin, subject, neighbour), pod.Remove(ctx))
}
