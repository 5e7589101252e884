//go:build cluster

package suite

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/test/guestcluster/observer"
	"github.com/corral-nri/corral/test/probe/report"
)

// The pool tunes nothing by itself. A grant of one CPU has CPU 6, and keeps CPU 7 idle.
const quietValues = `
daemon: {hostTuning: true}
pools:
  pools.yaml:
    pools:
      quiet:
        type: exclusive
        cpus: "6-7"
        allow: [isolate, balance, irqs, kernelWork, maxWakeLatency, scheduler, requireTuning]
        maxPriority: 10
`

const fullyTuned = `{pool: quiet, balance: false, irqs: away, kernelWork: away, maxWakeLatency: 10us,
  scheduler: {policy: fifo, priority: 10}, requireTuning: true}`

var quietCore = cpuset.New(6, 7)

// tunedFiles are as a container on quietCore sees them once it is fully tuned.
var tunedFiles = map[string]string{
	"/sys/fs/cgroup/cpuset.cpus.partition":                        "isolated",
	"/proc/irq/default_smp_affinity":                              "3f",
	"/proc/sys/kernel/watchdog_cpumask":                           "0-5",
	"/sys/class/net/lo/queues/rx-0/rps_cpus":                      "3f",
	"/sys/devices/virtual/workqueue/cpumask":                      "3f",
	"/sys/devices/system/cpu/cpu6/power/pm_qos_resume_latency_us": "10",
}

func TestQuietCores(t *testing.T) {
	long(t)
	e := newEnv(t)
	e.steerWorkToQuietCore()
	e.step("Install", func() { e.install(quietValues) })
	untuned := e.observeHost()

	e.check("Unpinned", func() {
		s := e.runSpinner("unpinned", "", sharedCPU)
		defer e.remove(s.pod)
		assert.NotEmpty(e.t, e.traceUnderLoad(s, s.cpus).ByName(observer.Process))
	})

	plain := e.runSpinner("plain", "quiet", "1")
	e.check("DefaultGrant", func() {
		in := e.traceUnderLoad(plain, quietCore)
		// Otherwise their absence from the tuned grant would prove nothing.
		for _, source := range []observer.Source{observer.Process, observer.Interrupt, observer.Receive} {
			assert.NotEmpty(e.t, in.ByName(source), source)
		}
		assert.Empty(e.t, untuned.Changes(e.observeHost()))
	})
	e.check("NoiseNamesAPlantedIntruder", func() { e.assertNoiseNamesIntruder(plain) })
	e.remove(plain.pod)

	tuned := e.runTuned("tuned")
	e.check("OnlyPerCPUWorkRemains", func() {
		in := e.traceUnderLoad(tuned, quietCore)
		for _, source := range observer.Movable {
			assert.Empty(e.t, in.ByName(source), source)
		}
	})
	e.check("NoiseAgrees", func() {
		heard, _ := e.noise(tuned, quietCore)
		for _, thread := range heard.Threads {
			assert.True(e.t, thread.Runs == 0 || thread.Kind == "per-cpu", "%+v", thread)
		}
	})

	e.step("TheEndOfTheGrantPutsAllBack", func() {
		e.t.Log("tuning has changed:\n" + strings.Join(untuned.Changes(e.observeHost()), "\n"))
		e.remove(tuned.pod)
		e.eventually(func() error { return e.checkHostIs(untuned) })
	})
	e.step("ARestartAfterAKillPutsAllBack", func() {
		orphan := e.runTuned("orphan")
		e.killDaemon()
		e.whileDown(func() {
			e.remove(orphan.pod)
			require.Error(e.t, e.checkHostIs(untuned), "nothing is left for the next daemon to undo")
		})
		e.eventually(func() error { return e.checkHostIs(untuned) })
	})
	e.step("AReleasePutsAllBack", func() {
		released := e.runTuned("released")
		_, err := e.exec(e.daemon(), "corral", "corral", "release")
		e.ok(err)
		e.ok(e.checkHostIs(untuned))
		e.ok(e.checkOn(allCPUs, released.pod, "app"))
	})
}

// steerWorkToQuietCore gives that core a share of the loopback's packets, and the shared folders' interrupts.
func (e *env) steerWorkToQuietCore() {
	e.t.Helper()
	e.steer("/sys/class/net/lo/queues/rx-0/rps_cpus", "ff")
	for _, irq := range strings.Fields(e.shell(`awk -F: '/virtio.*-requests/ {print $1}' /proc/interrupts`)) {
		e.steer("/proc/irq/"+irq+"/smp_affinity_list", "6")
	}
}

// steer writes a file of the guest's until the scenario ends.
func (e *env) steer(file, value string) {
	e.t.Helper()
	old := e.read(file)
	e.shell(fmt.Sprintf("echo %s >%s", value, file))
	e.t.Cleanup(func() { e.shell(fmt.Sprintf("echo %s >%s", old, file)) })
}

// runTuned fails the test unless a fully tuned pod finds its tuning in place as its first act.
func (e *env) runTuned(name string) spinner {
	e.t.Helper()
	s := e.runSpinner(name, fullyTuned, "1", slices.Collect(maps.Keys(tunedFiles))...)
	var start report.Start
	e.ok(e.Get(e.ctx, s.path()+"/log?container=app", &start))
	assert.Equal(e.t, report.Start{CPUs: []int{6}, Policy: unix.SCHED_FIFO, Priority: 10, Files: tunedFiles}, start)
	return s
}

func (e *env) assertNoiseNamesIntruder(s spinner) {
	e.t.Helper()
	// The shell wakes when its read times out, and its write causes an interrupt. Neither needs a new process.
	defer e.runOnHost("plant", fmt.Sprintf(`
taskset -cp %s $$
printf planted >/proc/$$/comm
mkfifo /tmp/silence.$$
while :; do read -t 0.1 <>/tmp/silence.$$; echo >/share/planted; done`, s.cpus))()
	heard, seen := e.noise(s, quietCore)

	i := slices.IndexFunc(heard.Threads, func(thread noisyThread) bool { return thread.Name == "planted" })
	require.NotEqual(e.t, -1, i, "corral noise does not name the intruder")
	planted := heard.Threads[i]
	assert.Positive(e.t, planted.Runs)
	assert.Equal(e.t, "isolate: true", planted.Remedy.Key)
	assert.Contains(e.t, seen.Runs,
		observer.Intruder{Source: observer.Process, Name: "planted", ID: strconv.Itoa(planted.TID)})
	assert.True(e.t, slices.ContainsFunc(heard.Interrupts, noisyInterrupt.isDevice), "it names no device's interrupt")
}

// killDaemon takes corral's pod off the guest, with no chance to do anything first.
func (e *env) killDaemon() {
	e.t.Helper()
	pid := e.pid(e.daemon().cgroupOf("corral"))
	// It is stopped until its pod is on the way out, or the kubelet would restart it at once.
	e.shell("kill -STOP " + pid)
	e.ok(e.StopDaemon(e.ctx))
	e.shell("kill -9 " + pid)
}

func (e *env) observeHost() observer.Host {
	e.t.Helper()
	host, err := e.ObserveHost(e.ctx)
	e.ok(err)
	return host
}

func (e *env) checkHostIs(want observer.Host) error {
	e.t.Helper()
	if changes := want.Changes(e.observeHost()); len(changes) > 0 {
		return errors.New("the host has changed:\n" + strings.Join(changes, "\n"))
	}
	return nil
}
