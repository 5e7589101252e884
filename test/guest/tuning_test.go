package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
)

const (
	tunedPool   = "pools: {rt: {type: exclusive, isolate: true, irqs: away, maxWakeLatency: 10us}}"
	restoreFile = lab.StateDir + "/restore.json"
)

// hostCPUs is what a process outside any container gets when it asks for every CPU.
func (n *node) hostCPUs() cpuset.CPUSet {
	n.t.Helper()
	var all unix.CPUSet
	all.Fill()
	n.ok(unix.SchedSetaffinity(os.Getpid(), &all))
	return n.cpus(os.Getpid()).Union(n.cpus(1))
}

func latencyFile(cpu int) string {
	return fmt.Sprintf("/sys/devices/system/cpu/cpu%d/power/pm_qos_resume_latency_us", cpu)
}

// tuning reads all that corral may tune, and puts it back when the test ends.
func (n *node) tuning() map[string]string {
	values := map[string]string{}
	files := append(n.movableIRQs(), "/proc/irq/default_smp_affinity")
	for _, cpu := range allCPUs.List() {
		files = append(files, latencyFile(cpu))
	}
	for _, file := range files {
		values[file] = n.read(file)
		n.t.Cleanup(func() { n.write(file, values[file]) })
	}
	return values
}

// tuned checks every option of tunedPool.
func (n *node) tuned(grant cpuset.CPUSet) error {
	err := errors.Join(same("the host's CPUs", allCPUs.Difference(grant), n.hostCPUs()), n.irqsAvoid(grant))
	for _, cpu := range allCPUs.List() {
		want := "0"
		if grant.Contains(cpu) {
			want = "10"
		}
		err = errors.Join(err, same(latencyFile(cpu), want, n.read(latencyFile(cpu))))
	}
	return err
}

func (n *node) eventuallyTuned(grant cpuset.CPUSet) {
	n.t.Helper()
	n.eventually(func() error { return n.tuned(grant) })
}

// unisolated also finds the claims on ancestors, which outlive a partition and can void a later one.
func (n *node) unisolated() error {
	err := same("the host's CPUs", allCPUs, n.hostCPUs())
	for _, pod := range n.pods {
		for dir := pod.Cgroup.Path(); dir != "/"; dir = filepath.Dir(dir) {
			file := filepath.Join("/sys/fs/cgroup", dir, "cpuset.cpus.exclusive")
			err = errors.Join(err, same(file, "", n.read(file)))
		}
	}
	return err
}

func (n *node) eventuallyUntuned(before map[string]string) {
	n.t.Helper()
	n.eventually(func() error {
		err := n.unisolated()
		for file, value := range before {
			err = errors.Join(err, same(file, value, n.read(file)))
		}
		return err
	})
}

// runTuned starts a neighbour, and a holder of node 1 in tunedPool.
func runTuned(t *testing.T) (n *node, web, db app, before map[string]string) {
	t.Helper()
	n = newNode(t, tunedPool)
	before = n.tuning()
	require.Error(t, n.irqsAvoid(node1), "no interrupt has to move")
	web = n.shared("web")
	db = n.run("db", "rt", wholeCPUs(4))
	n.requireOn(node1, db)
	n.eventuallyTuned(node1)
	return n, web, db, before
}

func TestTuningFollowsTheGrantAndEndsWithIt(t *testing.T) {
	n, web, db, before := runTuned(t)
	for _, count := range []int{6, 2} {
		n.ok(db.Update(t.Context(), wholeCPUs(count)))
		grant := n.eventuallySized(count, db)
		n.eventuallyTuned(grant)
		n.eventuallyOn(allCPUs.Difference(grant), web)
		require.Equal(t, "root", n.read(n.file(db, "cpuset.cpus.partition")))
	}
	n.stop(db)
	n.eventuallyUntuned(before)
	n.eventuallyOn(allCPUs, web)
}

func TestTuningHoldsWhileCorralIsDown(t *testing.T) {
	n, web, db, before := runTuned(t)
	n.settle(web, db, node1)
	n.killCorral()

	intruder := n.shared("intruder")
	n.reload()
	n.requireOn(node0, intruder)
	n.requireOn(node1, db)
	n.ok(n.tuned(node1))

	// The next corral takes the tuning over, and does not mistake it for the host's own values.
	n.startCorral()
	n.ok(n.tuned(node1))
	n.stop(db)
	n.eventuallyUntuned(before)
	n.eventuallyOn(allCPUs, intruder)
}

func TestTuningIsUndoneAfterACrashInWhichTheGrantEnded(t *testing.T) {
	n, web, db, before := runTuned(t)
	n.killCorral()
	n.stop(db)
	n.startCorral()
	n.eventuallyUntuned(before)
	n.eventuallyOn(allCPUs, web)
}

// The first values have gone with the file, so the check is that no CPU stays set apart.
func TestTuningEndsWithoutItsStoredValues(t *testing.T) {
	for name, spoil := range map[string]string{"lost": "rm ", "damaged": "truncate -s 20 "} {
		t.Run(name, func(t *testing.T) {
			n, web, db, _ := runTuned(t)
			n.killCorral()
			n.command("sh", "-c", spoil+restoreFile)
			n.startCorral()
			n.requireOn(node1, db)
			n.ok(n.tuned(node1))

			n.stop(db)
			n.eventually(n.unisolated)
			n.eventuallyOn(allCPUs, web)
			n.eventually(func() error {
				return errors.Join(same("the latency limit", "0", n.read(latencyFile(4))),
					same("where new interrupts go", "ff", n.read("/proc/irq/default_smp_affinity")))
			})
		})
	}
}

func TestTwoPartitionsEndSeparately(t *testing.T) {
	n, _, db, before := runTuned(t)
	cache := n.run("cache", "rt", wholeCPUs(2))
	n.eventuallyTuned(n.parse("2-7"))
	n.stop(db)
	n.eventuallyTuned(n.parse("2-3"))
	n.stop(cache)
	n.eventuallyUntuned(before)
}

func TestReleaseUndoesEverything(t *testing.T) {
	for name, daemonRuns := range map[string]bool{"with the daemon": true, "without it": false} {
		t.Run(name, func(t *testing.T) {
			n, web, db, before := runTuned(t)
			n.settle(web, db, node1)
			if !daemonRuns {
				n.killCorral()
			}
			released := func() {
				n.eventuallyUntuned(before)
				n.requireOn(allCPUs, web)
				n.requireOn(allCPUs, db)
				n.ok(n.hasQuota(db.Limit.Quota(), db))
			}
			n.command(n.Corral, "release")
			released()
			if n.CgroupDriver == cgroup.Systemd {
				n.reload()
				released()
			}
		})
	}
}

func TestCheckWarnsOfAGovernorWithoutADriver(t *testing.T) {
	const pools = "pools: {rt: {type: exclusive, isolate: true, irqs: away, maxWakeLatency: 10us, governor: performance}}"
	n := newNode(t, pools)
	require.NoDirExists(t, "/sys/devices/system/cpu/cpu4/cpufreq")
	output := n.command("sh", "-c", n.Corral+" check "+n.Path(poolFile)+" 2>&1")
	require.Contains(t, output, "no frequency driver")
	require.NotRegexp(t, "isolate|irqs|maxWakeLatency", output, "this kernel has the other options")
}

// The daemon has no capability and a read-only /sys/devices, but may write to /proc.
func TestADaemonWithoutRightsSaysWhatItLacks(t *testing.T) {
	l, err := commonLab()
	require.NoError(t, err)
	n := nodeIn(t, l, `pools:
  rt: {type: exclusive, irqs: away, maxWakeLatency: 10us}
  apart: {type: exclusive, isolate: true}`)
	n.tuning()
	script := fmt.Sprintf(`#!/bin/sh
exec /usr/bin/unshare --mount sh -ec '/usr/bin/mount --bind -o ro /sys/devices /sys/devices
	exec /usr/bin/setpriv --bounding-set=-all "$0" "$@"' %s "$@"
`, n.Corral)
	n.ok(n.WriteFile("confined", []byte(script)))
	n.ok(os.Chmod(n.Path("confined"), 0o755))
	unconfined := n.Corral
	defer func() { n.Corral = unconfined }()
	n.Corral = n.Path("confined")
	n.startCorral()

	n.run("db", "rt", wholeCPUs(4))
	n.eventually(func() error {
		report := n.command(unconfined, "status", "-o", "json")
		denied := strings.Contains(report, "permission denied")
		err := errors.Join(n.irqsAvoid(node1), same("a write is denied", false, denied))
		for _, phrase := range []string{
			"isolate has no effect in this daemon: it lacks CAP_SYS_ADMIN; set the chart's daemon.hostTuning",
			"pm_qos_resume_latency_us is mounted read-only",
			"it lacks maxWakeLatency: /sys is mounted read-only",
			"the kernel will not move",
		} {
			err = errors.Join(err, same("the status says "+phrase, true, strings.Contains(report, phrase)))
		}
		return err
	})
	require.NotContains(t, n.command(n.Corral, "check", n.Path(poolFile)), "warning", "only the daemon's rights count")
}

func TestAContainerStartsWithoutAClassThatTheHostLacks(t *testing.T) {
	n := newNode(t, "pools: {rt: {type: exclusive, rdtClass: gold}}")
	n.eventuallyWarns("it lacks rdtClass", n.run("db", "rt", wholeCPUs(2)))
}

func TestReleaseEndsARealTimePolicy(t *testing.T) {
	n := newNode(t, "pools: {rt: {type: exclusive, scheduler: {policy: rr, priority: 10}}}")
	db := n.run("db", "rt", wholeCPUs(2))
	policy := func() int {
		attr, err := unix.SchedGetAttr(db.pid, 0)
		n.ok(err)
		return int(attr.Policy)
	}
	require.Equal(t, unix.SCHED_RR, policy())
	require.NotContains(t, n.command(n.Corral, "release"), "real-time")
	require.Equal(t, unix.SCHED_NORMAL, policy())
}
