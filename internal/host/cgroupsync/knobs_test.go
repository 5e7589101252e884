package cgroupsync

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/host/systemd"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

// A knobHost is a writer over plain files that stand for cgroup v2.
type knobHost struct {
	*Writer
	t *testing.T
}

func newKnobHost(t *testing.T) knobHost {
	tenth := func(shares uint64) uint64 { return shares / 10 }
	w := New(func(work func()) { work() }, Options{HostRoot: t.TempDir(), ContainerWeight: tenth})
	t.Cleanup(w.watcher.close)
	return knobHost{w, t}
}

func (h knobHost) create(dir, weight string) {
	assert.OK(h.t, os.MkdirAll(h.fs.CPUDir(dir), 0o755))
	files := map[string]string{"cpu.idle": "0", "cpu.weight": weight, "cpu.max": "max 100000", "memory.max": "max"}
	for name, text := range files {
		assert.OK(h.t, os.WriteFile(filepath.Join(h.fs.CPUDir(dir), name), []byte(text), 0o644))
	}
}

func (h knobHost) apply(key target.Key, dir string, knobs ...target.Setting) {
	t := target.Target{Key: key, Cgroup: workload.ParseCgroup(dir), Started: true, Knobs: knobs}
	h.Apply(target.Changes{Set: []target.Target{t}}, time.Now().Add(time.Hour))
}

func (h knobHost) idleAndWeight(dir string) (texts []string) {
	for _, name := range []string{"cpu.idle", "cpu.weight"} {
		text, err := os.ReadFile(filepath.Join(h.fs.CPUDir(dir), name))
		assert.OK(h.t, err)
		texts = append(texts, strings.TrimSpace(string(text)))
	}
	return texts
}

var idleKnobs = target.Knobs{
	{Knob: target.KnobIdle, Value: 1},
	{Knob: target.KnobShares, Value: target.Untouched, Rest: 1024},
}

func TestAPodIsIdleWhereItStillShowsAWeight(t *testing.T) {
	h := newKnobHost(t)
	h.create("/job", "1")
	h.apply(target.PodKey("/job"), "/job", idleKnobs...)
	assert.Equal(t, "the pod", h.idleAndWeight("/job"), []string{"1", "1"})
}

func TestAWeightOfZeroEndsIdleForTheWholeNode(t *testing.T) {
	h := newKnobHost(t)
	h.create("/first", "0")
	h.create("/second", "39")
	for _, dir := range []string{"/first", "/second"} {
		h.apply(target.PodKey(dir), dir, idleKnobs...)
		assert.Equal(t, dir, h.idleAndWeight(dir), []string{"0", "1"})
		h.apply(target.PodKey(dir), dir)
		assert.Equal(t, dir+", given back", h.idleAndWeight(dir), []string{"0", "39"})
	}
}

func TestAContainerIsWeighedAsTheRuntimeWould(t *testing.T) {
	h := newKnobHost(t)
	h.create("/pod/app", "100")
	key := target.ContainerKey("app")
	h.apply(key, "/pod/app", target.Setting{Knob: target.KnobShares, Value: 20, Rest: 1000})
	assert.Equal(t, "held back", h.idleAndWeight("/pod/app"), []string{"0", "2"})
	h.apply(key, "/pod/app")
	assert.Equal(t, "given back", h.idleAndWeight("/pod/app"), []string{"0", "100"})
}

func TestSystemdIsToldOfAPodsLastingLimitsOnceForEachValue(t *testing.T) {
	const dir = "/job.slice"
	h := newKnobHost(t)
	h.create(dir, "1")
	told := func(knobs ...target.Setting) (properties systemd.Properties) {
		h.apply(target.PodKey(dir), dir, knobs...)
		if next := h.nextCall(); next != nil {
			properties = next.properties
			h.endCall(next, properties.CPUs, nil)
		}
		return properties
	}
	quota := target.Setting{Knob: target.KnobQuota, Value: 50_100, Rest: 50_100}
	memory := target.Setting{Knob: target.KnobMemoryMax, Value: 1 << 30, Rest: 1 << 30}
	raised := target.Setting{Knob: target.KnobQuota, Value: 60_000, Rest: 50_000}

	assert.Equal(t, "of a raised quota", told(raised), systemd.Properties{})
	assert.Equal(t, "of a quota", told(quota), systemd.Properties{QuotaPerSecond: 510_000})
	assert.Equal(t, "of both", told(quota, memory), systemd.Properties{QuotaPerSecond: 510_000, MemoryMax: 1 << 30})
	assert.Equal(t, "of another knob", told(quota, memory, idleKnobs[0]), systemd.Properties{})
}
