package scenarios

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/daemon"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
)

// tuningOf gives the keys that a container has, and then those that it lacks.
func (n *node) tuningOf(c *container) func() string {
	return func() string {
		tuning := n.statusOf(c).Tuning
		if tuning == nil {
			return "none"
		}
		var lacks []string
		for _, lack := range tuning.Lacks {
			lacks = append(lacks, lack.Key)
		}
		return fmt.Sprint(tuning.Has, lacks)
	}
}

// addProcess gives the host a process that has 0 in each field of its stat but the flags.
func (n *node) addProcess(pid, flags int, cgroup string) {
	stat := fmt.Sprintf("%d (a) S 0 0 0 0 0 %d%s", pid, flags, strings.Repeat(" 0", 43))
	n.writeHostFile(fmt.Sprintf("proc/%d/stat", pid), stat)
	n.writeHostFile(fmt.Sprintf("proc/%d/cgroup", pid), "0::"+cgroup)
}

func TestRequiredTuningIsInPlaceAtTheStart(t *testing.T) {
	n := bareNode(t, plain, small())
	n.addGovernors()
	n.start("pools: {rt: {type: exclusive, governor: performance, requireTuning: true}}")
	pod := n.pod("rt")
	var c *container
	assert.OK(t, nri.Eventually(func() (err error) { // as the kubelet tries again, should the machine be slow
		c, err = pod.Run(whole(2))
		return err
	}))
	for _, cpu := range cpus(c).List() {
		assert.Equal(t, "the governor", n.governor(cpu), "performance")
	}
	assert.Equal(t, "its tuning", n.tuningOf(c)(), "[governor] []")
	contains(t, "its reasons", fmt.Sprint(n.statusOf(c).Why), "It has the tuning governor.")
	assert.Equal(t, "a neighbour's tuning", n.tuningOf(n.shared())(), "none")
}

func TestTuningThatIsKnownNotToWorkIsRefusedOnlyIfRequired(t *testing.T) {
	n := bareNode(t, plain, small())
	n.addGovernors()
	n.start("pools: {rt: {type: exclusive, governor: performance, irqs: away, allow: [requireTuning]}}")
	neighbour := n.shared()

	strict := n.pod("{pool: rt, requireTuning: true}")
	_, err := strict.Create(whole(2))
	assert.Mentions(t, err, "would lack irqs: there is no /proc/irq/default_smp_affinity")
	n.refusesFor(allocator.Tuning, strict, whole(2))
	n.runsAnywhere(neighbour)
	assert.Equal(t, "placements", len(n.status().Placements), 0)

	lenient := n.run(n.pod("rt"), whole(2))
	becomes(t, "its tuning", n.tuningOf(lenient), "[governor] [irqs]")
	contains(t, "its warnings", fmt.Sprint(n.statusOf(lenient).Warnings), "it lacks irqs: there is no /proc/irq")
	assert.Equal(t, "the node's warnings", n.status().Warnings, nil)
}

func (n *node) addRDTClass(name string) {
	n.writeHostFile("sys/fs/resctrl/info/last_cmd_status", "ok")
	n.writeHostFile("sys/fs/resctrl/"+name+"/tasks", "")
}

func TestAClassThatWouldFailTheStartIsLeftOut(t *testing.T) {
	n := newNode(t, plain, "pools: {rt: {type: exclusive, rdtClass: gold}}")
	classOf := func(c *container) string { return c.Adjustment.GetLinux().GetResources().GetRdtClass().GetValue() }
	unmounted := n.run(n.pod("rt"), whole(2))
	n.addRDTClass("silver")
	undefined := n.run(n.pod("rt"), whole(2))
	n.addRDTClass("gold")
	sound := n.run(n.pod("rt"), whole(2))

	assert.Equal(t, "the class once it exists", classOf(sound), "gold")
	becomes(t, "the tuning once it exists", n.tuningOf(sound), "[rdtClass] []")
	for cause, c := range map[string]*container{"resctrl is not mounted": unmounted, `no group "gold"`: undefined} {
		assert.Equal(t, "the class with "+cause, classOf(c), "")
		becomes(t, "the tuning with "+cause, n.tuningOf(c), "[] [rdtClass]")
		contains(t, "its warnings", n.warningsOf(c), cause)
	}
}

func TestAReleaseNamesTheContainerWhoseRealTimePolicyItMayNotEnd(t *testing.T) {
	for name, byDaemon := range map[string]bool{"with a daemon": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, plain, "pools: {rt: {type: exclusive, scheduler: {policy: fifo, priority: 10}}}")
			n.writeHostFile("proc/self/status", "NSpid:\t4711\t1")
			n.shared()
			c := n.statusOf(n.run(n.annotated(map[string]string{"corral.nri.io/pod": "rt"}), whole(2)))
			assert.Equal(t, "the warnings while it has its CPUs", n.status().Warnings, nil)
			if !byDaemon {
				assert.OK(t, n.corral.Stop())
			}
			released, err := daemon.Release(t.Context(), n.corral.Options)
			assert.OK(t, err)
			assert.Equal(t, "warnings", len(released.Warnings), 1)
			contains(t, "the warning", fmt.Sprint(released.Warnings), c.Pod+"/"+c.Name+" keeps its real-time policy")
		})
	}
}

func TestARealTimeContainerThatWaitsWithItsPolicyIsNamed(t *testing.T) {
	n := newNode(t, plain, "pools: {rt: {type: exclusive, scheduler: {policy: fifo, priority: 10}}}")
	n.writeHostFile("proc/self/status", "NSpid:\t4711\t1")
	c := n.run(n.annotated(map[string]string{"corral.nri.io/pod": "rt"}), whole(2))
	n.restart(func() { n.writeHostFile("sys/devices/system/cpu/online", "0") })
	waiting := n.statusOf(c)
	assert.Equal(t, "whether it has CPUs of its own", waiting.Exclusive, false)
	contains(t, "the warnings", fmt.Sprint(n.status().Warnings), waiting.Pod+"/"+waiting.Name+" keeps its real-time")
}

func TestAFailureOfTuningTouchesOneContainer(t *testing.T) {
	n := bareNode(t, plain, small())
	n.addGovernors()
	n.start(`pools:
  sound: {type: exclusive, cpus: "2-3", defaults: {smt: any}, governor: performance}
  broken: {type: exclusive, cpus: "4-5", defaults: {smt: any}, governor: performance, requireTuning: true}`)
	assert.OK(t, os.Remove(filepath.Join(n.Root, governorFile(5))))
	sound := n.run(n.pod("sound"), whole(2))

	c, err := n.pod("broken").Create(whole(2))
	assert.OK(t, err)
	assert.Mentions(t, c.Start(), "corral refused", "would lack governor")
	assert.Equal(t, "whether it runs", c.Running(), false)
	assert.Equal(t, "containers", len(n.status().Containers), 1)
	becomes(t, "the governor of its other CPU", func() string { return n.governor(4) }, "powersave")
	becomes(t, "the other's tuning", n.tuningOf(sound), "[governor] []")
}

func TestAStartWaitsForItsTuningOnlySoLong(t *testing.T) {
	for name, required := range map[string]bool{"required": true, "wished for": false} {
		t.Run(name, func(t *testing.T) {
			n := bareNode(t, plain, small())
			n.writeHostFile("proc/irq/default_smp_affinity", "ffff")
			n.start(fmt.Sprintf("pools: {rt: {type: exclusive, irqs: away, requireTuning: %t}}", required))
			dir := filepath.Join(n.Root, "run/irqbalance")
			assert.OK(t, os.MkdirAll(dir, 0o755))
			silent, err := net.Listen("unix", dir+"/1.sock")
			assert.OK(t, err)
			t.Cleanup(func() { assert.OK(t, silent.Close()) })

			c, err := n.pod("rt").Run(whole(2))
			assert.Equal(t, "whether it runs", c.Running(), !required)
			if required {
				assert.Mentions(t, err, "would lack irqs")
			} else {
				becomes(t, "its tuning", n.tuningOf(c), "[] [irqs]")
			}
		})
	}
}

func TestARequiredPartitionThatCannotBeMadeFailsTheStart(t *testing.T) {
	n := bareNode(t, plain, small())
	n.writeHostFile("sys/fs/cgroup/cpuset.cpus.isolated", "")
	n.start("pools: {rt: {type: exclusive, isolate: true, requireTuning: true}}")
	c, err := n.pod("rt").Create(whole(2))
	assert.OK(t, err)
	assert.Mentions(t, c.Start(), "would lack isolate", "it has no partition")
}

func TestASchedulerThatTheRuntimeDroppedIsNoticed(t *testing.T) {
	n := bareNode(t, plain, small())
	n.start("pools: {rt: {type: exclusive, scheduler: {policy: fifo, priority: 10}, allow: [requireTuning]}}")
	start := func(placement string, pid int) (*container, error) {
		c, err := n.pod(placement).Create(whole(2))
		assert.OK(t, err)
		c.PID = uint32(pid)
		n.addProcess(pid, 0, "/kubepods/"+c.ID)
		return c, c.Start()
	}
	_, err := start("{pool: rt, requireTuning: true}", 100)
	assert.Mentions(t, err, "would lack scheduler")

	c, err := start("rt", 101)
	assert.OK(t, err)
	warned := func() bool { return strings.Contains(fmt.Sprint(n.statusOf(c).Warnings), "has the policy other") }
	becomes(t, "the warning", warned, true)
	n.restart()
	becomes(t, "the warning after a restart", warned, true)
}

func TestKernelWorkLeavesTheGrantAndItsIdleSiblings(t *testing.T) {
	const boundKernelThread = 0x04200000
	files := []string{
		"sys/devices/virtual/workqueue/cpumask", "proc/sys/kernel/watchdog_cpumask", "sys/class/net/a/queues/rx-0/rps_cpus",
	}
	const noisy, quiet = "ffff 0-15 0ff0", "efef 0-3,5-11,13-15 0fe0"
	n := bareNode(t, plain, small())
	n.addProcess(2, boundKernelThread, "/")
	for i, text := range strings.Fields(noisy) {
		n.writeHostFile(files[i], text)
	}
	masks := func() string {
		texts := make([]string, len(files))
		for i, file := range files {
			texts[i], _ = kfile.Read(filepath.Join(n.Root, file))
		}
		return strings.Join(texts, " ")
	}
	n.start(`pools: {rt: {type: exclusive, cpus: "4,12", kernelWork: away}}`)

	for name, end := range map[string]func(*container){
		"the grant's end": func(c *container) { assert.OK(t, c.Pod.Remove()) },
		"an end that corral missed": func(c *container) {
			assert.OK(t, n.corral.Stop(), c.Pod.Remove())
			n.start()
		},
	} {
		c := n.run(n.pod("rt"), whole(1))
		becomes(t, "the masks", masks, quiet)
		becomes(t, "its tuning", n.tuningOf(c), "[kernelWork] []")
		end(c)
		becomes(t, "the masks after "+name, masks, noisy)
	}
	n.run(n.pod("rt"), whole(1))
	becomes(t, "the masks", masks, quiet)
	_, err := daemon.Release(t.Context(), n.corral.Options)
	assert.OK(t, err)
	assert.Equal(t, "the masks after a release", masks(), noisy)
}
