package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/probe/report"
)

const (
	batchPods    = 2
	serverWindow = 1500 * time.Millisecond
	// The reclaimed hogs are close to their target, and get this many times the rounds, for a narrow interval.
	closerLook = 4
)

// company is what runs beside the server, with each round's results.
type company struct {
	name string
	pod  lab.PodSpec
	// rounds is how many of the first rounds it takes part in.
	rounds int
	hogs   []burner
	p99    []time.Duration
	// share is the hogs' part of the CPU time that the server left.
	share []float64
}

// measureLatency compares a server's p99 alone and beside each kind of hog.
func measureLatency(ctx context.Context, l *lab.Lab, rounds int, work time.Duration) ([]row, error) {
	host, err := lab.ReadHost()
	if err != nil {
		return nil, err
	}
	half := lab.MilliCPU(host.CPUs.Size()) * lab.CPU / 2
	// No suppression: its purpose is to keep the batch work from a part of the idle CPU.
	if _, err := startColocated(ctx, l, ""); err != nil {
		return nil, err
	}
	server, err := runAlone(ctx, l, lab.PodSpec{Name: "server", Request: half})
	if err != nil {
		return nil, err
	}
	burstable := lab.PodSpec{Request: half / 2 / batchPods}
	bestEffort := lab.PodSpec{BestEffort: true}
	companies := []*company{
		{name: "alone", rounds: closerLook * rounds},
		{name: "unmanaged Burstable", rounds: rounds, pod: burstable},
		{name: "reclaimed Burstable", rounds: closerLook * rounds, pod: reclaimed(burstable)},
		{name: "unmanaged BestEffort", rounds: rounds, pod: bestEffort},
		{name: "reclaimed BestEffort", rounds: closerLook * rounds, pod: reclaimed(bestEffort)},
	}
	for i, c := range companies[1:] {
		for n := range batchPods {
			c.pod.Name = fmt.Sprintf("hog-%d-%d", i, n)
			hog, err := newBurner(ctx, l, c.pod, host.CPUs.Size())
			if err != nil {
				return nil, err
			}
			c.hogs = append(c.hogs, hog)
		}
	}

	alone := companies[0]
	fmt.Fprintf(os.Stderr, "Timing a server's requests in %d rounds, alone and beside four kinds of hog.\n", alone.rounds)
	for round := range alone.rounds {
		for turn := range companies {
			c := companies[(round+turn)%len(companies)]
			if round >= c.rounds {
				continue
			}
			// Paused pods stand for absent ones, so their requests do not count.
			if err := weighLikeKubelet(l, host, server.Request+batchPods*c.pod.Request); err != nil {
				return nil, err
			}
			serve := func() (report.Latency, error) { return serveRequests(ctx, l, server, round, work) }
			if err := c.takeTurn(host.CPUs.Size(), serve); err != nil {
				return nil, err
			}
		}
	}
	var rows []row
	for _, c := range companies[1:] {
		rows = append(rows, c.rows(alone)...)
	}
	return rows, nil
}

func (c *company) takeTurn(cpus int, serve func() (report.Latency, error)) (err error) {
	var pids []int
	for _, hog := range c.hogs {
		pids = append(pids, hog.pid)
		err = errors.Join(err, hog.resume())
	}
	began := time.Now()
	before, beforeErr := cpuTime(pids...)
	served, serveErr := serve()
	after, afterErr := cpuTime(pids...)
	left := time.Duration(cpus)*time.Since(began) - served.Work
	for _, hog := range c.hogs {
		err = errors.Join(err, hog.pause())
	}
	err = errors.Join(err, beforeErr, serveErr, afterErr)
	if err != nil {
		return err
	}
	if len(served.Requests) == 0 {
		return errors.New("no request arrived: -work is too long")
	}
	c.p99 = append(c.p99, percentile(served.Requests, 99))
	c.share = append(c.share, float64(after-before)/float64(left))
	return nil
}

func (c *company) rows(alone *company) []row {
	maxRatio := 0.0
	share := 100 * median(c.share)
	shareTarget := noTarget
	if len(c.pod.Annotations) > 0 {
		maxRatio = 1.1
		shareTarget = verdict("at least 80%", share >= 80)
	}
	return []row{
		timeRow("server's p99 beside "+c.name+" hogs", c.p99, alone.p99[:c.rounds], "alone", maxRatio),
		{measure: "  their share of the idle CPU", figure: fmt.Sprintf("%.0f%%", share), target: shareTarget},
	}
}

func serveRequests(
	ctx context.Context, l *lab.Lab, server *lab.Container, seed int, work time.Duration,
) (report.Latency, error) {
	return askProbe[report.Latency](ctx, l, server,
		"requests", "-for", serverWindow.String(), "-work", work.String(), "-seed", fmt.Sprint(seed))
}
