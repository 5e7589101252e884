package main

import (
	"cmp"
	"math"
	"slices"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/policy/locality"
	"github.com/corral-nri/corral/topology"
)

// balancePasses is how often each task is balanced in a period. Too few would count against confined pods only.
const balancePasses = 8

// A scheduler models the kernel on a machine of equal caches. It levels demand over the caches that each task may use,
// and a cache with too much divides its time by weight. Demand is a fluid, and what a period does not serve is lost.
type scheduler struct {
	caches    []bitset.Set
	cacheSize float64
}

// A task is a pod as the kernel sees it. Amounts are in CPUs.
type task struct {
	name           string
	cpus           bitset.Set
	weight, demand float64

	caches          []int
	queued          []float64 // by cache
	served, waiting float64
}

func newScheduler(m *topology.Machine) *scheduler {
	s := &scheduler{cacheSize: float64(m.L3[0].Size())}
	for _, cache := range m.L3 {
		s.caches = append(s.caches, bitset.From(cache))
	}
	return s
}

// run serves the tasks for a period, and returns what could be measured of that.
func (s *scheduler) run(tasks []task) *locality.Sample {
	for i := range tasks {
		s.reset(&tasks[i])
	}
	queues := make([]float64, len(s.caches))
	for range balancePasses {
		for i := range tasks {
			tasks[i].balance(queues)
		}
	}
	sample := &locality.Sample{Busy: map[int]float64{}, Use: map[string]int64{}, Waiting: map[string]float64{}}
	for cache, queue := range queues {
		s.serve(tasks, cache, queue)
		for cpu := range s.caches[cache].All() {
			sample.Busy[cpu] = min(1, queue/s.cacheSize)
		}
	}
	for i := range tasks {
		sample.Use[tasks[i].name] = int64(math.Round(1000 * tasks[i].served))
		sample.Waiting[tasks[i].name] = tasks[i].waiting
	}
	return sample
}

func (s *scheduler) reset(t *task) {
	t.caches = t.caches[:0]
	for cache, cpus := range s.caches {
		if cpus.Intersects(t.cpus) {
			t.caches = append(t.caches, cache)
		}
	}
	t.queued = make([]float64, len(s.caches))
	t.served = 0
	t.waiting = 0
}

// balance takes the task's demand off its caches, and pours it back onto the shortest queues.
func (t *task) balance(queues []float64) {
	for _, cache := range t.caches {
		queues[cache] -= t.queued[cache]
	}
	slices.SortFunc(t.caches, func(a, b int) int { return cmp.Compare(queues[a], queues[b]) })
	volume := t.demand
	level := math.Inf(1)
	for i, cache := range t.caches {
		if queues[cache] >= level {
			break
		}
		volume += queues[cache]
		level = volume / float64(i+1)
	}
	for _, cache := range t.caches {
		t.queued[cache] = max(0, level-queues[cache])
		queues[cache] += t.queued[cache]
	}
}

// serve divides a cache's time. A task has the part of its weight there that it has of its demand.
func (s *scheduler) serve(tasks []task, cache int, queue float64) {
	var present []*task
	weights := 0.0
	for i := range tasks {
		if t := &tasks[i]; t.demand > 0 && t.queued[cache] > 0 {
			present = append(present, t)
			weights += t.weightOn(cache)
		}
	}
	// What a modest task leaves of its share goes to the others.
	slices.SortFunc(present, func(a, b *task) int { return cmp.Compare(a.demand/a.weight, b.demand/b.weight) })
	left := s.cacheSize
	for _, t := range present {
		served := t.queued[cache]
		if queue > s.cacheSize {
			served = min(served, left*t.weightOn(cache)/max(weights, t.weightOn(cache)))
			// Even a task that is served in full queues behind the others, whenever it has work.
			queueing := (1 - s.cacheSize/queue) * min(1, t.demand)
			t.waiting += max(queueing, 1-served/t.queued[cache]) * t.queued[cache] / t.demand
		}
		t.served += served
		left -= served
		weights -= t.weightOn(cache)
	}
}

func (t *task) weightOn(cache int) float64 { return t.weight * t.queued[cache] / t.demand }
