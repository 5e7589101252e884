package scenarios

import (
	"testing"

	"github.com/containerd/nri/pkg/api"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
)

// The NUMA nodes of small.
const (
	firstNode  = "0-3,8-11"
	secondNode = "4-7,12-15"
)

func TestASharedContainerStaysBesideItsDevice(t *testing.T) {
	onEach(t, []nri.Flavor{plain, crio, {Cgroups: nri.V1}}, func(t *testing.T, n *node) {
		addDevice(t, n.Root)
		o := nri.NewObserver(n.Runtime)
		o.Witnesses["shared"] = n.shared()
		s := milli(4500)
		s.Devices = []*api.LinuxDevice{{Path: "/dev/accel0", Type: "c", Major: 240}}
		model := n.run(n.pod("{numa: device}"), s)
		n.runsOn(model, secondNode)
		o.Wants[model] = nri.Want{Pool: "shared", MilliCPU: 4500, Limited: true, OneNode: true}
		assert.OK(t, o.Check(false))

		const beside = "{pool: exclusive, numa: device, near: eth1}"
		o.Wants[n.run(n.pod(beside), whole(2))] = nri.Want{Exclusive: 2}
		for _, event := range []func(){func() {}, func() { n.restart() }, func() { n.reload("") }} {
			event()
			n.refusesFor(allocator.SharedFloor, n.pod(beside), whole(2))
			n.refusesFor(allocator.NUMA, n.pod("{near: eth1}"), milli(1600))
			assert.OK(t, o.Check(false))
			assert.Equal(t, "its nodes", n.statusOf(model).NUMANodes.String(), "1")
		}

		assert.Mentions(t, model.Update(milli(6500).Resources), "would fit: a request of 6000m")
		assert.OK(t, o.CheckUnchanged())
		assert.OK(t, model.Update(milli(3500).Resources))
		n.run(n.pod(beside), whole(2))
		n.movesTo(model, "6-7,14-15")
	})
}

func TestASharedContainerKeepsItsNodeThoughAnotherHasMoreRoom(t *testing.T) {
	const pools = "web: {type: shared, defaults: {numa: single}, allow: []}"
	n := newNode(t, plain, "pools: {"+pools+"}")
	first := n.run(n.pod("web"), milli(500))
	second := n.run(n.pod("web"), milli(500))
	n.runsOn(first, firstNode)
	n.runsOn(second, secondNode)
	_, err := n.pod("{pool: web, numa: prefer}").Run(milli(500))
	assert.Mentions(t, err, "does not let pods set the option numa")

	assert.OK(t, first.Pod.Remove())
	n.restart()
	n.runsOn(second, secondNode)
	n.reload(pools)
	assert.OK(t, second.Update(milli(1500).Resources))
	n.runsOn(second, secondNode)
	n.reload("web: {type: shared}")
	n.movesTo(second, all)
}

func TestAReloadPutsRunningContainersBesideADevice(t *testing.T) {
	n := newNode(t, plain)
	addDevice(t, n.Root)
	c := n.shared()
	n.reload("", "rules: [{use: {near: eth1}}]")
	n.movesTo(c, secondNode)
}

func TestGrantsLeaveRoomForKatalystsBinding(t *testing.T) {
	n := newNode(t, plain)
	bound := n.run(n.runPod(nri.PodSpec{Annotations: map[string]string{
		"katalyst.kubewharf.io/qos_level":          "shared_cores",
		"katalyst.kubewharf.io/memory_enhancement": `{"numa_binding": "true"}`,
	}}), whole(5))
	n.holds(n.exclusive(4), 4, bound)
	n.holds(n.exclusive(2), 2, bound)
	n.restart()
	n.holds(n.exclusive(2), 2, bound)
	n.runsOn(bound, "0,2-3,8,10-11")
}
