package cgroupsync

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

func TestThreadsLoseTheirRealTimePolicyOnlyWhenTheTargetSaysSo(t *testing.T) {
	host := cgroup.Open("/")
	if !host.Writable("/") {
		t.Skip("it needs a cgroup of its own, and so root")
	}
	dir := "/corral-test-" + filepath.Base(filepath.Dir(t.TempDir()))
	folder := filepath.Dir(host.KnobFile(dir, target.KnobQuota))
	assert.OK(t, os.Mkdir(folder, 0o755))
	t.Cleanup(func() { assert.OK(t, os.Remove(folder)) })
	if cpuset := host.CpusetDir(dir); cpuset != folder {
		all, err := host.List("", cgroup.CPUs)
		assert.OK(t, err)
		makeCpuset(t, cpuset, all)
	}
	_ = kfile.Write(folder+"/cpu.rt_runtime_us", "1000") // only some kernels have such a budget

	sleeper := exec.CommandContext(t.Context(), "sleep", "60")
	assert.OK(t, sleeper.Start())
	t.Cleanup(func() { _ = sleeper.Wait() }) // the context has killed it
	pid := sleeper.Process.Pid
	assert.OK(t, kfile.Write(folder+"/cgroup.procs", strconv.Itoa(pid)))
	if err := unix.SchedSetAttr(pid, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1}, 0); err != nil {
		t.Skip("a new cgroup cannot have real-time threads here:", err)
	}

	w := New(func(work func()) { work() }, Options{HostRoot: "/"})
	t.Cleanup(w.watcher.close)
	c := target.Target{Key: target.ContainerKey("c"), Cgroup: workload.Cgroup{Dir: dir}, Started: true}
	policyAfterWrite := func() uint32 {
		w.Apply(target.Changes{Set: []target.Target{c}}, time.Now().Add(time.Hour))
		attr, err := unix.SchedGetAttr(pid, 0)
		assert.OK(t, err)
		return attr.Policy
	}
	assert.Equal(t, "the policy on its own CPUs", policyAfterWrite(), unix.SCHED_FIFO)
	c.EndsRealTime = true
	assert.Equal(t, "the policy in the shared pool", policyAfterWrite(), unix.SCHED_NORMAL)
}
