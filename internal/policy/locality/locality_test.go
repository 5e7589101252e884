package locality

import (
	"strconv"
	"testing"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/topology"
)

// A rig runs pods on four NUMA nodes, each with two caches of four CPUs.
type rig struct {
	*testing.T
	machine *topology.Machine
	grid    *Grid
	pods    []Pod
	state   State
	demand  map[string]float64 // by pod, in CPUs
	foreign bitset.Set         // CPUs that other work keeps busy
	waiting map[string]float64
}

func newRig(t *testing.T) *rig {
	shape := example.Shape{Sockets: 2, NodesPerSocket: 2, CachesPerSocket: 4, CoresPerSocket: 8, Threads: 2}
	m := example.Generate(shape)
	return &rig{T: t, machine: m, grid: ByCache(m), state: State{Spans: map[string]Span{}}, demand: map[string]float64{}}
}

func (r *rig) all() bitset.Set       { return bitset.From(r.machine.Online) }
func (r *rig) byDevice() bitset.Set  { return bitset.From(r.machine.Nodes[2].CPUs) }
func (r *rig) cpus(i int) bitset.Set { return r.state.Spans[r.pods[i].UID].CPUs(&r.pods[i]) }

func (r *rig) nodeOf(cpus bitset.Set) bitset.Set {
	return ByNode(r.machine).whole(cpus)
}

func (r *rig) start(pod Pod, demand float64) bitset.Set {
	pod.UID = strconv.Itoa(len(r.pods))
	pod.Grid = r.grid
	pod.Allowed = r.all().PreferWithin(pod.Allowed)
	r.pods = append(r.pods, pod)
	r.demand[pod.UID] = demand
	r.state.Spans[pod.UID] = Start(r.state.Spans, &pod)
	return r.cpus(len(r.pods) - 1)
}

func (r *rig) sample() *Sample {
	sample := &Sample{Busy: map[int]float64{}, Use: map[string]int64{}, Waiting: r.waiting}
	for cpu := range r.foreign.All() {
		sample.Busy[cpu] = 1
	}
	for i, pod := range r.pods {
		size := float64(r.cpus(i).Len())
		use := min(r.demand[pod.UID], size)
		sample.Use[pod.UID] = int64(1000 * use)
		for cpu := range r.cpus(i).All() {
			sample.Busy[cpu] = min(1, sample.Busy[cpu]+use/size)
		}
	}
	return sample
}

func (r *rig) run(steps int) {
	for range steps {
		r.state = Step(r.state, r.pods, r.sample())
	}
}

func (r *rig) expectSize(when string, pod, size int) {
	r.Helper()
	if cpus := r.cpus(pod); cpus.Len() != size {
		r.Fatalf("%s, pod %d has the CPUs %v; want %d of them", when, pod, cpus, size)
	}
}

func (r *rig) expectWithin(when string, pod int, limit bitset.Set) {
	r.Helper()
	if cpus := r.cpus(pod); !cpus.Within(limit) {
		r.Fatalf("%s, pod %d has the CPUs %v; want some of %v", when, pod, cpus, limit)
	}
}

func (r *rig) expectCounts(want Counts) {
	r.Helper()
	if r.state.Counts != want {
		r.Fatalf("the counts are %+v; want %+v", r.state.Counts, want)
	}
}

func TestPodsSpreadBeforeTheyPileUp(t *testing.T) {
	for name, limit := range map[string]int64{"with a limit": 1000, "narrowed": 0} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			for range 8 {
				r.start(Pod{Limit: limit}, 0)
			}
			r.run(calmSteps)
			var taken bitset.Set
			for i := range r.pods {
				r.expectSize("once measured", i, 4)
				r.expectWithin("once measured", i, r.all().Minus(taken))
				taken = taken.Or(r.cpus(i))
			}
		})
	}
}

func TestALimitOfTwoCachesStartsOnOneNode(t *testing.T) {
	r := newRig(t)
	first := r.start(Pod{Request: 1000, Limit: 1000}, 0)
	second := r.start(Pod{Limit: 7500}, 0)
	if !second.Equal(r.nodeOf(second)) || second.Len() != 8 || second.Intersects(first) {
		t.Fatalf("got %v beside %v; want a NUMA node of its own", second, first)
	}
}

func TestAPodStaysNearItsDevice(t *testing.T) {
	r := newRig(t)
	for range 3 {
		r.start(Pod{Near: r.byDevice(), Limit: 2000}, 0.1)
		r.start(Pod{Near: r.byDevice()}, 0.1)
	}
	r.run(calmSteps)
	r.foreign = r.byDevice()
	r.waiting = map[string]float64{"0": 0, "1": 0, "2": 0, "3": 0, "4": 0, "5": 0}
	r.run(2 * leaveNodeSteps)
	for i := range r.pods {
		r.expectWithin("on a crowded node", i, r.byDevice())
	}
}

func TestASetFollowsDemandWithoutPSI(t *testing.T) {
	r := newRig(t)
	r.start(Pod{}, 1)
	r.run(calmSteps - 1)
	r.expectSize("until it is measured", 0, 32)
	r.run(1)
	r.expectSize("once measured", 0, 4)
	home := r.cpus(0)
	r.demand["0"] = 6
	r.run(1)
	r.expectSize("a step after a jump", 0, 8)
	r.expectWithin("a step after a jump", 0, r.nodeOf(home))
	r.run(3 * calmSteps)
	r.demand["0"] = 1
	r.run(calmSteps)
	r.expectSize("soon after the load fell", 0, 8)
	r.run(3 * calmSteps)
	r.expectSize("long after the load fell", 0, 4)
	r.expectCounts(Counts{Widened: 1, Narrowed: 2})
}

func TestWaitingWidensASetThatLooksIdle(t *testing.T) {
	r := newRig(t)
	r.start(Pod{Limit: 4000}, 1)
	r.waiting = map[string]float64{"0": 0.5}
	r.run(1)
	r.expectSize("after it waited", 0, 8)
	r.expectCounts(Counts{Widened: 1, Waited: Period / 2})
}

func TestWaitingForTheQuotaWidensNothing(t *testing.T) {
	r := newRig(t)
	r.start(Pod{Limit: 2000}, 2)
	r.waiting = map[string]float64{"0": 0.5}
	r.run(calmSteps)
	r.expectSize("at its limit", 0, 4)
}

func TestALimitCapsNoSet(t *testing.T) {
	r := newRig(t)
	r.start(Pod{Limit: 4000}, 10)
	r.run(2)
	if cpus := r.cpus(0); cpus.Len() < 10 {
		t.Fatalf("a pod that bursts to 10 CPUs has %v", cpus)
	}
}

func TestAWrongNarrowingIsTriedEverMoreRarely(t *testing.T) {
	r := newRig(t)
	r.start(Pod{}, 1)
	for range 60 * calmSteps {
		r.waiting = nil
		if r.cpus(0).Len() == 4 {
			r.waiting = map[string]float64{"0": 0.5}
		}
		r.run(1)
	}
	if narrowed := r.state.Counts.Narrowed; narrowed < 2 || narrowed > 6 {
		t.Fatalf("it was narrowed %d times; want 2 to 6", narrowed)
	}
}

func TestAPodLeavesACrowdedCacheWithinItsNodeFirst(t *testing.T) {
	r := newRig(t)
	first := r.start(Pod{Limit: 1000}, 0.5)
	r.waiting = map[string]float64{"0": 0}
	r.foreign = first
	r.run(crowdedSteps)
	r.expectWithin("off a crowded cache", 0, r.nodeOf(first).Minus(first))
	r.foreign = r.nodeOf(first)
	r.run(leaveNodeSteps - 1)
	r.expectWithin("on a crowded node", 0, r.nodeOf(first))
	r.run(1)
	r.expectWithin("off a crowded node", 0, r.all().Minus(r.nodeOf(first)))
	r.expectCounts(Counts{MovedInNode: 1, MovedAcrossNodes: 1})
}

func TestBatchWorkCrowdsNobody(t *testing.T) {
	r := newRig(t)
	r.start(Pod{Request: 1000}, 0.5)
	r.foreign = r.all()
	for range 3 * calmSteps {
		sample := r.sample()
		sample.Filled = r.all()
		r.state = Step(r.state, r.pods, sample)
	}
	r.expectSize("beside batch work", 0, 4)
	r.expectCounts(Counts{Narrowed: 1})
}

func TestOnAFullMachineAPodIsWidenedUntilItGetsItsRequest(t *testing.T) {
	r := newRig(t)
	r.start(Pod{Request: 3000, Limit: 4000}, 1)
	r.start(Pod{Request: 500, Limit: 4000}, 1)
	r.foreign = r.all()
	r.run(1)
	r.expectSize("below its request", 0, 8)
	r.expectSize("above its request", 1, 4)
}

func TestANarrowedPodGetsItsLimitForARestartAndAResize(t *testing.T) {
	r := newRig(t)
	r.start(Pod{Limit: 8000}, 0.5)
	r.run(calmSteps)
	r.expectSize("once measured", 0, 4)
	r.state.Spans["0"] = Start(r.state.Spans, &r.pods[0])
	r.expectSize("for a new container", 0, 8)
	r.run(calmSteps)
	r.pods[0].Limit = 12000
	r.expectSize("after a resize", 0, 12)
	r.run(calmSteps - 1)
	r.expectSize("soon after a resize", 0, 12)
	r.pods[0].Limit = 0
	r.expectSize("without a limit", 0, 32)
}

func TestCPUsThatReturnToThePoolReturnToThePod(t *testing.T) {
	r := newRig(t)
	first := r.start(Pod{Limit: 2000}, 0.5)
	r.pods[0].Allowed = r.all().Minus(bitset.Of(first.First()))
	r.run(1)
	r.expectSize("beside a grant", 0, 3)
	r.pods[0].Allowed = r.all()
	r.expectSize("after the grant", 0, 4)
	r.pods[0].Allowed = r.all().Minus(first)
	r.expectWithin("with its whole cache granted", 0, r.nodeOf(first))
}

func TestASpanThatAGrantHasCutGainsAnEmptyDomain(t *testing.T) {
	r := newRig(t)
	r.grid = ByCache(example.Generate(example.Shape{
		Sockets: 1, NodesPerSocket: 1, CachesPerSocket: 8, CoresPerSocket: 16, Threads: 2,
	}))
	granted := r.start(Pod{Request: 1000, Limit: 4000}, 0).Or(r.start(Pod{Request: 1000, Limit: 4000}, 0))
	taken := granted.Or(r.start(Pod{Request: 1000, Limit: 4000}, 0))
	tracker := Tracker{now: Snapshot{State: r.state}}
	for i := range 2 {
		r.pods[i].Allowed = r.all().Minus(granted)
		tracker.refit(&r.pods[i])
		r.expectSize("after the grant", i, 4)
		r.expectWithin("after the grant", i, r.all().Minus(taken))
		taken = taken.Or(r.cpus(i))
	}
}
