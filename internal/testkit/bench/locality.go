package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/policy/locality"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/recorded"
	"github.com/corral-nri/corral/topology"
)

const (
	replayMachine    = "epyc-7451-2s-96t"
	periodsPerSample = 10
)

var tracePath = filepath.Join(assert.SharedDir, "samples", "load", "planetlab-20110303.csv")

// A tracedPod is a row of the trace, in CPUs.
type tracedPod struct {
	demand []float64 // by sample
	mean   float64
}

func readTrace() ([]tracedPod, error) {
	data, err := os.ReadFile(tracePath)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	if err != nil {
		return nil, err
	}
	sizes := []float64{2, 4, 16}
	pods := make([]tracedPod, len(rows))
	for i, row := range rows {
		for _, field := range row {
			percent, err := strconv.ParseFloat(field, 64)
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", tracePath, i+1, err)
			}
			demand := sizes[i%len(sizes)] * percent / 100
			pods[i].demand = append(pods[i].demand, demand)
			pods[i].mean += demand / float64(len(row))
		}
	}
	return pods, nil
}

// fill deals pods to machines in their order, each up to the pod that brings it closest to a mean use.
// Those that do not fill a last machine are left out.
func fill(pods []tracedPod, use float64) (machines [][]tracedPod) {
	first := 0
	sum := 0.0
	for i, pod := range pods {
		if sum+pod.mean/2 > use {
			machines = append(machines, pods[first:i])
			first = i
			sum = 0
		}
		sum += pod.mean
	}
	return machines
}

// A stepper returns the pods' sets after a period.
type stepper func(locality.State, []locality.Pod, *locality.Sample) locality.State

func stay(s locality.State, _ []locality.Pod, _ *locality.Sample) locality.State { return s }

func stepWithoutPSI(s locality.State, pods []locality.Pod, sample *locality.Sample) locality.State {
	return locality.Step(s, pods, &locality.Sample{Busy: sample.Busy, Use: sample.Use})
}

// A contender is one line of the comparison.
type contender struct {
	name      string
	step      stepper
	byRequest bool // its pods start as if their requests were their limits
}

// A tally sums a replay's periods.
type tally struct {
	demand, served  float64
	spanned, fewest float64 // caches, times use
	newNodes        int     // changes that gave a pod a NUMA node that it did not have
	podSamples      int
}

func (t *tally) unservedPercent() float64 { return 100 * max(0, 1-t.served/t.demand) }

func (t *tally) replay(m *topology.Machine, traced []tracedPod, c contender) {
	grid := locality.ByCache(m)
	state := locality.State{Spans: map[string]locality.Span{}}
	pods := make([]locality.Pod, len(traced))
	tasks := make([]task, len(traced))
	for i := range traced {
		request := int64(math.Ceil(1000 * traced[i].mean))
		pods[i] = locality.Pod{UID: strconv.Itoa(i), Grid: grid, Allowed: bitset.From(m.Online), Request: request}
		if c.byRequest {
			pods[i].Limit = max(1, request)
		}
		state.Spans[pods[i].UID] = locality.Start(state.Spans, &pods[i])
		tasks[i] = task{name: pods[i].UID, weight: max(traced[i].mean, 0.002), cpus: pods[i].Allowed}
	}
	kernel := newScheduler(m)
	var sample *locality.Sample
	for period := range len(traced[0].demand) * periodsPerSample {
		changed := false
		for i := range tasks {
			cpus := state.Spans[pods[i].UID].CPUs(&pods[i])
			demand := traced[i].demand[period/periodsPerSample]
			if !cpus.Equal(tasks[i].cpus) && entersNode(m, tasks[i].cpus, cpus) {
				t.newNodes++
			}
			changed = changed || !cpus.Equal(tasks[i].cpus) || demand != tasks[i].demand
			tasks[i].cpus = cpus
			tasks[i].demand = demand
		}
		if changed || sample == nil {
			sample = kernel.run(tasks)
		}
		t.add(tasks, kernel.cacheSize)
		state = c.step(state, pods, sample)
	}
	t.podSamples += len(traced) * len(traced[0].demand)
}

func entersNode(m *topology.Machine, before, after bitset.Set) bool {
	return slices.ContainsFunc(m.Nodes, func(node topology.Node) bool {
		cpus := bitset.From(node.CPUs)
		return after.Intersects(cpus) && !before.Intersects(cpus)
	})
}

func (t *tally) add(tasks []task, cacheSize float64) {
	const rounding = 1e-6
	for i := range tasks {
		task := &tasks[i]
		t.demand += task.demand
		t.served += task.served
		t.spanned += task.served * float64(len(task.caches))
		t.fewest += task.served * math.Ceil(task.served/cacheSize-rounding)
	}
}

func replayAll(m *topology.Machine, machines [][]tracedPod, c contender) *tally {
	t := &tally{}
	for _, pods := range machines {
		t.replay(m, pods, c)
	}
	return t
}

// benchLocality replays the second half of the trace's rows. The policy's constants are tuned on the first half only.
func benchLocality(s *setup) error {
	pods, err := readTrace()
	if errors.Is(err, fs.ErrNotExist) || !slices.Contains(recorded.Names(), replayMachine) {
		fmt.Printf("locality: skipped, since it needs %s and the recorded machine %s\n", tracePath, replayMachine)
		return nil
	}
	if err != nil {
		return err
	}
	root := filepath.Join(s.dir, replayMachine)
	if err := recorded.Extract(replayMachine, root); err != nil {
		return err
	}
	m, err := topology.Read(root)
	if err != nil {
		return err
	}
	half := pods[len(pods)/2:]
	if s.tuning {
		half = pods[:len(pods)/2]
	}
	for _, percent := range []int{30, 50, 70} {
		compareLocality(m, fill(half, float64(m.Online.Size()*percent)/100), percent)
	}
	return nil
}

func compareLocality(m *topology.Machine, machines [][]tracedPod, percent int) {
	fmt.Printf("locality at %d%% load, %d pods on %d machines\n", percent, len(slices.Concat(machines...)), len(machines))
	none := replayAll(m, machines, contender{step: stay})
	fmt.Printf("    no locality: %.2f%% of demand not served; %.2f times the fewest caches\n",
		none.unservedPercent(), none.spanned/none.fewest)
	for _, c := range []contender{
		{name: "sets sized by request", step: stay, byRequest: true},
		{name: "l3", step: locality.Step},
		{name: "l3 without PSI", step: stepWithoutPSI},
	} {
		t := replayAll(m, machines, c)
		unserved := t.unservedPercent() - none.unservedPercent()
		span := t.spanned / t.fewest
		moves := 12 * float64(t.newNodes) / float64(t.podSamples)
		fmt.Printf("    %s: %.2f%% more not served; %.2f times the fewest caches; %.2f new NUMA nodes a pod in 12 samples",
			c.name, unserved, span, moves)
		if !c.byRequest && percent <= 50 {
			fmt.Printf("; targets at most 1%%, 1.5 and 1: %s", verdict(unserved <= 1 && span <= 1.5 && moves <= 1))
		}
		fmt.Println()
	}
}
