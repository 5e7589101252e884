package locality

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/simulate/example"
)

// A world is a random machine with random pods, and measurements that need not even agree with each other.
type world struct {
	*rand.Rand
	online bitset.Set
	grid   *Grid
	pods   []Pod
	state  State
}

func forWorlds(t *testing.T, check func(*testing.T, *world)) {
	for seed := range uint64(60) {
		w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), state: State{Spans: map[string]Span{}}}
		m := example.Generate(example.Shape{
			Sockets:         1 + w.IntN(2),
			NodesPerSocket:  1 << w.IntN(3),
			CachesPerSocket: 1 << w.IntN(3),
			CoresPerSocket:  8,
			Threads:         1 + w.IntN(2),
		})
		m.L3 = m.L3[w.IntN(2):] // a CPU may be in no cache
		w.online = bitset.From(m.Online)
		w.grid = []*Grid{ByCache(m), ByCache(m), ByNode(m)}[w.IntN(3)]
		for i := range 1 + w.IntN(12) {
			pod := Pod{UID: strconv.Itoa(i), Grid: w.grid, Allowed: w.someCPUs()}
			w.resize(&pod)
			w.pods = append(w.pods, pod)
			w.state.Spans[pod.UID] = Start(w.state.Spans, &pod)
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { check(t, w) })
	}
}

func (w *world) someCPUs() bitset.Set {
	share := 0.3 + w.Float64()
	cpus := slices.DeleteFunc(w.online.List(), func(int) bool { return w.Float64() > share })
	return w.online.PreferWithin(bitset.Of(cpus...))
}

func (w *world) resize(pod *Pod) {
	pod.Request = w.Int64N(3000)
	pod.Limit = w.Int64N(2) * (pod.Request + w.Int64N(8000))
}

func (w *world) cpus(pod *Pod) bitset.Set { return w.state.Spans[pod.UID].CPUs(pod) }

// sample keeps a few domains crowded for as long as the world lasts, so that pods move.
func (w *world) sample() *Sample {
	sample := &Sample{Busy: map[int]float64{}, Use: map[string]int64{}, Waiting: map[string]float64{}}
	for i, d := range w.grid.domains {
		for cpu := range d.cpus.All() {
			sample.Busy[cpu] = []float64{0.93, 0.2, 0.5}[i%3]
		}
	}
	for i := range w.pods {
		pod := &w.pods[i]
		sample.Use[pod.UID] = w.Int64N(800)
		if w.IntN(40) == 0 {
			sample.Use[pod.UID] = w.Int64N(1000 * int64(w.cpus(pod).Len()))
			sample.Waiting[pod.UID] = w.Float64()
		}
	}
	return sample
}

// live runs steps between grants and resizes.
func (w *world) live(steps int, after func(*Sample)) {
	for range steps {
		switch pod := &w.pods[w.IntN(len(w.pods))]; w.IntN(12) {
		case 0:
			pod.Allowed = w.someCPUs()
		case 1:
			pod.Near = w.grid.nodes[w.IntN(len(w.grid.nodes))]
		case 2:
			w.resize(pod)
		}
		sample := w.sample()
		w.state = Step(w.state, w.pods, sample)
		after(sample)
	}
}

func (w *world) age() { w.live(45, func(*Sample) {}) }

// expectFit checks that a span is whole domains, cut to what is allowed, with some CPUs unless it has all.
func expectFit(t *testing.T, pod *Pod, cpus bitset.Set, milliCPU int64) {
	t.Helper()
	if cpus.Empty() || !cpus.Equal(pod.Grid.whole(cpus).And(pod.Allowed)) {
		t.Fatalf("pod %s has %v, which is not whole domains of %v", pod.UID, cpus, pod.Allowed)
	}
	if 1000*int64(cpus.Len()) < milliCPU && !cpus.Equal(pod.Allowed) {
		t.Fatalf("pod %s has %v of %v, too few for %dm", pod.UID, cpus, pod.Allowed, milliCPU)
	}
}

func TestAFirstSetIsTheFewestDomainsThatHoldTheLimit(t *testing.T) {
	forWorlds(t, func(t *testing.T, w *world) {
		for i := range w.pods {
			pod := &w.pods[i]
			cpus := w.cpus(pod)
			expectFit(t, pod, cpus, pod.Limit)
			fewest := w.grid.Count(pod.Allowed)
			for subset := range 1 << len(w.grid.domains) {
				var other bitset.Set
				for j, d := range w.grid.domains {
					if subset>>j&1 == 1 {
						other = other.Or(d.cpus.And(pod.Allowed))
					}
				}
				if pod.Limit > 0 && 1000*int64(other.Len()) >= pod.Limit {
					fewest = min(fewest, w.grid.Count(other))
				}
			}
			if got := w.grid.Count(cpus); got != fewest {
				t.Fatalf("a limit of %dm got %d domains of %v; want %d", pod.Limit, got, pod.Allowed, fewest)
			}
		}
	})
}

func TestEverySetHoldsItsPodsRequestAndUse(t *testing.T) {
	var total Counts
	forWorlds(t, func(t *testing.T, w *world) {
		w.live(100, func(sample *Sample) {
			for i := range w.pods {
				pod := &w.pods[i]
				expectFit(t, pod, w.cpus(pod), max(pod.Request, sample.Use[pod.UID]))
			}
		})
		total.Narrowed += w.state.Counts.Narrowed
		total.MovedInNode += w.state.Counts.MovedInNode
		total.MovedAcrossNodes += w.state.Counts.MovedAcrossNodes
	})
	if min(total.Narrowed, total.MovedInNode, total.MovedAcrossNodes) == 0 {
		t.Fatalf("the worlds lack some kind of change: %+v", total)
	}
}

func TestAGrantAndAResizeLeaveNoPodTooSmall(t *testing.T) {
	forWorlds(t, func(t *testing.T, w *world) {
		w.age()
		sample := w.sample()
		w.state = Step(w.state, w.pods, sample)
		for i := range w.pods {
			pod := &w.pods[i]
			pod.Allowed = w.someCPUs()
			if pod.Limit == 0 {
				expectFit(t, pod, w.cpus(pod), max(pod.Request, sample.Use[pod.UID]))
			} else {
				pod.Limit += 1 + w.Int64N(4000)
				expectFit(t, pod, w.cpus(pod), pod.Limit)
			}
		}
	})
}

func TestAWaitingPodGainsAnIdleDomainAtOnce(t *testing.T) {
	forWorlds(t, func(t *testing.T, w *world) {
		w.age()
		pod := w.pods[0]
		before := w.cpus(&pod)
		sample := &Sample{
			Busy:    map[int]float64{before.First(): 1},
			Use:     map[string]int64{pod.UID: 0},
			Waiting: map[string]float64{pod.UID: 0.5},
		}
		w.state = Step(w.state, []Pod{pod}, sample)
		if after := w.cpus(&pod); !before.Within(after) || after.Equal(before) && !after.Equal(pod.Allowed) {
			t.Fatalf("the span went from %v to %v, of %v", before, after, pod.Allowed)
		}
		if len(w.state.Spans) != 1 {
			t.Fatalf("%d spans are kept for one pod", len(w.state.Spans))
		}
	})
}

func TestEverySetIsWideOnceMeasurementsStop(t *testing.T) {
	forWorlds(t, func(t *testing.T, w *world) {
		w.age()
		for range blindSteps {
			w.state = Step(w.state, w.pods, &Sample{})
		}
		for i := range w.pods {
			pod := &w.pods[i]
			pod.Allowed = w.online
			if cpus := w.cpus(pod); !cpus.Equal(w.online) {
				t.Fatalf("pod %s still has %v", pod.UID, cpus)
			}
		}
	})
}

func TestARestartKeepsTheSets(t *testing.T) {
	forWorlds(t, func(t *testing.T, w *world) {
		w.age()
		for i := range w.pods {
			pod := &w.pods[i]
			found := w.cpus(pod)
			state := State{Spans: map[string]Span{pod.UID: Adopt(pod, found)}}
			idle := &Sample{Busy: map[int]float64{0: 0}, Use: map[string]int64{pod.UID: 0}}
			for step := range calmSteps {
				if cpus := state.Spans[pod.UID].CPUs(pod); !cpus.Equal(found) {
					t.Fatalf("pod %s was found on %v, and has %v after %d steps", pod.UID, found, cpus, step)
				}
				state = Step(state, []Pod{*pod}, idle)
			}
			expectFit(t, pod, Adopt(pod, w.someCPUs()).CPUs(pod), pod.Request)
			expectFit(t, pod, Adopt(pod, bitset.Set{}).CPUs(pod), 1000*int64(w.online.Len()))
		}
	})
}

func TestAStepIsPureAndIgnoresTheOrderOfPods(t *testing.T) {
	forWorlds(t, func(t *testing.T, w *world) {
		reversed := slices.Clone(w.pods)
		slices.Reverse(reversed)
		for range 40 {
			before := maps.Clone(w.state.Spans)
			sample := w.sample()
			next := Step(w.state, w.pods, sample)
			if !reflect.DeepEqual(w.state.Spans, before) {
				t.Fatal("the step changed the state that it was given")
			}
			if other := Step(w.state, reversed, sample); !reflect.DeepEqual(other, next) {
				t.Fatalf("one order gives %+v, and another %+v", next, other)
			}
			w.state = next
		}
	})
}
