package tune

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/machines"
	"github.com/corral-nri/corral/internal/restore"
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
	nothing = Want{Online: bitset.Of(0, 1, 2, 3), Housekeeping: bitset.Of(0, 1, 2, 3)}
	granted = Want{
		Online: nothing.Online, Housekeeping: bitset.Of(0, 1), IRQsAway: bitset.Of(2, 3),
		Governor: map[int]string{2: "performance", 3: "performance"}, WakeLatency: map[int]time.Duration{2: 10 * time.Microsecond, 3: 0},
	}
)

// newHost has four CPUs, each pair with one frequency policy.
func newHost(t *testing.T) *host {
	root, err := os.MkdirTemp("", "") // short, for irqbalance's socket
	h := &host{T: t, root: root}
	h.must(err)
	t.Cleanup(func() { h.must(os.RemoveAll(root)) })
	for file, text := range untuned {
		h.write(file, text)
	}
	for cpu := range 4 {
		dir := fmt.Sprintf("%s/%s/cpu%d", root, cpuDir, cpu)
		h.must(os.MkdirAll(dir, 0o755))
		h.must(os.Symlink(fmt.Sprintf("../cpufreq/policy%d", cpu/2*2), dir+"/cpufreq"))
	}
	h.restart()
	return h
}

func (h *host) must(err error) {
	if h.Helper(); err != nil {
		h.Fatal(err)
	}
}

func (h *host) write(file, text string) {
	h.must(os.MkdirAll(filepath.Dir(filepath.Join(h.root, file)), 0o755))
	h.must(os.WriteFile(filepath.Join(h.root, file), []byte(text+"\n"), 0o644))
}

func (h *host) restart() {
	store, _ := restore.Open(h.root, h.root)
	h.Tuner = New(h.root, store)
}

func (h *host) expect(want Want, files map[string]string) {
	h.Helper()
	if problems := h.Apply(want); len(problems) > 0 {
		h.Fatal(problems)
	}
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
	h.expect(nothing, map[string]string{governor(2): "powersave", latency(2): "0", latency(3): "0", irq(1): "0-3", irq(3): "1", defaultAffinity: "00,0000000f"})
}

func TestInterruptsThatWereAwayAlreadyStayAway(t *testing.T) {
	away := map[string]string{defaultAffinity: "3", irq(1): "0-1"}
	for _, storeLost := range []bool{false, true} {
		h := newHost(t)
		for file, text := range away {
			h.write(file, text)
		}
		h.expect(nothing, away)
		if h.expect(granted, away); storeLost {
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
	h.must(os.RemoveAll(filepath.Join(h.root, "proc/irq/9")))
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
	if len(problems) != 1 || !strings.Contains(problems[0].Error(), "CPU 1 has no power/") {
		t.Errorf("got %v", problems)
	}
}

func TestIRQBalanceKeepsItsOwnBan(t *testing.T) {
	h := newHost(t)
	h.write("run/irqbalance/irqbalance1.sock", "left by an earlier process")
	listener, err := net.Listen("unix", filepath.Join(h.root, "run/irqbalance/irqbalance2.sock"))
	h.must(err)
	t.Cleanup(func() { h.must(listener.Close()) })
	settings := make(chan string, 10)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			command := make([]byte, 500)
			if n, _ := conn.Read(command); string(command[:n]) == "setup" {
				fmt.Fprint(conn, "SLEEP 10 BANNED 00000001")
			} else {
				settings <- string(command[:n])
			}
			_ = conn.Close()
		}
	}()
	h.expect(granted, nil)
	h.expect(granted, nil)
	h.restart()
	h.expect(nothing, nil)
	h.expect(nothing, nil)
	if len(settings) != 2 || <-settings != "settings cpus 0,2-3" || <-settings != "settings cpus NULL" {
		t.Error("irqbalance was not told each change, once")
	}
}

func TestUnsupported(t *testing.T) {
	cfg, _ := config.Parse([]byte("pools:\n  rt: {type: exclusive, isolate: true, irqs: away, maxWakeLatency: 10us, governor: performance, rdtClass: gold}"))
	m := machines.Generate(machines.Shape{CoresPerSocket: 4})
	if problems := Unsupported(t.TempDir(), m, cfg); len(problems) != 5 || problems.Err() != nil || problems[0].Line != 2 {
		t.Errorf("on a bare host: %v", problems)
	}
	h := newHost(t)
	for _, file := range []string{"sys/fs/cgroup/cgroup.controllers", "sys/fs/cgroup/cpuset.cpus.isolated", "sys/fs/resctrl/info/x"} {
		h.write(file, "")
	}
	if problems := Unsupported(h.root, m, cfg); len(problems) > 0 {
		t.Errorf("on a host with everything: %v", problems)
	}
	h.write(cpuDir+"/cpufreq/policy0/scaling_available_governors", "powersave schedutil")
	if problems := Unsupported(h.root, m, cfg); len(problems) != 1 || !strings.Contains(problems[0].Message, "only: powersave schedutil") {
		t.Errorf("without that governor: %v", problems)
	}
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
