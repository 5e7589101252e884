//go:build cluster

package suite

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/test/guestcluster/observer"
)

// hostLoad may run on any CPU, unlike the guest's services. Each connection's packets are steered anew,
// and an unbound workqueue clears each network namespace away.
const hostLoad = `
repeat() { while :; do "$@"; usleep 20000; done & }
repeat dd if=/dev/zero of=/share/load bs=4k count=16 status=none
repeat wget -q -O /dev/null http://127.0.0.1:7001/passwd
repeat unshare --net true
for process in 1 2 3 4; do repeat sh -c 'ls / | wc'; done
httpd -f -p 127.0.0.1:7001 -h /etc
`

// traceTime is how long the observer watches a pod.
const traceTime = 10 * time.Second

// runOnHost runs a script outside any container, until the returned function is called.
func (e *env) runOnHost(unit, script string) (stop func()) {
	e.t.Helper()
	e.shell(fmt.Sprintf("cat >/tmp/%[1]s <<'END'\n%[2]s\nEND\n"+
		"systemd-run --collect --unit=%[1]s --slice=load.slice --property=DefaultDependencies=no "+
		"--property=StandardOutput=null --property=KillSignal=SIGKILL sh /tmp/%[1]s", unit, script))
	return func() { e.shell("systemctl stop " + unit) }
}

// spinner is a pod whose container "app" runs `probe spin`.
// Spinning slows the whole emulator, so it rests between traces.
type spinner struct {
	pod
	pid  string
	cpus cpuset.CPUSet
}

// runSpinner has the probe read those files as its first act.
func (e *env) runSpinner(name, pool, cpu string, files ...string) spinner {
	e.t.Helper()
	app := container("app", cpu)
	app["args"] = append([]string{"spin"}, files...)
	p := e.run(podOf(name, pool, app))
	s := spinner{pod: p, pid: e.pid(p.cgroupOf("app")), cpus: e.firstCPUs(p)}
	e.shell("kill -STOP " + s.pid)
	return s
}

// traceCPUs returns what runs on some CPUs during run, while the pod spins.
func (e *env) traceCPUs(s spinner, cpus cpuset.CPUSet, run func()) (in observer.Intrusions) {
	e.t.Helper()
	e.shell("kill -CONT " + s.pid)
	defer e.shell("kill -STOP " + s.pid)
	e.ok(e.StartTrace(e.ctx, cpus.List()))
	defer func() {
		var err error
		in, err = e.StopTrace(e.ctx, s.cgroupOf("app"))
		e.ok(err)
		require.Positive(e.t, in.OwnTimers, "the trace does not show the pod")
	}()
	run()
	return in
}

// traceUnderLoad logs and returns what runs on some CPUs while the pod spins and the host is busy.
func (e *env) traceUnderLoad(s spinner, cpus cpuset.CPUSet) observer.Intrusions {
	e.t.Helper()
	defer e.runOnHost("load", hostLoad)()
	var packets int
	in := e.traceCPUs(s, cpus, func() {
		before := e.receivedOnLoopback()
		time.Sleep(traceTime)
		packets = e.receivedOnLoopback() - before
	})
	require.Positive(e.t, packets, "the load has sent no packet")

	var text strings.Builder
	fmt.Fprintf(&text, "CPUs %s, %d packets of load, %d preemptions of the pod", cpus, packets, in.Preemptions)
	for _, source := range slices.Concat(observer.Movable, observer.PerCPU) {
		total := 0
		for _, runs := range in.ByName(source) {
			total += runs
		}
		fmt.Fprintf(&text, "\n%-22s %6d %v", source, total, in.ByName(source))
	}
	e.t.Log(text.String())
	return in
}

func (e *env) receivedOnLoopback() int {
	e.t.Helper()
	packets, err := strconv.Atoi(e.read("/sys/class/net/lo/statistics/rx_packets"))
	e.ok(err)
	return packets
}

// noise is the part of `corral noise -o json` that the tests read.
type noise struct {
	CPUs, Idle string
	Threads    []noisyThread
	Interrupts []noisyInterrupt
	Softirqs   []noisyInterrupt
	Tick       noisyInterrupt
}

type noisyThread struct {
	TID, Runs  int
	Name, Kind string
	Remedy     struct{ Key string }
}

type noisyInterrupt struct {
	ID    string
	Count int
}

func (i noisyInterrupt) isDevice() bool {
	_, err := strconv.Atoi(i.ID)
	return err == nil
}

// noise runs `corral noise` in the daemon's container, and requires that a trace around it bears it out.
// Beside hostLoad, the emulator would need minutes for that.
func (e *env) noise(s spinner, cpus cpuset.CPUSet) (heard noise, seen observer.Intrusions) {
	e.t.Helper()
	daemon := e.daemon()
	seen = e.traceCPUs(s, cpus, func() {
		name := s.Metadata.Namespace + "/" + s.Metadata.Name
		output, err := e.exec(daemon, "corral", "corral", "noise", name, "--duration=3s", "--interval=1s", "-o", "json")
		e.ok(err)
		e.ok(json.Unmarshal([]byte(output), &heard))
	})
	e.t.Logf("corral noise: %+v", heard)
	require.Equal(e.t, cpus.String(), e.parseCPUs(heard.CPUs).Union(e.parseCPUs(heard.Idle)).String())
	e.assertBorneOut(heard, seen)
	return heard, seen
}

// assertBorneOut fails the test for each count that is above the trace's. The trace is the longer of the two.
func (e *env) assertBorneOut(heard noise, seen observer.Intrusions) {
	e.t.Helper()
	threads := map[string]int{}
	interrupts := map[string]int{}
	for intruder, runs := range seen.Runs {
		switch intruder.Source {
		case observer.Interrupt:
			interrupts[intruder.ID] += runs
		case observer.Receive, observer.Softirq, observer.Timer:
			interrupts[intruder.Name] += runs
		default:
			threads[intruder.ID] += runs
		}
	}
	for _, thread := range heard.Threads {
		assert.LessOrEqual(e.t, thread.Runs, threads[strconv.Itoa(thread.TID)], "the runs of %+v", thread)
	}
	// The observer does not trace the interrupts that CPUs send each other.
	devices := slices.DeleteFunc(slices.Clone(heard.Interrupts), func(i noisyInterrupt) bool { return !i.isDevice() })
	for _, interrupt := range slices.Concat(devices, heard.Softirqs, []noisyInterrupt{heard.Tick}) {
		assert.LessOrEqual(e.t, interrupt.Count, interrupts[interrupt.ID], "the count of %s", interrupt.ID)
	}
	assert.Positive(e.t, heard.Tick.Count, "the tick")
}
