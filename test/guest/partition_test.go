package guest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/test/lab"
)

const (
	isolatedPool   = "pools: {exclusive: {type: exclusive, isolate: true}}"
	unbalancedPool = "pools: {exclusive: {type: exclusive, balance: false}}"

	idleCgroup  = "/sys/fs/cgroup/corral-idle"
	onePerCore  = "{pool: exclusive, smt: one-per-core}"
	isolatedAll = "/sys/fs/cgroup/cpuset.cpus.isolated"
)

func (n *node) runIn(pod *lab.Pod, name string, size lab.Resources) app {
	n.t.Helper()
	c, err := pod.Run(n.t.Context(), lab.ContainerSpec{Name: name, Resources: size})
	n.ok(err)
	pid, err := c.Pid(n.t.Context())
	n.ok(err)
	return app{c, pid}
}

func (n *node) eventuallyHostOn(want cpuset.CPUSet) {
	n.t.Helper()
	n.eventually(func() error { return same("the host's CPUs", want, n.hostCPUs()) })
}

func (n *node) eventuallyWarns(phrase string, a app) {
	n.t.Helper()
	n.eventually(func() error {
		warnings := strings.Join(n.reported(a).Warnings, "\n")
		return same("a warning of "+phrase+" among "+warnings, true, strings.Contains(warnings, phrase))
	})
}

func (n *node) partition(a app) string { return n.read(n.file(a, "cpuset.cpus.partition")) }

// widen asks for every CPU, of which the kernel gives a thread those that it may use.
func widen(thread int) error {
	var all unix.CPUSet
	all.Fill()
	return unix.SchedSetaffinity(thread, &all)
}

// forbidKernelWarnings fails the test if the kernel warns during it, as when its masks of partitions disagree.
func (n *node) forbidKernelWarnings() {
	const counter = "/sys/kernel/warn_count"
	before := n.read(counter)
	n.t.Cleanup(func() { require.Equal(n.t, before, n.read(counter), "the kernel's warnings") })
}

// eventuallyNothingIsIdle waits until the host has all its CPUs, and corral's own cgroup has gone.
func (n *node) eventuallyNothingIsIdle() {
	n.t.Helper()
	n.eventually(func() error {
		_, err := os.Stat(idleCgroup)
		return errors.Join(n.unisolated(),
			same(idleCgroup+" has gone", true, os.IsNotExist(err)),
			same("the isolated CPUs", "", n.read(isolatedAll)))
	})
}

func TestBalancingFollowsThePoolFile(t *testing.T) {
	n := newNode(t, unbalancedPool)
	n.forbidKernelWarnings()
	db := n.run("db", "exclusive", wholeCPUs(4))
	require.Equal(t, "isolated", n.partition(db), "as soon as it has started")
	require.Equal(t, node1.String(), n.read(isolatedAll))

	for _, step := range []struct{ pools, kind, unbalanced string }{
		{isolatedPool, "root", ""},
		{unbalancedPool, "isolated", node1.String()},
	} {
		n.ok(n.WriteFile(poolFile, []byte(step.pools)))
		n.eventually(func() error { return same("its partition", step.kind, n.partition(db)) })
		require.Equal(t, step.unbalanced, n.read(isolatedAll))
		n.ok(same("the host's CPUs", node0, n.hostCPUs()))
		n.requireOn(node1, db)
	}
	n.stop(db)
	n.eventuallyNothingIsIdle()
}

func TestIdleSiblingsAreKeptFromTheHostAndFromTheContainer(t *testing.T) {
	n := newNode(t, isolatedPool)
	n.forbidKernelWarnings()
	db := n.run("db", onePerCore, wholeCPUs(2))
	n.ok(same("the host's CPUs as soon as it has started", node0, n.hostCPUs()))
	require.Equal(t, "5,7", n.read(isolatedAll))
	n.ok(widen(db.pid))
	n.requireOn(cpuset.New(4, 6), db)
	require.Empty(t, n.reported(db).Warnings)

	// The kubelet's own cgroup may list every CPU, and would void a partition beside it.
	stranger := "/sys/fs/cgroup/stranger"
	n.ok(os.Mkdir(stranger, 0o755))
	n.write(filepath.Join(stranger, "cpuset.cpus"), allCPUs.String())
	effective := n.read(filepath.Join(stranger, "cpuset.cpus.effective"))
	n.ok(os.Remove(stranger))
	require.Equal(t, node0.String(), effective)
	n.reload()
	require.Equal(t, "isolated", n.read(idleCgroup+"/siblings/cpuset.cpus.partition"))

	other := n.run("other", "exclusive", wholeCPUs(1))
	n.eventuallyHostOn(reservedCPUs)
	// Its sibling becomes its own, and then idle again.
	n.ok(other.Update(t.Context(), wholeCPUs(2)))
	n.eventuallyOn(cpuset.New(2, 3), other)
	require.Equal(t, "5,7", n.read(isolatedAll))
	n.ok(other.Update(t.Context(), wholeCPUs(1)))
	n.eventuallySized(1, other)
	n.eventuallyHostOn(reservedCPUs)

	n.stop(other)
	n.eventuallyHostOn(node0)
	n.stop(db)
	n.eventuallyNothingIsIdle()
}

func TestIdleSiblingsComeBackAfterACrash(t *testing.T) {
	n := newNode(t, isolatedPool)
	n.forbidKernelWarnings()
	ends := n.run("ends", onePerCore, wholeCPUs(2))
	stays := n.run("stays", onePerCore, wholeCPUs(1))
	n.eventuallyHostOn(reservedCPUs)

	n.killCorral()
	n.ok(ends.Pod.Remove(t.Context()))
	n.pods = []*lab.Pod{stays.Pod}
	require.NoDirExists(t, filepath.Join("/sys/fs/cgroup", ends.Pod.Cgroup.Path()))
	n.startCorral()
	n.eventuallyHostOn(reservedCPUs.Union(node1))
	require.Equal(t, "3", n.read(isolatedAll))

	n.killCorral()
	n.command("rm", "-rf", lab.StateDir)
	n.command(n.Corral, "release")
	n.eventuallyNothingIsIdle()
}

func TestIdleSiblingsThatGoOfflineAreNotLost(t *testing.T) {
	n := newNode(t, isolatedPool)
	n.forbidKernelWarnings()
	db := n.run("db", onePerCore, wholeCPUs(1))
	rest := n.hostCPUs()
	sibling := n.parse(n.read(isolatedAll))
	require.Equal(t, 1, sibling.Size())
	eventuallyOnline := func(want cpuset.CPUSet) {
		n.eventually(func() error { return same("the online CPUs in status", want.String(), n.status().Machine.Online) })
	}

	plug := n.unplug(sibling.List()[0])
	eventuallyOnline(allCPUs.Difference(sibling))
	plug()
	eventuallyOnline(allCPUs)
	n.eventuallyHostOn(rest)

	plug = n.unplug(sibling.List()[0])
	n.stop(db)
	n.eventuallyHostOn(allCPUs.Difference(sibling))
	plug()
	n.eventuallyNothingIsIdle()
}

func TestPartitionHoldsBesideASidecarThatIsUpdatedWhileCorralIsDown(t *testing.T) {
	n := newNode(t, isolatedPool)
	pod := n.pod("db", "exclusive", lab.Resources{Request: 4100})
	sidecar := n.runIn(pod, "sidecar", lab.Resources{Request: 100})
	db := n.runIn(pod, "app", wholeCPUs(4))
	n.eventuallyHostOn(node0)
	n.killCorral()

	n.ok(sidecar.Update(t.Context(), lab.Resources{Request: 200}))
	n.reload()
	require.Equal(t, "root", n.partition(db))
	n.requireOn(node0, sidecar)
	n.stop(db)
	n.eventuallyHostOn(allCPUs)
}

func TestPodWideGrantIsOnePartition(t *testing.T) {
	n := newNode(t, isolatedPool)
	pod, err := n.RunPod(t.Context(), lab.PodSpec{
		Name:    "lsr",
		Labels:  map[string]string{"koordinator.sh/qosClass": "LSR"},
		Request: 4 * lab.CPU,
	})
	n.ok(err)
	n.pods = append(n.pods, pod)
	// The lab does not tell the runtime the sum of a pod, so each container stands for it.
	first := n.runIn(pod, "first", wholeCPUs(4))
	second := n.runIn(pod, "second", wholeCPUs(4))
	n.eventuallyHostOn(node0)
	n.requireOn(node1, first)
	n.requireOn(node1, second)
	require.Empty(t, n.reported(second).Warnings)

	n.ok(pod.Remove(t.Context()))
	n.pods = nil
	n.eventuallyHostOn(allCPUs)
}

// Its sidecar was made while corral was down, with every CPU in its spec.
func TestNoPartitionIsMadeThatTheRuntimeCouldVoid(t *testing.T) {
	n := newNode(t, isolatedPool)
	pod := n.pod("db", "exclusive", lab.Resources{Request: 4100})
	n.killCorral()
	sidecar := n.runIn(pod, "sidecar", lab.Resources{Request: 100, Cpuset: allCPUs.String()})
	n.startCorral()
	db := n.runIn(pod, "app", wholeCPUs(4))
	n.eventuallyWarns("recreate the pod", db)
	n.requireOn(node1, db)
	n.requireOn(node0, sidecar)
	n.ok(n.unisolated())
}

// On this kernel, a cgroup that is removed while its partition is void takes the CPUs with it.
func TestVoidPartitionIsDissolvedAndCostsTheHostNoCPU(t *testing.T) {
	n := newNode(t, isolatedPool)
	db := n.run("db", "exclusive", wholeCPUs(4))
	n.eventuallyHostOn(node0)

	stranger := filepath.Join("/sys/fs/cgroup", db.Pod.Cgroup.Path(), "stranger")
	n.ok(os.Mkdir(stranger, 0o755))
	n.write(filepath.Join(stranger, "cpuset.cpus"), allCPUs.String())
	n.eventuallyWarns("it has no partition", db)
	n.eventually(func() error {
		return errors.Join(
			same("its partition", "member", n.partition(db)),
			same("the host's CPUs", allCPUs, n.hostCPUs()))
	})
	n.ok(os.Remove(stranger))
	n.stop(db)
	n.eventually(n.unisolated)
}
