package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
)

const (
	loopPods, loopReclaimedPods, loopPodSize = 125, 25, 2
	loopWindow                               = 10 * time.Second
	// Suppression by quota is the dearer kind, as any change of the budget is written to every container.
	loopSection = "colocation: {suppress: {by: quota}, evict: {memory: {}}, burst: {quotaPercent: 300}}"
)

// measureLoop compares the daemon's CPU use with and without a colocation section, on real cgroups.
func measureLoop(ctx context.Context, l *lab.Lab) ([]row, error) {
	fmt.Fprintf(os.Stderr, "Starting %d containers, then measuring the control loop.\n", loopPods*loopPodSize)
	containers, err := fillNode(ctx, l, colocatedPod)
	if err != nil {
		return nil, err
	}
	plain, err := startColocated(ctx, l, "")
	if err != nil {
		return nil, err
	}
	without, err := daemonPercent(plain, func() error { return nil })
	if err != nil {
		return nil, err
	}
	colocated, err := startColocated(ctx, l, loopSection)
	if err != nil {
		return nil, err
	}
	with, err := daemonPercent(colocated, func() error { return checkSuppressed(ctx, containers[0]) })
	if err != nil {
		return nil, err
	}
	return []row{{
		measure:  fmt.Sprintf("daemon with the control loop, %d containers", loopPods*loopPodSize),
		figure:   fmt.Sprintf("%.2f%% of a CPU", with),
		baseline: fmt.Sprintf("%.2f%%, no colocation section", without),
		ratio:    formatRatio(with / without),
		target:   verdict("at most 1% of a CPU", with <= 1),
	}}, nil
}

// A podMaker returns the nth pod of a node, and the resources of each of its containers.
type podMaker func(n int) (lab.PodSpec, lab.Resources)

// colocatedPod makes the first pods reclaimed. The others have a limit, as quota burst watches only those.
func colocatedPod(n int) (lab.PodSpec, lab.Resources) {
	if n < loopReclaimedPods {
		return reclaimed(lab.PodSpec{BestEffort: true}), lab.Resources{}
	}
	resources := lab.Resources{Request: 2, Limit: lab.CPU}
	return lab.PodSpec{Request: loopPodSize * resources.Request, Limit: loopPodSize * resources.Limit}, resources
}

// fillNode starts the pods, and returns one container of each.
func fillNode(ctx context.Context, l *lab.Lab, makePod podMaker) ([]*lab.Container, error) {
	const lanes = 4
	last := make([]*lab.Container, loopPods)
	errs := make([]error, loopPods)
	var starting sync.WaitGroup
	for lane := range lanes {
		starting.Go(func() {
			for n := lane; n < loopPods; n += lanes {
				last[n], errs[n] = runLoopPod(ctx, l, n, makePod)
			}
		})
	}
	starting.Wait()
	return last, errors.Join(errs...)
}

func runLoopPod(ctx context.Context, l *lab.Lab, n int, makePod podMaker) (c *lab.Container, err error) {
	spec, resources := makePod(n)
	spec.Name = fmt.Sprint("pod-", n)
	pod, err := l.RunPod(ctx, spec)
	for i := 0; i < loopPodSize && err == nil; i++ {
		c, err = pod.Run(ctx, lab.ContainerSpec{Name: fmt.Sprint("app-", i), Resources: resources})
	}
	return c, err
}

// daemonPercent returns the share of one CPU that a corral uses once it has settled, and then stops it.
func daemonPercent(corral *lab.Daemon, check func() error) (float64, error) {
	time.Sleep(2500 * time.Millisecond)
	before, beforeErr := cpuTime(corral.Pid())
	time.Sleep(loopWindow)
	after, afterErr := cpuTime(corral.Pid())
	return 100 * float64(after-before) / float64(loopWindow), errors.Join(beforeErr, afterErr, check(), corral.Stop())
}

// checkSuppressed keeps a loop that did nothing from passing for a cheap one.
func checkSuppressed(ctx context.Context, c *lab.Container) error {
	pid, err := c.Pid(ctx)
	if err != nil {
		return err
	}
	quota, err := cgroup.QuotaOf(pid)
	if err == nil && quota == cgroup.Unlimited {
		return fmt.Errorf("%s has no quota, so the control loop is not running", c)
	}
	return err
}
