package partition

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

const (
	root    = "/pod/a"
	sibling = "/pod/b"
)

// A host has plain files for a pod of two cgroups. The guest's tests have a real kernel.
type host struct {
	*Keeper
	t    *testing.T
	fs   cgroup.FS
	want Want
}

func newHost(t *testing.T) *host {
	h := &host{Keeper: NewKeeper(), t: t, fs: cgroup.Open(t.TempDir())}
	h.want = Want{CPUs: bitset.Of(2, 3), Kind: target.PartitionRoot}
	for _, dir := range []string{"/pod", root, sibling} {
		assert.OK(h.t, os.MkdirAll(h.fs.CpusetDir(dir), 0o755))
		h.write(dir, cgroup.CPUs, "")
		h.write(dir, cgroup.Exclusive, "")
		h.write(dir, cgroup.PartitionFile, "member")
	}
	return h
}

func (h *host) write(dir, file, text string) {
	h.t.Helper()
	assert.OK(h.t, os.WriteFile(filepath.Join(h.fs.CpusetDir(dir), file), []byte(text+"\n"), 0o644))
}

func (h *host) has(dir, file, want string) {
	h.t.Helper()
	text, err := os.ReadFile(filepath.Join(h.fs.CpusetDir(dir), file))
	assert.OK(h.t, err)
	if got := strings.TrimSpace(string(text)); got != want {
		h.t.Fatalf("%s/%s has %q, want %q", dir, file, got, want)
	}
}

func (h *host) growAt(now time.Time) time.Time { return h.Grow(h.fs, Wants{root: h.want}, now) }

func (h *host) says(phrase string) {
	h.t.Helper()
	assert.Mentions(h.t, h.Outcome(root).Problem, phrase)
}

func TestAPartitionComesAndGoesBesideAnothersExclusiveCPUs(t *testing.T) {
	h := newHost(t)
	h.write("/pod", cgroup.Exclusive, "6")
	h.want.Kind = target.PartitionIsolated
	h.growAt(time.Now())
	assert.OK(h.t, h.Outcome(root).Problem)
	h.has(root, cgroup.PartitionFile, "isolated")
	h.has("/pod", cgroup.Exclusive, "2-3,6")

	assert.OK(h.t, h.Shrink(h.fs, nil))
	h.has(root, cgroup.PartitionFile, "member")
	h.has(root, cgroup.Exclusive, "")
	h.has("/pod", cgroup.Exclusive, "6")
}

func TestNoneIsMadeWhileASiblingCouldVoidIt(t *testing.T) {
	h := newHost(t)
	h.write(sibling, cgroup.CPUs, "0-2")
	h.growAt(time.Now())
	h.says("b beside it lists CPU 2")

	h.write(sibling, cgroup.CPUs, "0-1")
	h.want.Hazard = errors.New("systemd has an old list")
	h.growAt(time.Now())
	h.says("an old list")
	h.has(root, cgroup.PartitionFile, "member")
	h.has("/pod", cgroup.Exclusive, "")
}

func TestOneThatKeepsTurningVoidIsDissolvedAndGivenUp(t *testing.T) {
	h := newHost(t)
	now := time.Now()
	for attempt := 1; attempt <= mostAttempts; attempt++ {
		h.growAt(now)
		h.has(root, cgroup.PartitionFile, "root")
		h.write(root, cgroup.PartitionFile, "root invalid (Cpu list in cpuset.cpus not exclusive)")
		retryAt := h.growAt(now)
		h.has(root, cgroup.PartitionFile, "member")
		if retryAt.IsZero() != (attempt == mostAttempts) {
			t.Fatalf("after attempt %d, the retry is at %v", attempt, retryAt)
		}
		now = now.Add(time.Minute)
	}
	h.growAt(now)
	h.has(root, cgroup.PartitionFile, "member")
	h.says("not exclusive")
}

func TestTheKindChangesInPlaceEvenWhereNoNewPartitionIsSafe(t *testing.T) {
	h := newHost(t)
	h.growAt(time.Now())
	h.want.Kind = target.PartitionIsolated
	h.want.Hazard = errors.New("systemd has yet to answer")
	h.growAt(time.Now())
	assert.OK(t, h.Outcome(root).Problem)
	h.has(root, cgroup.PartitionFile, "isolated")
}

func TestAKindThatTheKernelRefusesIsNotHeldAgainstTheOther(t *testing.T) {
	h := newHost(t)
	now := time.Now()
	h.want.Kind = target.PartitionIsolated
	h.write(root, cgroup.PartitionFile, "isolated invalid (partition config conflicts with housekeeping setup)")
	h.growAt(now)
	assert.Equal(t, "it is tried again", h.Outcome(root).Retried, true)

	h.want.Kind = target.PartitionRoot
	h.growAt(now)
	h.has(root, cgroup.PartitionFile, "root")
}

func TestOneThatCannotGrowStillCoversWhatItHad(t *testing.T) {
	h := newHost(t)
	h.growAt(time.Now())
	had := h.want.CPUs
	h.want.CPUs = bitset.Of(2, 3, 4)
	h.write(sibling, cgroup.CPUs, "4")
	h.growAt(time.Now())
	outcome := h.Outcome(root)
	covered := []bool{outcome.Covers(had, h.want.Kind), outcome.Covers(h.want.CPUs, h.want.Kind)}
	assert.Equal(t, "it covers the old CPUs, and the new", covered, []bool{true, false})
}
