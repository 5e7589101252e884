package guest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/cpuset"
)

// A threadedChild is a cgroup in a container's, with a thread on one CPU.
type threadedChild struct {
	dir         string
	thread, cpu int
}

// makeThreadedChild does what KubeVirt does for an emulator thread.
func (n *node) makeThreadedChild(a app, name string, cpu int) threadedChild {
	n.t.Helper()
	emulator := exec.CommandContext(n.t.Context(), "sleep", "3600")
	n.ok(emulator.Start())
	n.t.Cleanup(func() { _ = emulator.Wait() }) // the test's end kills it
	thread := emulator.Process.Pid
	n.write(n.file(a, "cgroup.procs"), strconv.Itoa(thread))

	dir := n.file(a, name)
	n.write(n.file(a, "cgroup.subtree_control"), "+cpuset")
	n.ok(os.Mkdir(dir, 0o755))
	n.write(filepath.Join(dir, "cgroup.type"), "threaded")
	n.write(filepath.Join(dir, "cpuset.cpus"), strconv.Itoa(cpu))
	n.write(filepath.Join(dir, "cgroup.threads"), strconv.Itoa(thread))
	return threadedChild{dir: dir, thread: thread, cpu: cpu}
}

// requireUntouched also checks that the kernel keeps each thread within its container's CPUs.
func (n *node) requireUntouched(container cpuset.CPUSet, children ...threadedChild) {
	n.t.Helper()
	for _, child := range children {
		require.Equal(n.t, strconv.Itoa(child.cpu), n.read(filepath.Join(child.dir, "cpuset.cpus")))
		require.Equal(n.t, strconv.Itoa(child.thread), n.read(filepath.Join(child.dir, "cgroup.threads")))
		want := container
		if container.Contains(child.cpu) {
			want = cpuset.New(child.cpu)
		}
		n.ok(same("the CPUs of the thread in "+child.dir, want, n.cpus(child.thread)))
	}
}

func TestAContainersOwnChildCgroupsAreLeftAlone(t *testing.T) {
	n := newNode(t, noPools)
	n.forbidKernelWarnings()
	vm := n.run("vm", "exclusive", wholeCPUs(4))
	children := []threadedChild{
		n.makeThreadedChild(vm, "housekeeping", 7),
		n.makeThreadedChild(vm, "container", 4), // the name of crun's child
	}

	n.killCorral()
	n.ok(n.WriteFile(poolFile, []byte(unbalancedPool)))
	n.startCorral()
	n.eventuallyHostOn(node0)
	n.reload()
	require.Equal(t, "isolated", n.partition(vm))
	n.requireUntouched(node1, children...)

	n.write(n.file(vm, "cpuset.cpus"), "4-6")
	n.eventually(func() error { return same("its cpuset", node1.String(), n.read(n.file(vm, "cpuset.cpus"))) })
	n.requireUntouched(node1, children...)

	n.ok(vm.Update(t.Context(), wholeCPUs(2)))
	grant := n.eventuallySized(2, vm)
	n.eventuallyHostOn(allCPUs.Difference(grant))
	n.requireUntouched(grant, children...)
	n.eventually(func() error { return same("it is verified", true, n.reported(vm).Verified) })
	require.Empty(t, n.reported(vm).Warnings)

	n.command(n.Corral, "release")
	n.eventually(n.unisolated)
	n.eventuallyOn(allCPUs, vm)
	n.requireUntouched(allCPUs, children...)
}
