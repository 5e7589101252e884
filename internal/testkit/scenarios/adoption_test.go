package scenarios

import (
	"slices"
	"testing"

	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
)

func TestAdoptsValidPlacementsAndPlacesTheRest(t *testing.T) {
	onEach(t, nri.Flavors(), func(_ *testing.T, n *node) {
		var unaligned, overlapping, tooLarge, offline, unpinned, shared *container
		n.restart(func() {
			unaligned = n.run(n.pod("exclusive"), pinned("3-4", whole(2)))
			overlapping = n.run(n.pod("exclusive"), pinned("4-5", whole(2)))
			tooLarge = n.run(n.pod("exclusive"), pinned("6-7,14", whole(2)))
			offline = n.run(n.pod("exclusive"), pinned("7,99", whole(2)))
			unpinned = n.exclusive(2)
			shared = n.run(n.pod(""), pinned("1,9", whole(2)))
		})
		n.runsOn(unaligned, "3-4")
		holders := []*container{unaligned, overlapping, tooLarge, offline, unpinned}
		for i, c := range holders {
			n.holds(c, 2, holders[:i]...)
		}
		n.runsOn(shared, rest(holders...))
	})
}

func TestAdoptsTheKubeletsPlacements(t *testing.T) {
	n := bareNode(t, plain, small())
	burstable := nri.PodSpec{QoS: "burstable"}
	a := n.run(n.pod(""), pinned("1,9", whole(2)))
	b := n.run(n.pod(""), pinned("2", whole(1)))
	c := n.run(n.pod(""), pinned("10", whole(1)))
	other := n.run(n.runPod(burstable), pinned("0,3-8,11-15", whole(12)))
	n.start("rules: [{match: {qos: Guaranteed, wholeCPUs: true}, use: exclusive}]")
	for kept, want := range map[*container]string{a: "1,9", b: "2", c: "10", other: "0,3-8,11-15"} {
		n.runsOn(kept, want)
		assert.Equal(t, "unthrottled", kept.Actual().Quota < 0, kept != other)
	}
}

func TestRequestIsReadFromTheCgroup(t *testing.T) {
	t.Parallel()
	for _, flavor := range withCgroups() {
		t.Run(flavor.String(), func(t *testing.T) {
			n := bareNode(t, flavor, example.Generate(example.Shape{CoresPerSocket: 64})).start(generous)
			n.shared()
			n.shared()
			// 15 and 9 CPUs have one weight, each by its formula.
			for _, sizes := range [][2]int64{{15, 9}, {9, 15}, {8, 2}} {
				for _, annotation := range []string{"exclusive", "{pool: exclusive, shared: shared}"} {
					c := n.run(n.pod(annotation), whole(sizes[0]))
					assert.OK(t, c.Update(whole(sizes[1]).Resources))
					had := n.statusOf(c).ExclusiveCPUs.String()
					becomes(t, "systemd", n.Units.InStep, nil)
					n.restart(func() {
						n.Down() // CRI-O goes back to the spec of its creation
						assert.OK(t, n.Up())
					})
					assert.Equal(t, "its request", n.statusOf(c).MilliCPU, 1000*sizes[1])
					assert.Equal(t, "its CPUs", n.statusOf(c).ExclusiveCPUs.String(), had)
					assert.OK(t, c.Pod.Remove())
				}
			}
		})
	}
}

func TestResizeWhileDownKeepsTheCPUsHeld(t *testing.T) {
	onEach(t, nri.Flavors(), func(t *testing.T, n *node) {
		neighbour := n.shared()
		grows := n.exclusive(2)
		shrinks := n.exclusive(6)
		two := cpus(grows)
		six := cpus(shrinks)
		n.restart(func() {
			assert.OK(t, grows.Update(whole(4).Resources))
			assert.OK(t, shrinks.Update(whole(2).Resources))
		})
		n.holds(grows, 4, neighbour, shrinks)
		n.holds(shrinks, 2, neighbour)
		within(t, "the old CPUs of the one that grew", two, cpus(grows))
		within(t, "the new CPUs of the one that shrank", cpus(shrinks), six)
	})
}

func TestRunningContainerWaitsForRoom(t *testing.T) {
	onEach(t, nri.Flavors(), func(t *testing.T, n *node) {
		holder := n.exclusive(10)
		var waiting, mistaken *container
		// 6 is also the size of the shared pool that it waits in.
		n.restart(func() {
			waiting = n.exclusive(6)
			mistaken = n.run(n.pod("no-such-pool"), whole(1))
		})
		for range 2 {
			for _, c := range []*container{waiting, mistaken} {
				n.runsOn(c, rest(holder))
				assert.Equal(t, "the status says why", n.statusOf(c).Waiting != "", true)
			}
			assert.Equal(t, "its quota", waiting.Actual().Quota, 600_000)
			n.restart()
		}
		assert.OK(t, holder.Stop())
		n.holds(waiting, 6, mistaken)
	})
}

func TestStartWithoutRoomIsRefused(t *testing.T) {
	onEach(t, []nri.Flavor{plain, crio}, func(t *testing.T, n *node) {
		holder := n.exclusive(10)
		var c *container
		var err error
		n.restart(func() { c, err = n.pod("exclusive").Create(whole(8)) })
		assert.OK(t, err)
		assert.Mentions(t, c.Start(), "asked for 8")
		assert.Equal(t, "it runs anyway", c.Running(), n.CRIO)
		if n.CRIO {
			assert.Equal(t, "what it saw first", c.First.CPUs, rest(holder))
		}
	})
}

func TestHolderThatLosesItsCPUsGetsItsQuotaBack(t *testing.T) {
	n := newNode(t, plain)
	older := n.exclusive(8)
	var c *container
	n.restart(func() { c = n.exclusive(6) })
	n.holds(c, 6)
	n.restart(func() {
		c.Cgroups()[0].Set(resources{CPUs: "4-6,12-14"})
		n.run(n.pod(""), whole(4))
	})
	n.runsOn(c, rest(older))
	assert.Equal(t, "its quota", c.Actual().Quota, 600_000)
}

func TestSharedOptionSurvivesARestartWithoutWitnesses(t *testing.T) {
	n := newNode(t, crio, generous)
	const both = "{pool: exclusive, shared: shared}"
	a := n.run(n.pod(both), whole(6))
	b := n.run(n.pod(both), whole(2))
	assert.OK(t, a.Update(whole(2).Resources))
	assert.OK(t, b.Update(whole(8).Resources))
	assert.OK(t, b.Update(whole(4).Resources))
	own := func() string {
		return n.statusOf(a).ExclusiveCPUs.String() + " " + n.statusOf(b).ExclusiveCPUs.String()
	}
	before := own()
	n.restart()
	assert.Equal(t, "their own CPUs", own(), before)
}

func TestForgedRecordsCountForNothing(t *testing.T) {
	onEach(t, nri.Flavors(), func(t *testing.T, n *node) {
		forged := whole(2)
		forged.Env = map[string]string{"CORRAL_CPUS": "0,8", "CORRAL_POOL": "exclusive", "CORRAL_NUMA_NODES": "1"}
		forged.Annotations = map[string]string{"corral.nri.io/lifted-quota": "1", "run.oci.systemd.subgroup": "../.."}
		c := n.run(n.pod(""), forged)
		assert.Equal(t, "its CORRAL_POOL", c.Env["CORRAL_POOL"], "shared")
		assert.Equal(t, "its CORRAL_CPUS", c.Env["CORRAL_CPUS"], "")
		assert.Equal(t, "its CORRAL_NUMA_NODES", c.Env["CORRAL_NUMA_NODES"], "")
		var unseen, choosy *container
		n.restart(func() {
			unseen = n.run(n.pod(""), forged)
			choosy = n.run(n.pod("{pool: exclusive, shared: shared}"), forged)
		})
		n.restart()
		own := n.statusOf(choosy).ExclusiveCPUs
		assert.Equal(t, "it chose the reserved core", own.Has(0), false)
		for _, c := range []*container{c, unseen} {
			n.runsOn(c, list(all).Difference(own.CPUSet()).String())
			assert.Equal(t, "its quota", c.Actual().Quota, 200_000)
		}
	})
}

func TestReloadNeverTakesCPUsFromAHolder(t *testing.T) {
	t.Parallel()
	const before = `pools: {rt: {type: exclusive, cpus: "4-7,12-15", allowUnrequested: true}, web: {type: shared}}`
	const rule = "\nrules: [{match: {container: app}, use: rt}]"
	for name, test := range map[string]struct{ annotation, pools, settings string }{
		"its pool is removed":               {annotation: "rt"},
		"its pool is removed, with a count": {annotation: "{pool: rt, cpus: 2, smt: one-per-core}"},
		"its cache stays its own":           {annotation: "{pool: rt, l3: exclusive}"},
		"its rule is removed":               {pools: "rt: {type: exclusive}"},

		"its shared pool is removed": {annotation: "{pool: rt, shared: web}", pools: "rt: {type: exclusive}"},
		"its pool becomes shared":    {annotation: "rt", pools: `rt: {type: shared, cpus: "4-7,12-15"}`},
		"its pool shuts it out":      {annotation: "rt", pools: "rt: {type: exclusive, namespaces: [other]}"},
		"its pool is disabled":       {annotation: "rt", pools: "rt: {type: exclusive, disabled: true}"},
		"its option is closed":       {annotation: "{pool: rt, smt: any}", pools: "rt: {type: exclusive, allow: []}"},
		"its CPUs become reserved":   {annotation: "rt", settings: `reserved: {cpus: "0,4,8,12"}`},
		"its CPUs become a pool": {
			annotation: "rt",
			pools:      `rt: {type: exclusive}, web: {type: shared, cpus: "4-5,12-13"}`,
		},
	} {
		for _, history := range []string{"created", "placed late", "resized"} {
			t.Run(name+"/"+history, func(t *testing.T) {
				n := bareNode(t, crio, small())
				neighbour := n.run(n.pod("shared"), milli(100))
				if history != "placed late" {
					n.start(before + rule)
				}
				size := whole(4)
				if history == "resized" {
					size = whole(2)
				}
				c := n.run(n.pod(test.annotation), size)
				if history == "placed late" {
					n.start(before + rule)
				}
				if history == "resized" {
					assert.OK(t, c.Update(whole(4).Resources))
				}
				held := func() string {
					s := n.statusOf(c)
					return s.ExclusiveCPUs.String() + " idle " + s.Idle.String()
				}
				had := held()
				n.reload(test.pools, test.settings)
				assert.Equal(t, "after the reload", held(), had)
				n.restart()
				assert.OK(t, c.Update(resources{Memory: 1 << 30}))
				assert.Equal(t, "after a restart", held(), had)
				own := n.statusOf(c).ExclusiveCPUs.CPUSet()
				assert.Equal(t, "its CPUs that the neighbour is on", cpus(neighbour).Intersection(own).String(), "")
			})
		}
	}
}

// A new cgroup has the weight of one CPU, no quota, and its parent's CPUs.
func TestHalfBuiltCgroupSaysNothingOfItsContainer(t *testing.T) {
	flavors := slices.DeleteFunc(withCgroups(), func(f nri.Flavor) bool { return f.CRIO })
	onEach(t, flavors, func(t *testing.T, n *node) {
		pod := func() *nri.Pod {
			return n.runPod(nri.PodSpec{Annotations: map[string]string{"corral.nri.io/pod": "exclusive"}})
		}
		create := func(s spec) *container {
			c, err := pod().Create(s)
			assert.OK(t, err)
			c.BeginStart()
			return c
		}
		granted := create(whole(2))
		had := granted.Stored().CPUs
		var fractional, large *container
		n.restart(func() {
			fractional = create(milli(650))
			large = create(whole(4))
		})
		assert.OK(t, granted.Start())
		assert.OK(t, fractional.Start())
		assert.OK(t, large.Start())
		assert.Equal(t, "the fractional one's pool", n.statusOf(fractional).Pool, "shared")
		assert.Equal(t, "its quota", fractional.Actual().Quota, 65_000)
		n.runsOn(granted, had)
		n.holds(large, 4, granted, fractional)
	})
}

func TestResizeToAFractionWhileDownEndsTheGrant(t *testing.T) {
	onEach(t, withCgroups(), func(t *testing.T, n *node) {
		n.reload("", "rules: [{match: {wholeCPUs: true}, use: exclusive}]")
		annotated := n.run(n.runPod(nri.PodSpec{Annotations: map[string]string{"corral.nri.io/pod": "exclusive"}}), whole(2))
		ruled := n.run(n.pod(""), spec{Resources: nri.CPU(2000, 0)})
		n.restart(func() {
			assert.OK(t, annotated.Update(milli(650).Resources))
			assert.OK(t, ruled.Update(nri.CPU(650, 0)))
		})
		n.runsOn(annotated, all)
		n.runsOn(ruled, all)
		assert.Equal(t, "its quota", annotated.Actual().Quota, 65_000)
	})
}
