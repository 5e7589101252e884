package counters

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/noise"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func allowedOf(t *testing.T, tid int) (allowed bitset.Set) {
	t.Helper()
	var mask unix.CPUSet
	assert.OK(t, unix.SchedGetaffinity(tid, &mask))
	for cpu := range bitset.Limit {
		if mask.IsSet(cpu) {
			allowed = allowed.Or(bitset.Of(cpu))
		}
	}
	return allowed
}

// startEcho starts a process on one CPU, and returns a function that makes it run.
func startEcho(t *testing.T, cpu int) (pid int, wake func()) {
	t.Helper()
	cat := exec.CommandContext(t.Context(), "cat")
	in, inErr := cat.StdinPipe()
	out, outErr := cat.StdoutPipe()
	assert.OK(t, inErr, outErr, cat.Start())
	t.Cleanup(func() { _ = cat.Wait() })
	var only unix.CPUSet
	only.Set(cpu)
	assert.OK(t, unix.SchedSetaffinity(cat.Process.Pid, &only))
	echoes := bufio.NewReader(out)
	return cat.Process.Pid, func() {
		_, writeErr := fmt.Fprintln(in)
		_, readErr := echoes.ReadByte()
		assert.OK(t, writeErr, readErr)
	}
}

func TestNamesARealProcess(t *testing.T) {
	cpus := bitset.Of(allowedOf(t, os.Getpid()).First())
	pid, wake := startEcho(t, cpus.First())
	wake() // it is on that CPU from here on

	pauses := 0
	watch, err := Watch("/", cpus, func() bool {
		for range 20 {
			wake()
		}
		pauses++
		return pauses < 3
	})
	assert.OK(t, err)
	report := noise.Attribute(watch, noise.Subject{Pod: "db", CPUs: cpus, Pinned: true}, nil, noise.Settings{})
	at := slices.IndexFunc(report.Threads, func(i noise.Intruder) bool { return i.TID == pid })
	if at < 0 {
		t.Fatalf("cat is not among %+v", report.Threads)
	}
	cat := report.Threads[at]
	assert.Equal(t, "cat", []string{cat.Name, cat.Process, string(cat.Kind)}, []string{"cat", "cat", "user"})
	assert.Equal(t, "samples", report.Samples, 3)
	if cat.Runs == 0 || cat.MaybeRuns > 0 {
		t.Errorf("cat ran %d times, and maybe %d more", cat.Runs, cat.MaybeRuns)
	}
}

func TestWatchRefusesAnotherMachine(t *testing.T) {
	never := func() bool { return false }
	_, err := Watch(t.TempDir(), bitset.Of(0), never)
	assert.Mentions(t, err, "proc/uptime")
	_, err = Watch("/", bitset.Of(bitset.Limit-1), never)
	assert.Mentions(t, err, "has no CPU 8191")
}

func TestKeepOff(t *testing.T) {
	all := allowedOf(t, os.Getpid())
	assert.Mentions(t, KeepOff(all), "no others")
	if all.Len() < 2 {
		t.Skip("it needs two CPUs")
	}
	var original unix.CPUSet
	assert.OK(t, unix.SchedGetaffinity(0, &original))
	t.Cleanup(func() {
		for _, tid := range listIDs("/proc/self/task") {
			assert.OK(t, unix.SchedSetaffinity(tid, &original))
		}
	})
	first := bitset.Of(all.First())
	assert.OK(t, KeepOff(first))
	for _, tid := range listIDs("/proc/self/task") {
		assert.Equal(t, "a thread's CPUs", allowedOf(t, tid), all.Minus(first))
	}
}
