package allocator_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

// domains counts, from the grants alone, what each NUMA node of a machine with two threads a core has and owes.
type domains struct {
	*allocator.Allocator
	owners []allocator.Owner
}

// spare returns the millicores that each node has above the requests which are bound to it.
func (d domains) spare(without allocator.Owner) []int64 {
	spare := make([]int64, len(d.Layout().Machine().Nodes))
	for node := range spare {
		spare[node] = 1000 * int64(d.CPUsOf("shared").And(d.Layout().CPUsOn(bitset.Of(node))).Len())
	}
	for _, owner := range d.owners {
		if g := d.Grant(owner); g != nil && !g.Exclusive() && owner != without {
			spare[g.Nodes().First()] -= g.Request().MilliCPU
		}
	}
	return spare
}

// fits reports whether a new request for one node must be met.
func (d domains) fits(r allocator.Request) bool {
	need := r.MilliCPU
	if r.CPUs > 0 {
		need = 2000 * int64((r.CPUs+1)/2)
	}
	for node, spare := range d.spare(r.Owner) {
		free := d.CPUsOf("shared").And(d.Layout().CPUsOn(bitset.Of(node))).Minus(d.Layout().Reserved())
		if spare >= need && free.Len() >= r.CPUs {
			return true
		}
	}
	return false
}

func TestNoNodeFallsBelowItsFloorAndNoneKeepsMore(t *testing.T) {
	machine := example.Generate(example.Shape{Sockets: 3, CachesPerSocket: 2, CoresPerSocket: 6, Threads: 2})
	layout, problems := allocator.NewLayout(machine, config.Default())
	assert.OK(t, problems.Err())
	d := domains{Allocator: allocator.New(layout)}
	for i := range 12 {
		d.owners = append(d.owners, allocator.Owner{PodUID: fmt.Sprint(i), Container: "c"})
	}
	random := rand.New(rand.NewPCG(1, 2))
	refusals := 0
	for step := range 3000 {
		r := allocator.Request{Owner: d.owners[random.IntN(len(d.owners))]}
		if random.IntN(2) == 0 {
			d.ForgetPod(r.PodUID)
		}
		r.Placement = config.Placement{Pool: "shared", NUMA: config.NUMASingle}
		r.MilliCPU = 100 * (1 + random.Int64N(60))
		isNew := d.Grant(r.Owner) == nil
		if random.IntN(2) == 0 {
			r.Pool = "exclusive"
			r.CPUs = 1 + random.IntN(8)
			r.MilliCPU = 1000 * int64(r.CPUs)
			r.NUMA = config.NUMA(random.IntN(2))
			r.L3 = config.L3(random.IntN(2))
		}
		fits := d.fits(r)
		_, err := d.Place(r)
		if err != nil {
			refusals++
		}
		if err != nil && isNew && fits {
			t.Fatalf("step %d: %v, although the nodes have %v to spare", step, err, d.spare(r.Owner))
		}
		for node, spare := range d.spare(allocator.Owner{}) {
			if spare < 0 {
				t.Fatalf("step %d: %v left node %d short of %dm", step, r.Placement, node, -spare)
			}
		}
	}
	assert.Equal(t, "the machine was often full", refusals > 300, true)
}

func TestASharedPoolAwayFromItsDefaultDeviceGetsAWarning(t *testing.T) {
	file, problems := config.Parse([]byte("pools: {gpu: {type: shared, count: 4, numaNodes: 0, defaults: {near: eth0}}}"))
	assert.OK(t, problems.Err())
	layout, problems := allocator.NewLayout(example.Example(), file)
	assert.OK(t, problems.Err())
	for deviceNode, want := range map[int]int{0: 0, 1: 1, -1: 1} {
		warnings := layout.DoubtDefaults(func(string) (int, error) { return deviceNode, nil })
		assert.Equal(t, fmt.Sprint("the warnings with the device on node ", deviceNode), len(warnings), want)
	}
}
