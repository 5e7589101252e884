package scenarios

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/control"
	"github.com/corral-nri/corral/internal/daemon"
	"github.com/corral-nri/corral/internal/policy/locality"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
	"github.com/corral-nri/corral/plugin"
)

const byCache = "pools: {shared: {type: shared, locality: l3}, exclusive: {type: exclusive}}"

// caches are those of a localNode. The first two are on node 0.
var caches = []string{"0-1,8-9", "2-3,10-11", "4-5,12-13", "6-7,14-15"}

// A localNode has locality, and a controller whose periods the test takes itself.
type localNode struct {
	*node
	controller *control.Controller

	clock time.Time
	loads map[*container]*load
	ticks [16]struct{ busy, idle float64 }
}

// A load is what a container would use if it could, in CPUs, and its counters.
type load struct {
	wants       float64
	ran, waited time.Duration
}

func newLocalNode(t *testing.T, flavor nri.Flavor) *localNode {
	t.Helper()
	shape := example.Shape{Sockets: 2, CachesPerSocket: 2, CoresPerSocket: 4, Threads: 2, NodeMemory: 16 << 30}
	n := &localNode{
		node:  bareNode(t, flavor, example.Generate(shape)),
		clock: time.Now(),
		loads: map[*container]*load{},
	}
	n.controller = n.newController(byCache)
	n.corral = n.newCorral(func(ctx context.Context, o daemon.Options) error {
		p := &plugin.Plugin{Controller: n.controller, Socket: o.NRISocket}
		_ = p.Serve(ctx) // it ends with ctx
		return nil
	})
	n.start()
	return n
}

func onEachLocal(t *testing.T, test func(*testing.T, *localNode)) {
	t.Parallel()
	for _, flavor := range withCgroups() {
		if !flavor.Systemd { // whose calls the background makes
			t.Run(flavor.String(), func(t *testing.T) { test(t, newLocalNode(t, flavor)) })
		}
	}
}

// flush finishes the writes that a period has left to the background, as any event does.
func (n *localNode) flush() { n.controller.Remove("", "") }

func (n *localNode) restartWith(poolFile string) {
	n.t.Helper()
	n.restart(func() { n.controller = n.newController(poolFile) })
	n.flush()
}

func (n *localNode) reloadWith(poolFile string) {
	n.controller.SetLayout(n.layoutOf(poolFile))
	n.flush()
}

// service starts a pod that requests one CPU, and uses half of it. A limit of 0 is none.
func (n *localNode) service(limit int64) *container {
	n.t.Helper()
	c := n.run(n.pod(""), spec{Resources: nri.CPU(1000, limit)})
	n.loads[c] = &load{wants: 0.5}
	return c
}

// pass runs some periods.
func (n *localNode) pass(periods int) {
	n.t.Helper()
	for range periods {
		n.work()
		n.step()
	}
}

// work has each container use what it wants of its CPUs for one period.
func (n *localNode) work() {
	n.t.Helper()
	var busy [16]float64
	for c, load := range n.loads {
		on := cpus(c).List()
		use := min(load.wants, float64(len(on)))
		load.ran += time.Duration(use * float64(locality.Period))
		if use < load.wants {
			load.waited += locality.Period
		}
		for _, cpu := range on {
			busy[cpu] += use / float64(len(on))
		}
		n.writeCounters(c, load)
	}
	var stat strings.Builder
	for cpu := range n.ticks {
		ticks := &n.ticks[cpu]
		ticks.busy += 100 * min(1, busy[cpu])
		ticks.idle += 100 * max(0, 1-busy[cpu])
		fmt.Fprintf(&stat, "cpu%d %.0f 0 0 %.0f 0 0 0 0 0 0\n", cpu, ticks.busy, ticks.idle)
	}
	n.writeHostFile("proc/stat", stat.String())
}

func (n *localNode) step() {
	n.clock = n.clock.Add(locality.Period)
	n.controller.StepLocality(n.clock)
	n.flush()
}

func (n *localNode) writeCounters(c *container, load *load) {
	n.t.Helper()
	files := map[string]string{"cpuacct.usage": fmt.Sprint(load.ran.Nanoseconds())}
	if n.Cgroups == nri.V2 {
		files = map[string]string{
			"cpu.stat":     fmt.Sprint("usage_usec ", load.ran.Microseconds()),
			"cpu.pressure": fmt.Sprint("some avg10=0.00 avg60=0.00 avg300=0.00 total=", load.waited.Microseconds()),
		}
	}
	for name, text := range files {
		file := c.Cgroups()[0].File(name)
		assert.OK(n.t, os.MkdirAll(filepath.Dir(file), 0o755))
		assert.OK(n.t, os.WriteFile(file, []byte(text), 0o644))
	}
}

// onOneCache checks that a container has all of one cache, and returns that.
func (n *localNode) onOneCache(c *container) string {
	n.t.Helper()
	set := c.Actual().CPUs
	if !slices.Contains(caches, set) {
		n.t.Fatalf("%s runs on %q, which is not one cache", c, set)
	}
	return set
}

func (n *localNode) warnings() string { return strings.Join(n.controller.Report().Warnings, "\n") }

func TestPodsHaveCachesOfTheirOwnFromTheFirstInstruction(t *testing.T) {
	onEachLocal(t, func(t *testing.T, n *localNode) {
		var sets []string
		for range caches {
			c := n.service(2000)
			assert.Equal(t, "its first CPUs", c.First.CPUs, n.onOneCache(c))
			assert.Equal(t, "the cpuset in its spec", c.Stored().CPUs, "")
			if n.Cgroups == nri.V2 {
				assert.Equal(t, "its own cpuset", c.Cgroups()[0].Get().CPUs, "")
			}
			sets = append(sets, c.First.CPUs)
		}
		slices.Sort(sets)
		assert.Equal(t, "their sets", sets, caches)
		assert.Equal(t, "the CPUs of a pod with a limit of 6", cpus(n.service(6000)).Size(), 8)
		assert.Equal(t, "the first CPUs of a pod without a limit", n.service(0).First.CPUs, all)
	})
}

func TestInitContainerWithoutALimitDoesNotKeepItsPodWide(t *testing.T) {
	n := newLocalNode(t, plain)
	setup := n.run(n.pod(""), named("setup", spec{}))
	assert.OK(t, setup.Stop())
	n.onOneCache(n.run(setup.Pod, whole(2)))
}

func TestFirstSetIsNearThePodsDevice(t *testing.T) {
	n := newLocalNode(t, plain)
	addDevice(t, n.Root)
	withDevice := whole(2)
	withDevice.Env = map[string]string{"PCIDEVICE_EXAMPLE_COM_NET": "0000:81:00.0"}
	for range 3 {
		within(t, "its set", list(n.onOneCache(n.run(n.pod(""), withDevice))), list("4-7,12-15"))
	}
}

func TestSetFollowsDemandAndLeavesMemoryAlone(t *testing.T) {
	onEachLocal(t, func(t *testing.T, n *localNode) {
		c := n.service(0)
		mems := c.Cgroups()[0].Get().Mems
		n.pass(15)
		narrow := n.onOneCache(c)
		assert.Equal(t, "its CPUs in the report", n.controller.Report().Containers[0].CPUs.String(), narrow)

		n.loads[c].wants = 6
		n.pass(1)
		within(t, "its former set", list(narrow), cpus(c))
		assert.Equal(t, "it has room", cpus(c).Size() >= 6, true)

		n.loads[c].wants = 0.5
		n.pass(60)
		n.onOneCache(c)
		assert.Equal(t, "its memory nodes", c.Cgroups()[0].Get().Mems, mems)
		assert.Equal(t, "updates through the runtime", n.Updates(), 0)
		assert.Equal(t, "repairs", n.controller.Report().Repairs.CPUs, 0)
	})
}

func TestSetsMakeWayForGrantsAndKeepEnough(t *testing.T) {
	onEachLocal(t, func(t *testing.T, n *localNode) {
		var services []*container
		for range caches {
			services = append(services, n.service(3000))
		}
		holder := n.exclusive(6)
		for range 3 {
			n.holds(holder, 6, services...)
			for _, c := range services {
				assert.Equal(t, c.Actual().CPUs+" holds its limit", cpus(c).Size() >= 3, true)
			}
			n.pass(1)
		}
	})
}

func TestResizeWidensASetAtOnce(t *testing.T) {
	onEachLocal(t, func(t *testing.T, n *localNode) {
		c := n.service(2000)
		before := n.onOneCache(c)
		assert.OK(t, c.Update(nri.CPU(1000, 6000)))
		within(t, "its former set", list(before), cpus(c))
		assert.Equal(t, "its CPUs", cpus(c).Size(), 8)
	})
}

func TestRestartKeepsSetsAndTakesNoneForALimit(t *testing.T) {
	onEachLocal(t, func(_ *testing.T, n *localNode) {
		sets := map[*container]string{n.service(0): "", n.service(2000): ""}
		n.pass(15)
		for c := range sets {
			sets[c] = n.onOneCache(c)
		}
		n.restartWith(byCache)
		n.pass(5)
		for c, set := range sets {
			n.runsOn(c, set)
		}
		n.restartWith("pools: {}")
		for c := range sets {
			n.runsOn(c, all)
		}
	})
}

func TestRestartTakesNoSetForAGrant(t *testing.T) {
	onEachLocal(t, func(_ *testing.T, n *localNode) {
		n.run(n.pod(""), whole(1)) // which takes the cache with the reserved core
		c := n.run(n.runPod(nri.PodSpec{Namespace: "db"}), whole(4))
		n.onOneCache(c)
		for range 3 {
			n.run(n.pod(""), milli(4500)) // so that no grant fits
		}
		n.restartWith(byCache + "\nrules: [{match: {namespaces: [db]}, use: exclusive}]")
		n.runsOn(c, all)
	})
}

func TestReloadKeepsSetsUnlessLocalityChanges(t *testing.T) {
	onEachLocal(t, func(t *testing.T, n *localNode) {
		c := n.service(2000)
		set := n.onOneCache(c)
		n.reloadWith(byCache + "\ncolocation: {burst: {}}")
		n.runsOn(c, set)
		n.reloadWith("pools: {}")
		n.runsOn(c, all)
		assert.Equal(t, "the engine has work", n.controller.StepLocality(n.clock), false)
		n.reloadWith("pools: {shared: {type: shared, locality: numa}}")
		n.pass(15)
		assert.Equal(t, "the CPUs of one node", cpus(c).Size(), 8)
	})
}

func TestReleaseEndsSets(t *testing.T) {
	onEachLocal(t, func(_ *testing.T, n *localNode) {
		c := n.service(2000)
		n.onOneCache(c)
		n.controller.BeginRelease()
		n.pass(15)
		n.runsAnywhere(c)
	})
}

func TestSetsWidenWhenMeasurementsStop(t *testing.T) {
	onEachLocal(t, func(t *testing.T, n *localNode) {
		c := n.service(2000)
		n.pass(5)
		n.onOneCache(c)
		assert.OK(t, os.Remove(filepath.Join(n.Root, "proc/stat")))
		for range 3 {
			n.step()
		}
		n.runsOn(c, all)
		contains(t, "the warnings", n.warnings(), "cannot measure the node")
		n.pass(15)
		n.onOneCache(c)
		assert.Equal(t, "the warnings", n.warnings(), "")
	})
}

func TestSetsWidenWhileTheEngineIsStuck(t *testing.T) {
	n := newLocalNode(t, plain)
	c := n.service(2000)
	n.onOneCache(c)
	stat := filepath.Join(n.Root, "proc/stat")
	n.writeHostFile("proc/stat", "")
	assert.OK(t, os.Remove(stat))
	assert.OK(t, syscall.Mkfifo(stat, 0o644)) // whose reader waits for a writer
	stepped := make(chan bool)
	go func() { stepped <- n.controller.StepLocality(n.clock) }()

	becomes(t, "its CPUs", func() string {
		n.flush()
		return c.Actual().CPUs
	}, all)
	contains(t, "the warnings", n.warnings(), "has not ended")
	n.runsOn(n.service(2000), all)

	assert.OK(t, os.WriteFile(stat, nil, 0o644))
	<-stepped
	n.runsOn(c, all)
	n.pass(15)
	n.onOneCache(c)
}

// Nothing can be measured here, so the set that widens shows that the daemon's loop runs.
func TestDaemonStepsLocalityAndTellsSystemd(t *testing.T) {
	n := newNode(t, withSystemd)
	n.reload("shared: {type: shared, locality: numa}")
	c := n.run(n.pod(""), whole(2))
	assert.Equal(t, "the number of its first CPUs", list(c.First.CPUs).Size(), 8)
	n.movesTo(c, all)
	n.toldSystemd(c.Pod)
}

func TestBatchWorkIsNeitherConfinedNorTakenForACrowd(t *testing.T) {
	n := newLocalNode(t, plain)
	n.reloadWith("pools: {shared: {type: shared, locality: l3}, reclaimed: {type: reclaimed}}")
	batch := n.run(n.pod("reclaimed"), milli(0))
	n.loads[batch] = &load{wants: 16}
	pool := batch.Actual().CPUs
	c := n.service(0)
	n.pass(15)
	n.onOneCache(c)
	n.runsOn(batch, pool)
}

func TestSidecarOfAHolderHasASetAndTheHolderItsGrant(t *testing.T) {
	onEachLocal(t, func(_ *testing.T, n *localNode) {
		holder := n.exclusive(4)
		grant := holder.Actual().CPUs
		sidecar := n.run(holder.Pod, named("sidecar", whole(3)))
		set := n.onOneCache(sidecar)
		n.holds(holder, 4, sidecar)
		n.restartWith(byCache)
		n.runsOn(holder, grant)
		n.runsOn(sidecar, set)
	})
}

func TestSetStaysOnTheNodeThatItsContainerIsBoundTo(t *testing.T) {
	onEachLocal(t, func(t *testing.T, n *localNode) {
		addDevice(t, n.Root)
		c := n.run(n.pod(`{pool: shared, near: "0000:81:00.0"}`), spec{Resources: nri.CPU(500, 0)})
		n.loads[c] = &load{wants: 0.5}
		n.pass(15)
		set := n.onOneCache(c)
		n.restartWith(byCache)
		n.runsOn(c, set)
		n.loads[c].wants = 16
		n.pass(5)
		n.runsOn(c, "4-7,12-15")
	})
}

func TestANarrowingIsReportedAndWakesNoWatcher(t *testing.T) {
	onEachLocal(t, func(t *testing.T, n *localNode) {
		c := n.service(0)
		n.pass(2)
		before := n.controller.Revision.Current()
		for range 20 {
			n.work()
			n.clock = n.clock.Add(locality.Period)
			n.controller.StepLocality(n.clock)
		}
		assert.Equal(t, "the revision", n.controller.Revision.Current(), before)
		n.flush()
		report := n.controller.Report()
		assert.Equal(t, "narrowings", report.Locality.Narrowed, 1)
		assert.Equal(t, "the reported span", report.Containers[0].Span.CPUs.String(), n.onOneCache(c))
	})
}
