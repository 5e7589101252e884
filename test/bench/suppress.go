package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
)

const (
	suppressPeriod  = 500 * time.Millisecond
	suppressPercent = 65
	suppressTrials  = 4
)

var errShrunkEarly = errors.New("the batch work was suppressed before the service's load began; is the machine busy?")

// reaction times how long batch work takes to give way to a service.
type reaction struct {
	lab     *lab.Lab
	host    lab.Host
	service burner
	// room is the CPUs that the batch work may keep once it has given way.
	room float64
}

func measureSuppression(ctx context.Context, l *lab.Lab) ([]row, error) {
	host, err := lab.ReadHost()
	if err != nil {
		return nil, err
	}
	load := host.CPUs.Size() / 2
	request := lab.MilliCPU(load) * lab.CPU
	service, err := newBurner(ctx, l, lab.PodSpec{Name: "service", Request: request}, load)
	err = errors.Join(err, host.CheckRoom(), weighLikeKubelet(l, host, request))
	if err != nil {
		return nil, err
	}
	// A first, partial step does not count: nine tenths of the load must have been made room for.
	r := reaction{l, host, service, float64(host.CPUs.Size())*suppressPercent/100 - 0.9*float64(load)}

	fmt.Fprintln(os.Stderr, "Timing how fast batch work gives way to a service.")
	var rows []row
	for _, by := range []string{"cpuset", "quota"} {
		var took []time.Duration
		for spoilt := 0; len(took) < suppressTrials; {
			d, err := r.trial(ctx, by, suppressPeriod*time.Duration(len(took))/suppressTrials)
			switch {
			case errors.Is(err, errShrunkEarly) && spoilt < 3*suppressTrials:
				spoilt++
			case err != nil:
				return nil, err
			default:
				took = append(took, d)
			}
		}
		slowest := slices.Max(took)
		rows = append(rows, row{
			measure:  "slowest suppression by " + by,
			figure:   formatTime(slowest),
			baseline: formatTime(suppressPeriod) + ", one period",
			ratio:    formatRatio(slowest.Seconds() / suppressPeriod.Seconds()),
			target:   verdict("at most 2", slowest <= 2*suppressPeriod),
		})
	}
	return rows, nil
}

// trial starts the load at a phase of the control period. A new corral and hog spare it the slow growth back.
func (r reaction) trial(ctx context.Context, by string, phase time.Duration) (took time.Duration, err error) {
	hog, err := newBurner(ctx, r.lab, reclaimed(lab.PodSpec{Name: "hog", BestEffort: true}), r.host.CPUs.Size())
	if err != nil {
		return 0, err
	}
	corral, err := startColocated(ctx, r.lab, fmt.Sprintf(
		"colocation: {period: %v, suppress: {percent: %d, by: %s, minCPUs: 1}}", suppressPeriod, suppressPercent, by))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, r.service.pause(), hog.Pod.Remove(ctx), corral.Stop()) }()
	if err := hog.resume(); err != nil {
		return 0, err
	}
	time.Sleep(2*suppressPeriod + phase)
	shrunkEarly, err := r.gaveWay(hog, by)
	if err != nil {
		return 0, err
	}
	if shrunkEarly {
		return 0, errShrunkEarly
	}

	began := time.Now()
	if err := r.service.resume(); err != nil {
		return 0, err
	}
	for time.Since(began) < 20*suppressPeriod {
		if shrunk, err := r.gaveWay(hog, by); shrunk || err != nil {
			return time.Since(began), err
		}
		time.Sleep(5 * time.Millisecond)
	}
	return 0, fmt.Errorf("the batch %s did not shrink to %.2f CPUs in 20 periods", by, r.room)
}

func (r reaction) gaveWay(hog burner, by string) (bool, error) {
	if by == "quota" {
		quota, err := cgroup.QuotaOf(hog.pid)
		return quota != cgroup.Unlimited && float64(quota)/cgroup.Period <= r.room, err
	}
	cpus, err := cpusOf(hog.pid)
	core := float64(r.host.Cores[0].Size())
	return !cpus.IsEmpty() && float64(cpus.Size()) <= math.Ceil(r.room/core)*core, err
}
