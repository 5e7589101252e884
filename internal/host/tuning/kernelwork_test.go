package tuning

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func steering(device string) string { return deviceDir + "/" + device + "/queues/rx-0/rps_cpus" }

var (
	noisy = map[string]string{
		workqueueMask: "f", watchdogMask: "0-3", defaultSteering: "6",
		steering("eth0"): "c", steering("eth1"): "5", steering("veth0"): "0",
	}
	quiet = map[string]string{
		workqueueMask: "3", watchdogMask: "0-1", defaultSteering: "2",
		steering("eth0"): "3", steering("eth1"): "1", steering("veth0"): "0",
	}
	workAway = Want{Online: nothing.Online, Ungranted: bitset.Of(0, 1), KernelWorkAway: bitset.Of(2, 3)}
)

// A kernel is a host with threads, whose affinity the tuner sets in their files.
type kernel struct {
	*host
	refusal   error
	calls     int
	requested map[int]bitset.Set // the affinities that were set from outside the kernel
}

// Its threads, besides kthreadd.
const (
	kswapd0 = 10 + iota
	kswapd1
	ksoftirqd
	irqThread
	vhost
	shell
	later
)

func newKernel(t *testing.T) *kernel {
	k := &kernel{host: newHost(t), requested: map[int]bitset.Set{}}
	for file, text := range noisy {
		k.write(file, text)
	}
	k.spawn(kthreadd, "kthreadd", flagKernel, 1, "0-3")
	k.spawn(kswapd0, "kswapd0", flagKernel, 1, "0-1")
	k.spawn(kswapd1, "kswapd1", flagKernel, 1, "2-3")
	k.spawn(ksoftirqd, "ksoftirqd/2", flagKernel|flagBound, 1, "2")
	k.spawn(irqThread, "irq/9-acpi", flagKernel, 1, "3")
	k.spawn(vhost, "vhost-4711", flagKernel, 1, "1-3")
	k.write(fmt.Sprintf("proc/%d/cgroup", vhost), "0::/kubepods/vm")
	k.spawn(shell, "a) b (c", 0, 1, "0-3")
	k.restart()
	return k
}

func (k *kernel) restart() {
	k.host.restart()
	k.setAffinity = func(id int, cpus bitset.Set) error {
		k.calls++
		if k.refusal == nil {
			k.requested[id] = cpus
			k.pin(id, cpus.PreferWithin(k.readList(outsidePartitions)).String())
		}
		return k.refusal
	}
}

func (h *host) writeStat(id int, name string, numbers map[int]int) {
	line := fmt.Sprintf("%d (%s)", id, name)
	for field := statState; field <= 52; field++ {
		line += fmt.Sprint(" ", numbers[field])
	}
	h.write(fmt.Sprintf("proc/%d/stat", id), line)
}

func (k *kernel) spawn(id int, name string, flags, started int, cpus string) {
	k.writeStat(id, name, map[int]int{statFlags: flags, statStarted: started})
	k.write(fmt.Sprintf("proc/%d/cgroup", id), "0::/")
	k.pin(id, cpus)
}

func (k *kernel) pin(id int, cpus string) {
	k.write(fmt.Sprintf("proc/%d/status", id), "Cpus_allowed:\tf\nCpus_allowed_list:\t"+cpus+"\nMems_allowed_list:\t0")
}

// expectThreads takes the affinities in the order of the threads' ids.
func (k *kernel) expectThreads(want string) {
	k.Helper()
	var got []string
	for _, id := range k.listProcesses() {
		got = append(got, k.affinity(id).String())
	}
	assert.Equal(k, "the threads' CPUs", strings.Join(got, " "), want)
}

const (
	noisyThreads = "0-3 0-1 2-3 2 3 1-3 0-3"
	quietThreads = "0-1 0-1 0-1 2 3 1-3 0-3"
)

func TestKernelWorkMovesAndComesBack(t *testing.T) {
	for _, crashes := range []bool{false, true} {
		k := newKernel(t)
		for range 2 {
			k.expect(workAway, quiet)
			k.expectThreads(quietThreads)
			if crashes {
				k.restart()
			}
		}
		assert.Equal(t, "moves of threads", k.calls, 2)
		k.expect(nothing, noisy)
		k.expectThreads(noisyThreads)
		assert.Equal(t, "entries left", len(k.store.Files)+len(k.store.Threads), 0)
		assert.Equal(t, "whether the host is still watched", k.Watches(), false)
	}
}

func TestKernelWorkFollowsAGrantThatShrinks(t *testing.T) {
	k := newKernel(t)
	k.expect(workAway, quiet)
	smaller := Want{Online: nothing.Online, Ungranted: bitset.Of(0, 1, 2), KernelWorkAway: bitset.Of(3)}
	k.expect(smaller, map[string]string{
		workqueueMask: "7", watchdogMask: "0-2", defaultSteering: "6", steering("eth0"): "4", steering("eth1"): "5",
	})
	k.expectThreads("0-2 0-1 2 2 3 1-3 0-3")
}

func TestLaterThreadsAndDevicesAreNoticed(t *testing.T) {
	k := newKernel(t)
	k.expect(workAway, quiet)
	k.spawn(later, "bash", 0, 50, "0-3")
	assert.Equal(t, "outdated by a user's process", k.Outdated(), false)
	k.spawn(later+1, "jbd2/sda1-8", flagKernel, 60, "0-3")
	assert.Equal(t, "outdated by a kernel thread", k.Outdated(), true)
	k.expect(workAway, quiet)
	k.expectThreads(quietThreads + " 0-3 0-1")

	assert.Equal(t, "outdated after a pass", k.Outdated(), false)
	k.write(steering("eth2"), "9")
	assert.Equal(t, "outdated by a device", k.Outdated(), true)
	k.expect(workAway, map[string]string{steering("eth2"): "1"})
	assert.OK(t, os.RemoveAll(filepath.Join(k.root, deviceDir, "eth2")))
	k.expect(nothing, noisy)
	assert.Equal(t, "files left", len(k.store.Files), 0)
}

func TestOnlyTheThreadThatWasMovedIsPutBack(t *testing.T) {
	for name, meanwhile := range map[string]func(*kernel){
		"a kernel thread has its id": func(k *kernel) { k.spawn(kswapd1, "kswapd1", flagKernel, 99, "1") },
		"a process has its id":       func(k *kernel) { k.spawn(kswapd1, "sh", 0, 1, "1") },
		"the host has rebooted":      func(k *kernel) { k.write("proc/sys/kernel/random/boot_id", "another") },
		"someone has pinned it":      func(k *kernel) { k.pin(kswapd1, "0") },
	} {
		k := newKernel(t)
		k.pin(kswapd1, "1-2")
		k.expect(workAway, quiet)
		meanwhile(k)
		before := k.affinity(kswapd1)
		k.restart()
		k.expect(nothing, nil)
		assert.Equal(t, "its CPUs when "+name, k.affinity(kswapd1), before)
		assert.Equal(t, "threads left when "+name, len(k.store.Threads), 0)
	}
}

func TestAThreadGetsBackTheCPUsThatAPartitionHid(t *testing.T) {
	k := newKernel(t)
	k.write(outsidePartitions, "0-2")
	k.pin(kthreadd, "0-2")
	k.expect(workAway, quiet)
	k.write(outsidePartitions, "0-3")
	k.expect(nothing, noisy)
	k.expectThreads(noisyThreads)
}

func TestANodesThreadIsPinnedBeforeAPartitionWidensIt(t *testing.T) {
	k := newKernel(t)
	k.write(outsidePartitions, "0-3")
	isolating := workAway
	isolating.Partitioned = workAway.KernelWorkAway
	k.expect(isolating, quiet)
	assert.Equal(t, "what kswapd0 was given", k.store.Threads[kswapd0].Written, bitset.Of(0, 1))
	assert.Equal(t, "moves of threads", k.calls, 3)
}

// partition does to the threads what the kernel does when the CPUs outside all partitions change.
func (k *kernel) partition(outside bitset.Set) {
	if outside.Equal(k.readList(outsidePartitions)) {
		return
	}
	k.write(outsidePartitions, outside.String())
	for _, id := range []int{kthreadd, kswapd0, kswapd1, irqThread} {
		k.pin(id, outside.PreferWithin(k.requested[id]).String())
	}
}

func TestThreadsComeBackWhateverPartitionsDidToThem(t *testing.T) {
	type step struct{ partitioned, away bitset.Set }
	two := bitset.Of(2)
	three := bitset.Of(3)
	both := bitset.Of(2, 3)
	for name, steps := range map[string][]step{
		"a partition alone":             {{partitioned: two}},
		"one that has a whole node":     {{partitioned: both}},
		"a quiet one that grows":        {{two, two}, {both, both}},
		"a quiet one after another":     {{partitioned: two}, {both, three}, {three, three}},
		"a quiet one within another's":  {{partitioned: two}, {both, three}, {partitioned: two}},
		"one that grows beside a quiet": {{away: two}, {three, two}, {partitioned: both}},
	} {
		t.Run(name, func(t *testing.T) {
			k := newKernel(t)
			k.write(outsidePartitions, "0-3")
			for _, s := range append(steps, step{}) {
				want := Want{
					Online:         nothing.Online,
					Ungranted:      nothing.Online.Minus(s.partitioned).Minus(s.away),
					Partitioned:    s.partitioned,
					KernelWorkAway: s.away,
				}
				if k.readList(outsidePartitions).Equal(want.Online) { // only the first partition comes after a pass
					k.expect(want, nil)
				}
				k.partition(want.Online.Minus(s.partitioned))
				k.restart()
				k.expect(want, nil)
				assert.Equal(t, "whether another pass is due", k.Outdated(), false)
			}
			k.expectThreads(noisyThreads)
			assert.Equal(t, "threads left", len(k.store.Threads), 0)
		})
	}
}

func TestAThreadGoesBackToWhereItsInterruptIsNow(t *testing.T) {
	k := newKernel(t)
	k.write(outsidePartitions, "0-3")
	k.expect(Want{Online: nothing.Online, Ungranted: bitset.Of(0, 1, 3), Partitioned: bitset.Of(2)}, nil)
	k.write(irq(9), "1")
	k.partition(bitset.Of(0, 1, 3))
	k.partition(nothing.Online)
	k.expect(nothing, nil)
	assert.Equal(t, "its CPUs", k.affinity(irqThread), bitset.Of(1))
}

func TestAPartitionAsksForNoRightToMoveThreads(t *testing.T) {
	k := newKernel(t)
	k.write(outsidePartitions, "0-3")
	k.write("proc/self/status", "NSpid:\t4711\t1")
	k.expect(Want{Online: nothing.Online, Ungranted: bitset.Of(0, 1), Partitioned: bitset.Of(2, 3)}, nil)
	assert.Equal(t, "moves of threads", k.calls, 0)
}

func TestWorkqueuesStayOffIsolatedPartitions(t *testing.T) {
	k := newKernel(t)
	k.write(isolatedByCgroup, "1")
	k.write(workqueueRequest, "f")
	k.write(workqueueMask, "d")
	assert.OK(t, k.Apply(workAway)...)
	stored := k.store.Files[workqueueMask]
	assert.Equal(t, "the old and the new mask", stored.Original+" "+stored.Written, "f 1")
}

func TestNoWorkIsBroughtToATicklessCPU(t *testing.T) {
	k := newKernel(t)
	k.write(cpuDir+"/nohz_full", "1-3")
	k.expect(workAway, map[string]string{steering("eth0"): "1"})
	assert.Equal(t, "the CPUs of kswapd1", k.affinity(kswapd1), bitset.Of(0))
}

func TestAThreadThatRefuses(t *testing.T) {
	k := newKernel(t)
	k.refusal = unix.EPERM
	lack, _ := errors.AsType[*Lack](errors.Join(k.Apply(workAway)...))
	assert.Equal(t, "the key", lack.Key, config.KeyKernelWork)
	assert.Equal(t, "the CPUs", lack.CPUs, bitset.Of(2, 3))
	assert.Mentions(t, lack, "kthreadd", "not permitted")

	k.refusal = unix.EINVAL
	k.calls = 0
	k.expect(workAway, quiet)
	k.expect(workAway, quiet)
	assert.Equal(t, "attempts to move two bound threads", k.calls, 2)
}

func TestNoKernelWorkMovesUntilItsUndoIsSaved(t *testing.T) {
	k := newKernel(t)
	k.blockStore()
	lack, _ := errors.AsType[*Lack](errors.Join(k.Apply(workAway)...))
	assert.Mentions(t, lack, "kernelWork", "until its undo can be saved")
	k.expectFiles(noisy)
	k.expectThreads(noisyThreads)
}

func TestTheThreadsOfARecordedHostAreNeverTakenForRealOnes(t *testing.T) {
	k := newKernel(t)
	k.host.restart()
	assert.Mentions(t, errors.Join(k.Apply(workAway)...), "recorded")
}

func TestANodeThatShowsNoKernelThreadsSaysSo(t *testing.T) {
	k := newKernel(t)
	k.spawn(kthreadd, "sh", 0, 1, "0-3")
	assert.Mentions(t, errors.Join(k.Apply(workAway)...), "kernelWork", "no kernel threads")
}

func TestTheLastReleasesTuningIsUndone(t *testing.T) {
	h := newHost(t)
	h.write(governor(2), "performance")
	h.write(irq(1), "0-1")
	h.write("restore.json", `{"version": 1, "bootID": "", "files": {
		"sys/devices/system/cpu/cpufreq/policy2/scaling_governor": {"original": "schedutil", "written": "performance"},
		"proc/irq/1/smp_affinity_list": {"original": "0-3", "written": "0-1"}}}`)
	h.restart()
	h.expect(nothing, untuned)
}

func TestCheckScheduler(t *testing.T) {
	h := newHost(t)
	fifo := config.Scheduler{Policy: config.PolicyFIFO, Priority: 10}
	assert.OK(t, CheckScheduler(h.root, "abc", 7, fifo)) // no such process
	h.writeStat(7, "runc:[2:INIT]", nil)
	assert.OK(t, CheckScheduler(h.root, "abc", 7, fifo)) // not the container's
	h.write("proc/7/cgroup", "0::/kubepods/pod1/abc")
	assert.Mentions(t, CheckScheduler(h.root, "abc", 7, fifo), "policy other", "runc 1.2")
	h.writeStat(7, "app", map[int]int{statPolicy: unix.SCHED_FIFO, statPriority: 9})
	assert.Mentions(t, CheckScheduler(h.root, "abc", 7, fifo), "policy fifo at priority 9")
	h.writeStat(7, "app", map[int]int{statPolicy: unix.SCHED_FIFO, statPriority: 10})
	assert.OK(t, CheckScheduler(h.root, "abc", 7, fifo))
}

func TestACrashBetweenStoringAndWritingLosesNothing(t *testing.T) {
	k := newKernel(t)
	k.expect(Want{Online: nothing.Online, Ungranted: bitset.Of(0, 1, 2), KernelWorkAway: bitset.Of(3)}, nil)
	p := &plan{Want: workAway, files: map[string]setting{}, threads: map[int]threadMove{}}
	for _, planner := range planners {
		planner(k.Tuner, p)
	}
	assert.OK(t, k.record(p))
	k.restart()
	k.expect(nothing, noisy)
	k.expectThreads(noisyThreads)
}

func TestAThreadIsPutBackThoughTheKernelDroppedAbsentCPUs(t *testing.T) {
	k := newKernel(t)
	k.pin(kthreadd, "0-7")
	k.expect(workAway, quiet)
	k.pin(kthreadd, "0-1")
	k.expect(workAway, quiet)
	k.expect(nothing, noisy)
	assert.Equal(t, "its CPUs", k.affinity(kthreadd).String(), "0-7")
}

func TestAThreadThatInheritedTheMoveIsPutBackToo(t *testing.T) {
	k := newKernel(t)
	k.expect(workAway, quiet)
	k.spawn(later, "seen", flagKernel, 50, "0-1")
	k.expect(workAway, quiet)
	k.spawn(later+1, "unseen", flagKernel, 60, "0-1")
	k.restart()
	k.expect(nothing, noisy)
	k.expectThreads(noisyThreads + " 0-3 0-3")
}
