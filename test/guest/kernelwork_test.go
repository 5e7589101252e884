package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"
)

const (
	workqueueMask   = "/sys/devices/virtual/workqueue/cpumask"
	watchdogMask    = "/proc/sys/kernel/watchdog_cpumask"
	steeringMask    = "/sys/class/net/lo/queues/rx-0/rps_cpus"
	defaultSteering = "/proc/sys/net/core/rps_default_mask"
	hugePagesSwitch = "/sys/kernel/mm/transparent_hugepage/enabled"

	// The order is that of kernelWork. kswapd0 and kswapd1 have their nodes' CPUs.
	noisyKernel = "ff ff 0-7 3c f0 0-7 0-3 4-7"
	quietKernel = "0f 0f 0-3 0c 0f 0-3 0-3 0-3"
)

// kernelThread returns the id of the thread of that name, or 0.
func (n *node) kernelThread(name string) int {
	files, err := filepath.Glob("/proc/[0-9]*/comm")
	n.ok(err)
	for _, file := range files {
		if comm, _ := os.ReadFile(file); string(comm) == name+"\n" { // a process may have ended
			id, err := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			n.ok(err)
			return id
		}
	}
	return 0
}

// kernelWork says where the kernel's work may run, as corral's network namespace shows it.
func (n *node) kernelWork(threads []int) string {
	places := strings.Fields(
		n.command("cat", workqueueMask, workqueueMask+"_requested", watchdogMask, steeringMask, defaultSteering))
	for _, id := range threads {
		places = append(places, n.cpus(id).String())
	}
	return strings.Join(places, " ")
}

// steer sets the masks of receive steering.
func (n *node) steer(device, byDefault string) {
	n.command("sh", "-c", fmt.Sprintf("echo %s >%s && echo %s >%s", device, steeringMask, byDefault, defaultSteering))
}

// noisyNode has steering that points at node 1. It returns a check of where the kernel's work may run.
func noisyNode(t *testing.T, pools string) (n *node, expect func(want string)) {
	n = newNode(t, pools)
	n.steer("3c", "f0")
	t.Cleanup(func() { n.steer("0", "0") })
	threads := []int{n.kernelThread("kthreadd"), n.kernelThread("kswapd0"), n.kernelThread("kswapd1")}
	for i, cpus := range []cpuset.CPUSet{allCPUs, node0, node1} { // an earlier test's partition has widened them
		n.pin(threads[i], cpus)
	}
	require.Equal(t, noisyKernel, n.kernelWork(threads))
	return n, func(want string) {
		t.Helper()
		n.eventually(func() error { return same("the CPUs of the kernel's work", want, n.kernelWork(threads)) })
	}
}

func (n *node) pin(id int, cpus cpuset.CPUSet) {
	var mask unix.CPUSet
	for _, cpu := range cpus.List() {
		mask.Set(cpu)
	}
	n.ok(unix.SchedSetaffinity(id, &mask))
}

func TestKernelWorkLeavesAndComesBack(t *testing.T) {
	for name, options := range map[string]string{"alone": "", "with a partition": ", balance: false"} {
		t.Run(name, func(t *testing.T) {
			n, expect := noisyNode(t, "pools: {rt: {type: exclusive, kernelWork: away"+options+"}}")
			db := n.run("ends", "rt", wholeCPUs(4))
			n.requireOn(node1, db)
			expect(quietKernel)
			n.eventually(func() error { return same("its warnings", nil, n.reported(db).Warnings) })
			n.stop(db)
			expect(noisyKernel)

			db = n.run("ends-unseen", "rt", wholeCPUs(4))
			expect(quietKernel)
			n.killCorral()
			n.startCorral()
			expect(quietKernel)
			n.killCorral()
			n.stop(db)
			n.startCorral()
			expect(noisyKernel)

			n.run("released", "rt", wholeCPUs(4))
			expect(quietKernel)
			n.command(n.Corral, "release")
			expect(noisyKernel)
		})
	}
}

func TestKernelWorkMovesAThreadThatComesLater(t *testing.T) {
	n, expect := noisyNode(t, "pools: {rt: {type: exclusive, kernelWork: away}}")
	db := n.run("db", "rt", wholeCPUs(4))
	expect(quietKernel)
	require.Zero(t, n.kernelThread("khugepaged"))
	n.write(hugePagesSwitch, "madvise")
	t.Cleanup(func() { n.write(hugePagesSwitch, "never") })
	thread := n.kernelThread("khugepaged")
	require.NotZero(t, thread)
	n.eventually(func() error { return same("the CPUs of khugepaged", node0, n.cpus(thread)) })
	n.stop(db)
	expect(noisyKernel)
	n.eventually(func() error { return same("the CPUs of khugepaged", allCPUs, n.cpus(thread)) })
}

// threadsOfNodes returns a check that the threads which have CPUs of their own are back on those.
func (n *node) threadsOfNodes() (expectBack func()) {
	homes := map[string]cpuset.CPUSet{"kswapd0": node0, "kswapd1": node1, "kcompactd1": node1}
	for name, cpus := range homes {
		n.pin(n.kernelThread(name), cpus)
	}
	homes["irq/9-acpi"] = n.cpus(n.kernelThread("irq/9-acpi"))
	return func() {
		n.t.Helper()
		for name, cpus := range homes {
			id := n.kernelThread(name)
			require.NotZero(n.t, id, name)
			n.eventually(func() error { return same("the CPUs of "+name, cpus, n.cpus(id)) })
		}
	}
}

func TestKernelThreadsComeBackAfterAPartitionThatGrew(t *testing.T) {
	n := newNode(t, `pools:
  quiet: {type: exclusive, cpus: "4-7", balance: false, kernelWork: away}`)
	expectBack := n.threadsOfNodes()
	db := n.run("grows", "quiet", wholeCPUs(2))
	n.ok(db.Update(t.Context(), wholeCPUs(4)))
	n.eventuallyHostOn(node0)
	n.stop(db)
	expectBack()
}

func TestKernelThreadsComeBackAfterAPartitionThatCameFirst(t *testing.T) {
	n := newNode(t, `pools:
  apart: {type: exclusive, cpus: "4-5", balance: false}
  quiet: {type: exclusive, cpus: "6-7", balance: false, kernelWork: away}`)
	expectBack := n.threadsOfNodes()
	first := n.run("first", "apart", wholeCPUs(2))
	second := n.run("second", "quiet", wholeCPUs(2))
	n.eventuallyHostOn(node0)
	n.stop(first)
	n.stop(second)
	expectBack()
}
