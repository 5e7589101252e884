package tuning

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/journal"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

type host struct {
	*testing.T
	root string
	*Tuner
}

func governor(cpu int) string {
	return fmt.Sprintf("%s/cpufreq/policy%d/scaling_governor", cpuDir, cpu)
}
func latency(cpu int) string { return fmt.Sprintf("%s/cpu%d/%s", cpuDir, cpu, latencyFile) }
func irq(n int) string       { return fmt.Sprintf("proc/irq/%d/smp_affinity_list", n) }

var untuned = map[string]string{
	governor(0): "powersave", governor(2): "schedutil", latency(0): "0", latency(2): "0", latency(3): "100",
	irq(1): "0-3", irq(2): "2", irq(3): "1", defaultAffinity: "00,0000000f",
}

var tuned = map[string]string{
	governor(0): "powersave", governor(2): "performance", latency(0): "0", latency(2): "10", latency(3): "n/a",
	irq(1): "0-1", irq(2): "0-1", irq(3): "1", defaultAffinity: "00,00000003",
}

var (
	nothing = Want{Online: bitset.Of(0, 1, 2, 3), Ungranted: bitset.Of(0, 1, 2, 3)}
	granted = Want{
		Online:      nothing.Online,
		Ungranted:   bitset.Of(0, 1),
		IRQsAway:    bitset.Of(2, 3),
		Governor:    map[int]string{2: "performance", 3: "performance"},
		WakeLatency: map[int]time.Duration{2: 10 * time.Microsecond, 3: 0},
	}
)

// newHost has four CPUs, each pair with one frequency policy.
func newHost(t *testing.T) *host {
	root, err := os.MkdirTemp("", "") // short, for irqbalance's socket
	h := &host{T: t, root: root}
	assert.OK(h, err)
	t.Cleanup(func() { assert.OK(h, os.RemoveAll(root)) })
	for file, text := range untuned {
		h.write(file, text)
	}
	for cpu := range 4 {
		dir := fmt.Sprintf("%s/%s/cpu%d", root, cpuDir, cpu)
		assert.OK(h, os.MkdirAll(dir, 0o755))
		assert.OK(h, os.Symlink(fmt.Sprintf("../cpufreq/policy%d", cpu/2*2), dir+"/cpufreq"))
	}
	h.restart()
	return h
}

func (h *host) write(file, text string) {
	assert.OK(h, os.MkdirAll(filepath.Dir(filepath.Join(h.root, file)), 0o755))
	assert.OK(h, os.WriteFile(filepath.Join(h.root, file), []byte(text+"\n"), 0o644))
}

func (h *host) restart() {
	store, _ := journal.Open(h.root, h.root)
	h.Tuner = New(h.root, store)
}

func (h *host) expect(want Want, files map[string]string) {
	h.Helper()
	if problems := h.Apply(want); len(problems) > 0 {
		h.Fatal(problems)
	}
	h.expectFiles(files)
}

func (h *host) expectFiles(files map[string]string) {
	h.Helper()
	for file, text := range files {
		if got, err := h.read(file); got != text {
			h.Errorf("%s is %q (%v), want %q", file, got, err, text)
		}
	}
}

func TestTuningIsUndoneWhenTheGrantEnds(t *testing.T) {
	h := newHost(t)
	h.expect(granted, tuned)
	h.expect(nothing, untuned)
	if len(h.store.Files) > 0 {
		t.Errorf("still stored: %v", h.store.Files)
	}
}

func TestTuningIsUndoneAfterACrash(t *testing.T) {
	h := newHost(t)
	h.expect(granted, tuned)
	h.restart()
	h.expect(granted, tuned)
	h.restart()
	h.expect(nothing, untuned)
}

func TestWithoutTheStoreAnUntunedCPUShowsWhatWas(t *testing.T) {
	h := newHost(t)
	h.expect(granted, tuned)
	h.write("restore.json", "{damaged")
	h.restart()
	h.expect(granted, tuned)
	h.expect(nothing, map[string]string{
		governor(2):     "powersave",
		latency(2):      "0",
		latency(3):      "0",
		irq(1):          "0-3",
		irq(3):          "1",
		defaultAffinity: "00,0000000f",
	})
}

func TestInterruptsThatWereAwayAlreadyStayAway(t *testing.T) {
	away := map[string]string{defaultAffinity: "3", irq(1): "0-1"}
	for _, storeLost := range []bool{false, true} {
		h := newHost(t)
		for file, text := range away {
			h.write(file, text)
		}
		h.expect(nothing, away)
		h.expect(granted, away)
		if storeLost {
			h.write("proc/cmdline", "quiet irqaffinity=0-1")
			h.write("restore.json", "")
		}
		h.restart()
		h.expect(granted, away)
		h.expect(nothing, away)
	}
}

func TestOtherWriters(t *testing.T) {
	h := newHost(t)
	h.expect(granted, tuned)
	h.write(governor(2), "ondemand")
	h.write(irq(1), "1-2")
	h.write(irq(9), "3")
	h.expect(granted, map[string]string{governor(2): "performance", irq(1): "1", irq(9): "0-1"})
	h.write(irq(2), "0")
	assert.OK(h, os.RemoveAll(filepath.Join(h.root, "proc/irq/9")))
	h.expect(nothing, map[string]string{governor(2): "schedutil", irq(1): "1-2", irq(2): "0"})
}

func TestAStoreCannotNameOtherFiles(t *testing.T) {
	h := newHost(t)
	h.write("etc/other", "kept")
	h.write("restore.json", `{"version": 1, "files": {"etc/other": {"original": "changed", "written": "kept"}}}`)
	h.restart()
	h.expect(nothing, map[string]string{"etc/other": "kept"})
}

func TestAMissingKnobIsReported(t *testing.T) {
	h := newHost(t)
	problems := h.Apply(Want{WakeLatency: map[int]time.Duration{1: 0}})
	assert.Equal(t, "problems", len(problems), 1)
	assert.Mentions(t, errors.Join(problems...), "CPU 1 has no power/")
}

// asInThePod runs a step as the chart's daemon does by default: with no capability.
func asInThePod(t *testing.T, step func()) {
	t.Helper()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, since capabilities belong to a thread
		var none [2]unix.CapUserData
		err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
		if err == nil {
			step()
		}
		done <- err
	}()
	assert.OK(t, <-done)
}

func TestAManagedInterruptIsCountedAndNotTriedAgain(t *testing.T) {
	h := newHost(t)
	assert.OK(h, os.Chmod(filepath.Join(h.root, irq(2)), 0o444))
	var problems []error
	asInThePod(t, func() { problems = h.Apply(granted) })
	assert.OK(t, problems...)
	assert.Equal(t, "unmovable interrupts", h.Unmovable(), 1)

	assert.OK(h, os.Chmod(filepath.Join(h.root, irq(2)), 0o644))
	h.expect(granted, map[string]string{irq(1): "0-1", irq(2): "2"})
	h.expect(nothing, untuned)
	assert.Equal(t, "unmovable interrupts after the grant", h.Unmovable(), 0)
}

func TestARefusedDefaultAffinityIsNoManagedInterrupt(t *testing.T) {
	h := newHost(t)
	assert.OK(h, os.Chmod(filepath.Join(h.root, defaultAffinity), 0o444))
	var problems []error
	asInThePod(t, func() { problems = h.Apply(granted) })
	assert.Mentions(t, errors.Join(problems...), defaultAffinity, "permission denied")
	assert.Equal(t, "unmovable interrupts", h.Unmovable(), 0)
}

// blockStore makes saving fail, until the returned function is called.
func (h *host) blockStore() (unblock func()) {
	file := filepath.Join(h.root, "restore.json")
	assert.OK(h, os.RemoveAll(file))
	assert.OK(h, os.Mkdir(file, 0o700))
	return func() { assert.OK(h, os.Remove(file)) }
}

func TestNothingIsTunedUntilItsUndoIsSaved(t *testing.T) {
	h := newHost(t)
	balancer := h.startIRQBalance(1, "00000000")
	unblock := h.blockStore()
	first := errors.Join(h.Apply(granted)...)
	assert.Mentions(t, first, "until its undo can be saved")
	assert.Equal(t, "the second warning", fmt.Sprint(errors.Join(h.Apply(granted)...)), fmt.Sprint(first))
	h.expectFiles(untuned)
	balancer.expectBans()

	unblock()
	h.expect(granted, tuned)
	balancer.expectBans("2-3")
	h.restart()
	h.expect(nothing, untuned)
}

func TestTuningIsKeptAndUndoneWhileTheStoreCannotBeSaved(t *testing.T) {
	h := newHost(t)
	h.expect(granted, tuned)
	h.blockStore()
	wider := granted
	wider.IRQsAway = bitset.Of(1, 2, 3)
	h.write(governor(2), "ondemand")
	assert.Mentions(t, errors.Join(h.Apply(wider)...), "until its undo can be saved")
	h.expectFiles(tuned)
	h.Apply(nothing)
	h.expectFiles(untuned)
}

func TestAPassThatChangesNothingLeavesTheStoreAlone(t *testing.T) {
	h := newHost(t)
	h.startIRQBalance(1, "00000000")
	h.expect(granted, tuned)
	events, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	assert.OK(h, err)
	t.Cleanup(func() { assert.OK(h, unix.Close(events)) })
	_, err = unix.InotifyAddWatch(events, h.root, unix.IN_OPEN|unix.IN_MOVED_TO)
	assert.OK(h, err)

	h.expect(granted, tuned)
	_, err = unix.Read(events, make([]byte, 4096))
	assert.Equal[error](t, "reading the state folder's events", err, unix.EAGAIN)
}

func FuzzMask(f *testing.F) {
	f.Add("ff,ffffff01")
	f.Fuzz(func(t *testing.T, text string) {
		cpus := parseMask(text)
		if again := parseMask(formatMask(cpus, text)); !again.Equal(cpus) {
			t.Errorf("%v became %v", cpus, again)
		}
	})
}

func TestOneOfTwoGovernorsForAPolicyIsLacking(t *testing.T) {
	h := newHost(t)
	problems := h.Apply(Want{Governor: map[int]string{2: "performance", 3: "ondemand"}})
	assert.Equal(t, "problems", len(problems), 1)
	lack, _ := errors.AsType[*Lack](errors.Join(problems...))
	assert.Equal(t, "the CPUs that lack it", lack.CPUs, bitset.Of(3))
}
