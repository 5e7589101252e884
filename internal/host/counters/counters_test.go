package counters

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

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

func TestAThreadOnATicklessCPUIsReadWithoutItsOwnStat(t *testing.T) {
	root := t.TempDir()
	stat := "8 (spin) R" + strings.Repeat(" 0", 35) + " 3"
	assert.OK(t, os.CopyFS(root, fstest.MapFS{
		"sys/devices/system/cpu/nohz_full": {Data: []byte("3")},
		"proc/uptime":                      {Data: []byte("1 1")},
		"proc/stat":                        {Data: []byte("cpu3 0 0 0 0 0 0 0 0")},
		"proc/interrupts":                  {},
		"proc/softirqs":                    {},
		"proc/7/comm":                      {},
		"proc/7/task/8/cgroup":             {},
		"proc/7/task/8/status":             {Data: []byte("Name: spin\nCpus_allowed_list: 2-3")},
		"proc/7/task/8/schedstat":          {Data: []byte("0 0 0")},
		"proc/8/stat":                      {Data: []byte(stat)},
	}))
	watch, err := Watch(root, bitset.Of(3), func() bool {
		assert.OK(t, os.WriteFile(root+"/proc/7/task/8/schedstat", []byte("5 0 1"), 0o644))
		return false
	})
	assert.OK(t, err)
	report := noise.Attribute(watch, noise.Subject{Pod: "db", CPUs: bitset.Of(3)}, nil, noise.Settings{})
	assert.Equal(t, "threads", len(report.Threads), 1)
}

func TestBothStatFilesDescribeTheThread(t *testing.T) {
	pid := os.Getpid()
	ticking := scanner{proc: "/proc"}
	tickless := scanner{proc: "/proc", tickless: allowedOf(t, pid)}
	for _, tid := range listIDs("/proc/self/task") {
		want, wantErr := ticking.readThread(pid, tid)
		got, gotErr := tickless.readThread(pid, tid)
		assert.OK(t, wantErr, gotErr)
		assert.Equal(t, "name", got.Name, want.Name)
		assert.Equal(t, "start", got.Started, want.Started)
	}
}
