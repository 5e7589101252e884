package fit

import (
	"testing"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func asking(placement string) map[string]string { return map[string]string{native.PodKey: placement} }

// withNIC returns the node with a device on NUMA node 1, and what a report of some containers would publish.
func withNIC(t *testing.T, containers []status.Container, pods ...*Pod) *Node {
	t.Helper()
	empty := newNode(t, "")
	state := *empty.state
	state.Devices = map[string]int{"eth0": 1}
	state.Holdings = Holdings(&status.Report{Containers: containers}, func(string) bool { return len(pods) > 0 })
	return New(empty.allocator.Layout(), &state, pods)
}

func TestASharedContainersNodeIsCounted(t *testing.T) {
	running := []status.Container{{PodUID: "p", Name: "c0", Pool: "shared", MilliCPU: 12_500, NUMANodes: bitset.Of(1)}}
	for name, n := range map[string]*Node{
		"published":       withNIC(t, running, newPod("p", asking("{numa: device}"), 12_500)),
		"of no known pod": withNIC(t, running),
		"yet to start":    withNIC(t, nil, newPod("p", asking("{near: eth0}"), 12_500)),
		"planned":         withNIC(t, nil, newPod("p", planned("{numa: single}", "8"), 12_500)),
		"supposed":        withNIC(t, nil).With([]*Pod{newPod("p", asking("{near: eth0}"), 12_500)}),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := n.Try(newPod("q", asking("{near: eth0}"), 3500))
			assert.OK(t, err)
			_, err = n.Try(newPod("q", asking("{near: eth0}"), 3000, 600))
			assert.Mentions(t, err, "container c1", "500m on NUMA node 1")
			_, err = n.Try(newPod("q", asking("{pool: exclusive, numa: device, near: eth0}"), 4000))
			assert.Mentions(t, err, "must keep 13 CPUs on NUMA node 1")
		})
	}
}

func TestASharedContainersNodeIsPlanned(t *testing.T) {
	p := newPod("p", asking("{numa: single}"), 9000, 9000)
	assert.Equal(t, "it needs corral", p.NeedsCorral(), true)
	plan, err := newNode(t, "").Plan(p)
	assert.OK(t, err)
	assert.Equal(t, "the first's CPU", plan["c0"].String(), "0")
	assert.Equal(t, "the second's CPU", plan["c1"].String(), "8")
}
