package colocation

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const gib = 1 << 30

// A rig runs the engine on made-up measurements.
type rig struct {
	State
	Input
	t      *testing.T
	now    time.Time
	use    map[string]workload.Amounts // by pod, and so by its one container
	system workload.Amounts
	blind  bool

	throttled bool
}

// newRig has 100 CPUs and 200 GiB, of which the system uses 3 and 6.
func newRig(t *testing.T, settings config.Colocation) *rig {
	m := example.Generate(example.Shape{Sockets: 2, CoresPerSocket: 50})
	facts := &workload.Facts{Pods: map[string]*workload.PodFacts{}}
	return &rig{
		Input:  Input{Settings: settings, Machine: m, Lendable: bitset.From(m.Online), Facts: facts},
		t:      t,
		now:    time.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC),
		use:    map[string]workload.Amounts{},
		system: amounts(3, 6),
	}
}

// exampleRig is the node of Koordinator's formulas: services use 25 CPUs and 60 GiB, and batch work 12 and 24.
func exampleRig(t *testing.T, settings config.Colocation) *rig {
	r := newRig(t, settings)
	r.add("service", false, amounts(30, 100), amounts(25, 60))
	r.add("batch", true, amounts(40, 30), amounts(12, 24))
	return r
}

func amounts(cpus, gibs float64) workload.Amounts {
	return workload.Amounts{MilliCPU: int64(1000 * cpus), Memory: int64(gibs * gib)}
}

func (r *rig) add(name string, batch bool, request, use workload.Amounts) *workload.PodFacts {
	c := Container{ID: name, Batch: batch, Range: workload.Range{Request: request}}
	pod := Pod{UID: name, Name: name, Batch: batch, Evictable: batch, Request: request, Containers: []Container{c}}
	r.Pods = append(r.Pods, pod)
	r.use[name] = use
	r.Facts.Pods[name] = &workload.PodFacts{}
	if !batch {
		r.Facts.Pods[name].Request = request
	}
	return r.Facts.Pods[name]
}

func (r *rig) sample() *workload.Usage {
	if r.blind {
		return &workload.Usage{Time: r.now}
	}
	sample := &workload.Usage{
		Time:        r.now,
		Full:        true,
		MemoryTotal: 200 * gib,
		Busy:        map[int]float64{},
		CPU:         map[string]int64{},
		Memory:      map[string]int64{},
		Throttled:   map[string]bool{},
	}
	all := r.system
	for name, use := range r.use {
		all = all.Plus(use)
		sample.CPU[name] = use.MilliCPU
		sample.Memory[name] = use.Memory
		sample.Throttled[name] = r.throttled
	}
	sample.MemoryUsed = all.Memory
	for cpu := range r.Lendable.All() {
		sample.Busy[cpu] = float64(all.MilliCPU) / float64(r.capacity())
	}
	return sample
}

// run also checks that a step leaves the state before it as it was.
func (r *rig) run(rounds int) *rig {
	r.t.Helper()
	for range rounds {
		r.now = r.now.Add(time.Second)
		sample := r.sample()
		next := Step(r.State, &r.Input, sample)
		if !reflect.DeepEqual(next, Step(r.State, &r.Input, sample)) {
			r.t.Fatal("the same step gave another result")
		}
		r.State = next
	}
	return r
}

func withOffer(change func(*config.Offer)) config.Colocation {
	o := config.DefaultOffer()
	o.Window = time.Second
	o.Interval = time.Second
	change(&o)
	return config.Colocation{Offer: &o}
}

func TestOffer(t *testing.T) {
	offer := func(change func(*config.Offer), prepare ...func(*rig)) workload.Amounts {
		r := exampleRig(t, withOffer(change))
		for _, do := range prepare {
			do(r)
		}
		return r.run(1).Outcome.Offer.Amounts
	}
	usual := func(*config.Offer) {}
	assert.Equal(t, "by usage", offer(usual), amounts(32, 64))
	byRequests := func(o *config.Offer) { o.Memory.By = config.ByRequests }
	assert.Equal(t, "memory by requests", offer(byRequests), amounts(32, 30))
	assert.Equal(t, "by the larger", offer(func(o *config.Offer) {
		o.CPU.By = config.ByLarger
		o.Memory.By = config.ByLarger
	}), amounts(27, 24))
	assert.Equal(t, "capped", offer(func(o *config.Offer) { o.CPU.MaxPercent = new(10) }), amounts(10, 64))
	assert.Equal(t, "never below 0", offer(func(o *config.Offer) { o.CPU.Percent = 10 }), amounts(0, 64))
	reserve := func(r *rig) { r.Facts.Reserved = amounts(5, 4) }
	assert.Equal(t, "with a reservation", offer(usual, reserve), amounts(30, 64))
	addPending := func(r *rig) { r.Facts.Pods["new"] = &workload.PodFacts{Request: amounts(2, 4)} }
	assert.Equal(t, "with a pending pod", offer(usual, addPending), amounts(30, 60))
}

func TestOfferChangesOnlyPastItsThresholdsAndGoesStale(t *testing.T) {
	r := exampleRig(t, withOffer(func(*config.Offer) {})).run(1)
	after := func(rounds int, servicesUse float64) int64 {
		r.use["service"] = amounts(servicesUse, 60)
		return r.run(rounds).Outcome.Offer.MilliCPU
	}
	assert.Equal(t, "34000 waits", after(1, 23), 32000)
	assert.Equal(t, "36000 is written", after(1, 21), 36000)
	assert.Equal(t, "35000 waits", after(300, 22), 36000)
	assert.Equal(t, "and is then written", after(1, 22), 35000)
	r.blind = true
	assert.Equal(t, "15 minutes without a sample", after(15*60, 22), 35000)
	assert.Equal(t, "just after", r.run(1).Outcome.Offer, nil)
	assert.Equal(t, "still measuring", r.Outcome.Measuring, false)
}

func suppressing(byQuota bool) config.Colocation {
	return config.Colocation{Suppress: &config.Suppress{Percent: 65, MinCPUs: 2, ByQuota: byQuota}}
}

func TestCPUsShrinkAtOnceAndGrowSlowly(t *testing.T) {
	r := exampleRig(t, suppressing(false))
	assert.Equal(t, "the budget", r.run(1).CPUs, 37)
	r.use["service"] = amounts(42, 60)
	assert.Equal(t, "under load", r.run(1).CPUs, 20)
	r.use["service"] = amounts(25, 60)
	assert.Equal(t, "until it has been calm", r.run(calmRounds-1).CPUs, 20)
	for _, want := range []int{30, 37, 37} {
		assert.Equal(t, "then", r.run(1).CPUs, want)
	}
	for i := range 40 {
		r.use["service"] = amounts([]float64{30, 25, 25, 26}[i%4], 60)
		assert.Equal(t, "under a load that swings", r.run(1).CPUs, 32)
	}
	r.use["service"] = amounts(80, 60)
	assert.Equal(t, "the least", r.run(1).CPUs, 2)
	r.Settings.Suppress.MinPercent = 5
	assert.Equal(t, "with minPercent", r.run(calmRounds).CPUs, 5)
	r.Settings.Suppress = nil
	assert.Equal(t, "turned off", r.run(1).CPUs, 0)
}

// Koordinator would lend 7 of 20 CPUs that are bound to LSR pods, and 30 of the rest.
func TestOnlyLendableCPUsCount(t *testing.T) {
	r := exampleRig(t, suppressing(false))
	r.Lendable = r.Lendable.Minus(bitset.From(r.Machine.Nodes[0].CPUs)).Or(bitset.Of(r.Lendable.List()[:30]...))
	lent := r.run(1).Outcome.Suppression.CPUs
	assert.Equal(t, "65% of 80, less 28", lent.Len(), 24)
	assert.Equal(t, "all are lendable", lent.Within(r.Lendable), true)
}

func TestWholeCoresAreChosenFromEachNodeInTurn(t *testing.T) {
	m := example.Example()
	lendable := bitset.From(m.Online).Minus(bitset.Of(0, 16))
	wanted := map[int]string{1: "8,24", 3: "8,24", 4: "1,8,17,24", 6: "1,8-9,17,24-25", 99: "1-15,17-31"}
	for count, want := range wanted {
		assert.Equal(t, fmt.Sprint(count), chooseCores(m, lendable, count).String(), want)
	}
}

// Katalyst's example: 30 CPUs beside the reserved ones, and pools that request 12 and 6.
func TestSuppressionByRequests(t *testing.T) {
	for percent, want := range map[int]int{100: 12, 0: 4} {
		suppress := &config.Suppress{Percent: percent, MinCPUs: 4, Measure: config.ByRequests}
		r := newRig(t, config.Colocation{Suppress: suppress})
		r.Lendable = bitset.Of(r.Lendable.List()[:30]...)
		r.add("share", false, amounts(11.5, 0), amounts(1, 0))
		r.add("web", false, amounts(6, 0), amounts(1, 0))
		assert.Equal(t, "CPUs", r.run(1).CPUs, want)
	}
}

func TestQuota(t *testing.T) {
	r := exampleRig(t, suppressing(true))
	after := func(rounds int, servicesUse float64) int64 {
		r.use["service"] = amounts(servicesUse, 60)
		return r.run(rounds).Quotas["batch"]
	}
	assert.Equal(t, "the budget", after(1, 25), 37_000)
	assert.Equal(t, "a change under 1%", after(1, 25.5), 37_000)
	assert.Equal(t, "the least", after(1, 80), 20)
	assert.Equal(t, "a rise", after(calmRounds, 25), 10_020)

	r.add("idle", true, amounts(40, 0), amounts(0, 0))
	r.add("small", true, amounts(20, 0), amounts(30, 0))
	r.use["batch"] = amounts(30, 0)
	want := map[string]int64{"batch": 24600, "small": 12300, "idle": 100}
	assert.Equal(t, "by request, among those that want it", r.run(5).Quotas, want)
}

func (r *rig) victims() (names []string) {
	for _, e := range r.Outcome.Evicting {
		names = append(names, e.Pod)
	}
	return names
}

func TestMemoryEviction(t *testing.T) {
	r := newRig(t, config.Colocation{Evict: config.Evict{Memory: &config.MemoryEvict{Percent: 70, LowerPercent: 68}}})
	r.add("service", false, amounts(1, 1), amounts(1, 79)).Priority = -1
	r.add("critical", true, amounts(1, 1), amounts(1, 10)).Protected = true
	r.add("important", true, amounts(1, 1), amounts(1, 20)).Priority = 1
	for name, gibs := range map[string]float64{"large": 10, "medium": 5, "small": 4} {
		r.add(name, true, amounts(1, 1), amounts(1, gibs))
	}
	assert.Equal(t, "at 67%", r.run(1).victims(), nil)
	r.use["service"] = amounts(1, 95)
	assert.Equal(t, "at 75%", r.run(1).victims(), []string{"large", "medium"})
	assert.Equal(t, "why", r.Outcome.Evicting[0].Message,
		"75% of the node's memory is in use, and the threshold is 70%; 14336 MiB must be freed")
	r.use["small"] = amounts(1, 8)
	r.use["service"] = amounts(1, 91)
	assert.Equal(t, "after a change of rank", r.run(1).victims(), []string{"large", "medium"})
	assert.Equal(t, "their grace", r.Outcome.Evicting[0].GraceSeconds, 10)
	r.Facts.Pods["large"].Leaving = true
	r.Facts.Pods["medium"].Leaving = true
	for range 15 {
		assert.Equal(t, "while they leave", r.run(1).victims(), nil)
	}
	assert.Equal(t, "once they are overdue", r.run(1).victims(), []string{"small", "important"})
	assert.Equal(t, "counted", r.Outcome.Evictions, map[Reason]uint64{"memory": 2})
	r.use["service"] = amounts(1, 140)
	assert.Equal(t, "never a service", r.run(1).victims(), []string{"small", "important"})
	r.blind = true
	assert.Equal(t, "without a sample", r.run(1).victims(), nil)
	r.blind = false
	r.Facts = nil
	assert.Equal(t, "without the agent", r.run(1).victims(), nil)
}

func TestPodWithoutASampleRanksByDialect(t *testing.T) {
	for first, want := range map[bool]string{false: "measured", true: "unmeasured"} {
		memory := &config.MemoryEvict{Percent: 2, LowerPercent: 1, UnmeasuredFirst: first}
		r := newRig(t, config.Colocation{Evict: config.Evict{Memory: memory}})
		r.add("measured", true, amounts(1, 1), amounts(1, 50))
		r.add("unmeasured", true, amounts(1, 1), amounts(1, 1))
		delete(r.use, "unmeasured")
		assert.Equal(t, "the first", r.run(1).victims()[0], want)
	}
}

func TestOveruse(t *testing.T) {
	r := exampleRig(t, config.Colocation{Evict: config.Evict{Memory: &config.MemoryEvict{Percent: 99}}})
	r.Pods[0].RSSThreshold = 0.1
	r.Pods[1].RSSThreshold = 0.9
	assert.Equal(t, "24 GiB of 30", r.run(1).victims(), nil)
	r.Pods[1].RSSThreshold = 0.7
	assert.Equal(t, "with a lower threshold", r.run(1).victims(), []string{"batch"})
}

// Requests of 40000, a limit of 10000 and a use of 9500 must free 14000.
func TestStarvation(t *testing.T) {
	settings := suppressing(false)
	settings.Evict.Starvation = &config.Starvation{
		LowerPercent: 40,
		UpperPercent: 60,
		UsagePercent: 90,
		Window:       30 * time.Second,
	}
	for _, c := range []struct {
		first, use float64
		want       []string
	}{{14, 5, []string{"first"}}, {13.9, 5, []string{"first", "second"}}, {14, 4, nil}} {
		r := newRig(t, settings)
		r.add("service", false, amounts(1, 1), amounts(52, 1))
		r.add("first", true, amounts(c.first, 1), amounts(c.use, 1))
		r.add("second", true, amounts(16, 1), amounts(2.5, 1))
		r.add("important", true, amounts(24-c.first, 1), amounts(2, 1)).Priority = 1
		assert.Equal(t, "before a third of the window", r.run(9).victims(), nil)
		assert.Equal(t, "victims", r.run(1).victims(), c.want)
	}
}

func TestOvercommit(t *testing.T) {
	settings := withOffer(func(o *config.Offer) { o.CPU.Percent = 11 })
	settings.Evict.Overcommit = &config.Overcommit{CPU: 5, Memory: 5}
	r := newRig(t, settings)
	r.add("small", true, amounts(10, 1), amounts(0, 0))
	r.add("large", true, amounts(30, 1), amounts(0, 0))
	assert.Equal(t, "40000 of 8000", r.run(1).victims(), nil)
	r.add("new", true, amounts(2, 1), amounts(0, 0))
	assert.Equal(t, "42000", r.run(1).victims(), []string{"large"})
	assert.Equal(t, "its grace", r.Outcome.Evicting[0].GraceSeconds, 60)
}

func TestTolerance(t *testing.T) {
	tolerance := &config.Tolerance{MaxRate: 5, After: 300 * time.Second}
	r := newRig(t, config.Colocation{Evict: config.Evict{Tolerance: tolerance}})
	r.Lendable = bitset.Of(0, 1, 2, 3)
	for _, cpus := range []float64{4, 12, 8} {
		r.add(fmt.Sprint(cpus), true, amounts(cpus, 1), amounts(0, 0))
	}
	assert.Equal(t, "for 300 s", r.run(301).victims(), nil)
	assert.Equal(t, "then", r.run(1).victims(), []string{"12"})
}

func bursting(t *testing.T, period *time.Duration) *rig {
	r := exampleRig(t, config.Colocation{})
	c := &r.Pods[0].Containers[0]
	c.Limit.MilliCPU = 2000
	c.Burst = &config.Burst{Quota: true, QuotaPercent: 300, PoolPercent: 50, Period: period}
	r.throttled = true
	return r
}

func TestQuotaBurst(t *testing.T) {
	r := bursting(t, nil)
	quota := func(rounds int) int64 { return r.run(rounds).Bursts["service"] }
	assert.Equal(t, "throttled", []int64{quota(1), quota(1)}, []int64{2400, 2880})
	assert.Equal(t, "the pool's load", r.Outcome.ServicesMilliCPU, 28_000)
	r.throttled = false
	assert.Equal(t, "unthrottled", quota(3), 2880)
	r.use["service"] = amounts(43, 0)
	r.run(5)
	r.throttled = true
	assert.Equal(t, "at a load of 46%", quota(3), 2880)
	r.use["service"] = amounts(25, 0)
	assert.Equal(t, "the most", quota(20), 6000)
	r.use["service"] = amounts(47, 0)
	assert.Equal(t, "at a load of 50%", quota(5), 4800)
	r.Pods[0].Containers[0].Limit.MilliCPU = 1000
	assert.Equal(t, "after a resize", r.run(1).Bursts, map[string]int64{})
}

func TestBurstTimeLimit(t *testing.T) {
	r := bursting(t, new(time.Minute))
	r.use["service"] = amounts(0, 0)
	assert.Equal(t, "a full bucket", r.run(200).bursting["service"].credit, 12_000)
	r.use["service"] = amounts(4, 0)
	assert.Equal(t, "for 119 s at 200%", r.run(119).Bursts["service"], 6000)
	assert.Equal(t, "then", r.run(1).Bursts["service"], 4800)
}
