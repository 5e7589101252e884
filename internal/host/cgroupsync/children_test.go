package cgroupsync

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

// makeCpuset makes a cgroup of the kernel's v1 hierarchy, with its parent's memory nodes.
func makeCpuset(t *testing.T, folder string, cpus bitset.Set) {
	t.Helper()
	assert.OK(t, os.Mkdir(folder, 0o755))
	t.Cleanup(func() { assert.OK(t, os.Remove(folder)) })
	mems, err := kfile.Read(filepath.Join(folder, "..", cgroup.Mems))
	assert.OK(t, err, kfile.Write(folder+"/"+cgroup.Mems, mems), kfile.Write(folder+"/"+cgroup.CPUs, cpus.String()))
}

// Only the kernel refuses a parent a list that lacks its child's.
func TestAContainerOnV1MovesAboveAChildThatItHasMade(t *testing.T) {
	host := cgroup.Open("/")
	all, _ := host.List("", cgroup.CPUs)
	both := bitset.Of(0, 1)
	if host.V2 || !host.Writable("/") || !both.Within(all) {
		t.Skip("this is about cgroup v1, as root, with CPUs 0 and 1; the guest tests cgroup v2")
	}
	dir := "/corral-test-" + filepath.Base(filepath.Dir(t.TempDir()))
	makeCpuset(t, host.CpusetDir(dir), both)
	w := New(func(work func()) { work() }, Options{HostRoot: "/"})
	t.Cleanup(w.watcher.close)
	moveTo := func(cpus bitset.Set) {
		t.Helper()
		c := target.Target{Key: target.ContainerKey("c"), Cgroup: workload.Cgroup{Dir: dir}, Started: true}
		c.CPUs = cpus
		w.Apply(target.Changes{Set: []target.Target{c}}, time.Now().Add(time.Hour))
		assert.Equal(t, "the warnings", w.State().Warnings, nil)
		assert.Equal(t, "its CPUs", host.RunsOn(dir).String(), cpus.String())
	}
	childHas := func(want string) {
		t.Helper()
		cpus, err := host.List(dir+"/housekeeping", cgroup.CPUs)
		assert.OK(t, err)
		assert.Equal(t, "the child's CPUs", cpus.String(), want)
	}

	moveTo(both)
	makeCpuset(t, host.CpusetDir(dir+"/housekeeping"), bitset.Of(1))
	moveTo(bitset.Of(0))
	childHas("0")

	w.Forget() // as a new corral would
	moveTo(bitset.Of(0))
	moveTo(both)
	childHas("1")
}
