package cgroupsync

import (
	"os"
	"path"
	"path/filepath"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/host/partition"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

// A partitionHost is a writer over plain files that stand for cgroup v2, with a pod of two containers.
type partitionHost struct {
	*Writer
	t *testing.T
}

func newPartitionHost(t *testing.T) partitionHost {
	h := partitionHost{New(func(work func()) { work() }, Options{HostRoot: t.TempDir()}), t}
	t.Cleanup(h.watcher.close)
	for _, dir := range []string{"/pod", "/pod/a", "/pod/b", path.Dir(partition.Idle), partition.Idle} {
		assert.OK(t, os.MkdirAll(h.fs.CpusetDir(dir), 0o755))
		h.put(dir, cgroup.CPUs, "")
		h.put(dir, cgroup.Exclusive, "")
		h.put(dir, cgroup.PartitionFile, "member")
	}
	return h
}

func (h partitionHost) put(dir, file, text string) {
	h.t.Helper()
	assert.OK(h.t, os.WriteFile(filepath.Join(h.fs.CpusetDir(dir), file), []byte(text+"\n"), 0o644))
}

func (h partitionHost) has(dir, kind, cpus string) {
	h.t.Helper()
	state, stateErr := h.fs.Partition(dir)
	listed, listErr := kfile.Read(filepath.Join(h.fs.CpusetDir(dir), cgroup.Exclusive))
	assert.OK(h.t, stateErr, listErr)
	assert.Equal(h.t, "the partition of "+dir, []string{string(state), listed}, []string{kind, cpus})
}

func (h partitionHost) apply(targets ...target.Target) {
	h.Apply(target.Changes{Set: targets}, time.Now().Add(time.Hour))
}

func (h partitionHost) stands(id string) {
	h.t.Helper()
	_, problem := h.PartitionProblem(id)
	assert.OK(h.t, problem)
}

func (h partitionHost) lacksForGood(id string, words ...string) {
	h.t.Helper()
	retried, problem := h.PartitionProblem(id)
	assert.Mentions(h.t, problem, words...)
	assert.Equal(h.t, "it is tried again", retried != nil, false)
}

// isolated returns the target of a container of the pod, with one thread of a core.
func isolated(id string, cpu int) target.Target {
	t := target.Target{
		Key:          target.ContainerKey(id),
		Cgroup:       workload.Cgroup{Dir: "/pod/" + id},
		Started:      true,
		Partition:    target.PartitionRoot,
		Own:          bitset.Of(cpu),
		IdleSiblings: bitset.Of(cpu + 1),
	}
	t.CPUs = t.Own
	t.Tuning.Isolate = true
	return t
}

func TestIdleSiblingsFollowThePartitions(t *testing.T) {
	h := newPartitionHost(t)
	h.apply(isolated("a", 2), isolated("b", 4))
	h.stands("a")
	h.has("/pod/a", "root", "2")
	h.has(partition.Idle, "isolated", "3,5")

	grown := isolated("a", 2)
	grown.Own = bitset.Of(2, 3)
	grown.CPUs = grown.Own
	grown.IdleSiblings = bitset.Set{}
	h.apply(grown)
	h.has("/pod/a", "root", "2-3")
	h.has(partition.Idle, "isolated", "5")

	h.Apply(target.Changes{Gone: []target.Key{target.ContainerKey("b")}}, time.Now().Add(time.Hour))
	h.has(partition.Idle, "member", "")
	h.has(path.Dir(partition.Idle), "member", "")
}

func TestAPodsPartitionServesItsContainers(t *testing.T) {
	h := newPartitionHost(t)
	member := isolated("a", 2)
	member.Partition = ""
	pod := target.Target{Key: target.PodKey("/pod"), Cgroup: workload.Cgroup{Dir: "/pod"}, Started: true}
	pod.Own = member.Own
	pod.Unthrottled = true
	pod.Partition = target.PartitionIsolated
	h.apply(member, pod)
	h.stands("a")
	h.has("/pod", "isolated", "2")
	h.has(partition.Idle, "isolated", "3")
}

func TestIdleSiblingsThatNoJournalNamesAreGivenBack(t *testing.T) {
	h := newPartitionHost(t)
	h.put(path.Dir(partition.Idle), cgroup.Exclusive, "3,5")
	h.put(partition.Idle, cgroup.Exclusive, "3,5")
	h.put(partition.Idle, cgroup.PartitionFile, "isolated")
	h.Discover(target.Changes{Set: []target.Target{isolated("a", 2)}})
	h.UndoLeftovers()
	h.apply()
	h.has(partition.Idle, "isolated", "3")
	h.has(path.Dir(partition.Idle), "member", "3")
}

func TestWhoeverWaitsForAPartitionHearsWhenItStands(t *testing.T) {
	h := newPartitionHost(t)
	h.Apply(target.Changes{Set: []target.Target{isolated("a", 2)}}, time.Time{})
	retried, problem := h.PartitionProblem("a")
	assert.Mentions(t, problem, "yet to be made")

	h.apply()
	select {
	case <-retried:
	default:
		t.Fatal("the wait has not ended")
	}
	h.stands("a")
}

func TestWhyAContainerLacksItsPartition(t *testing.T) {
	h := newPartitionHost(t)
	h.put("/pod/b", cgroup.CPUs, "0-7")
	h.apply(isolated("a", 2))
	h.lacksForGood("a", "no partition", "b beside it lists CPU 2")

	h.put("/pod/b", cgroup.CPUs, "0")
	assert.OK(t, os.Remove(filepath.Join(h.fs.CpusetDir(partition.Idle), cgroup.PartitionFile)))
	h.apply(isolated("a", 2))
	h.lacksForGood("a", "idle siblings")

	h.apply(isolated("unseen", 6))
	h.lacksForGood("unseen", "sees no cgroup")

	alsoShared := isolated("a", 2)
	alsoShared.Partition = ""
	h.apply(alsoShared)
	h.lacksForGood("a", "`shared`")

	h.fs.V2 = false
	h.lacksForGood("a", "cgroup v2")

	untuned := isolated("b", 4)
	untuned.Partition = ""
	untuned.Tuning.Isolate = false
	h.apply(untuned)
	h.stands("b")
}
