package scenarios

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/daemon"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
	"github.com/corral-nri/corral/internal/testkit/sysfs"
	"github.com/corral-nri/corral/topology"
)

func TestMain(m *testing.M) {
	logrus.SetOutput(io.Discard)
	// Most scenarios sleep through one of the daemon's timers, so more can run at once than there are CPUs.
	// The command line is parsed later, and overrules this.
	if err := flag.Set("test.parallel", fmt.Sprint(3*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type (
	container = nri.Container
	spec      = nri.Spec
	resources = nri.Resources
)

var (
	plain       = nri.Flavor{Cgroups: nri.V2}
	crio        = nri.Flavor{CRIO: true, Cgroups: nri.V2}
	withSystemd = nri.Flavor{Cgroups: nri.V2, Systemd: true}
	noCgroups   = nri.Flavor{Cgroups: nri.NoCgroups}
	list        = nri.List
)

// all is the CPUs of small.
const all = "0-15"

// generous is a pool file under which a container may have more than it pays for.
const generous = "pools: {exclusive: {type: exclusive, allowUnrequested: true}}"

// reserved is the core of small that is reserved by default.
const reserved = "0,8"

// small has node 0 with CPUs 0-3,8-11 and node 1 with 4-7,12-15. CPU n+8 is the sibling of n.
func small() *topology.Machine {
	return example.Generate(example.Shape{Sockets: 2, CoresPerSocket: 4, Threads: 2, NodeMemory: 16 << 30})
}

func becomes[T comparable](t *testing.T, what string, get func() T, want T) {
	t.Helper()
	assert.OK(t, nri.Eventually(func() error {
		if got := get(); got != want {
			return fmt.Errorf("%s: still %+v, want %+v", what, got, want)
		}
		return nil
	}))
}

// contains wants a text with all of the words.
func contains(t *testing.T, what, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%s lacks %q:\n%s", what, word, text)
		}
	}
}

// within wants every CPU of inner to be in outer.
func within(t *testing.T, what string, inner, outer cpuset.CPUSet) {
	t.Helper()
	if !inner.IsSubsetOf(outer) {
		t.Errorf("%s: %s is not within %s", what, inner, outer)
	}
}

func newRoot(t *testing.T, m *topology.Machine) string {
	t.Helper()
	root, err := nri.TempRoot()
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, os.RemoveAll(root)) })
	assert.OK(t, sysfs.Write(root, m))
	return root
}

func newRuntime(t *testing.T, root string, flavor nri.Flavor) *nri.Runtime {
	t.Helper()
	r, err := nri.New(root, flavor)
	assert.OK(t, err)
	t.Cleanup(func() {
		r.Close()
		assert.OK(t, r.Err())
	})
	return r
}

// A node is a runtime with corral, whose helpers fail the test on an error.
type node struct {
	*nri.Runtime
	t      *testing.T
	corral *nri.Corral
	files  int // pool files that reload has written
}

// bareNode has yet to start corral.
func bareNode(t *testing.T, flavor nri.Flavor, m *topology.Machine) *node {
	t.Helper()
	t.Parallel()
	n := &node{Runtime: newRuntime(t, newRoot(t, m), flavor), t: t}
	n.corral = n.newCorral(daemon.Run)
	return n
}

func (n *node) newCorral(launch nri.Launcher) *nri.Corral {
	c := n.NewCorral(launch)
	n.t.Cleanup(func() { assert.OK(n.t, c.Stop()) })
	return c
}

func (n *node) start(poolFile ...string) *node {
	n.t.Helper()
	for _, text := range poolFile {
		n.corral.Configure(text)
	}
	assert.OK(n.t, n.corral.Start())
	return n
}

func newNode(t *testing.T, flavor nri.Flavor, poolFile ...string) *node {
	t.Helper()
	return bareNode(t, flavor, small()).start(poolFile...)
}

func onEach(t *testing.T, flavors []nri.Flavor, test func(*testing.T, *node)) {
	t.Parallel()
	for _, flavor := range flavors {
		t.Run(flavor.String(), func(t *testing.T) { test(t, newNode(t, flavor)) })
	}
}

// writeHostFile makes or replaces a file below the host's root, in one step.
func (n *node) writeHostFile(name, text string) {
	n.t.Helper()
	path := filepath.Join(n.Root, name)
	assert.OK(n.t, os.MkdirAll(filepath.Dir(path), 0o755))
	assert.OK(n.t, os.WriteFile(path+".new", []byte(text), 0o644))
	assert.OK(n.t, os.Rename(path+".new", path))
}

// toldSystemd waits until a pod's slice has the cpuset of its cgroup, where there is such a copy.
func (n *node) toldSystemd(p *nri.Pod) {
	n.t.Helper()
	if n.Systemd && n.Cgroups == nri.V2 {
		becomes(n.t, "the CPUs of its slice", func() string { return n.Units.Has(p.Cgroup).CPUs }, p.Cgroup.Get().CPUs)
	}
}

func onV2() []nri.Flavor {
	return slices.DeleteFunc(nri.Flavors(), func(f nri.Flavor) bool { return f.Cgroups != nri.V2 })
}

func withCgroups() []nri.Flavor {
	return slices.DeleteFunc(nri.Flavors(), func(f nri.Flavor) bool { return f.Cgroups == nri.NoCgroups })
}

// podSpec annotates the container "app", and then any others: name, value, name, value.
func podSpec(app string, others ...string) nri.PodSpec {
	p := nri.PodSpec{Annotations: map[string]string{}}
	for pair := range slices.Chunk(append(others, "app", app), 2) {
		if pair[1] != "" {
			p.Annotations["corral.nri.io/container."+pair[0]] = pair[1]
		}
	}
	return p
}

func (n *node) runPod(p nri.PodSpec) *nri.Pod {
	n.t.Helper()
	pod, err := n.RunPod(p)
	assert.OK(n.t, err)
	return pod
}

func (n *node) pod(app string, others ...string) *nri.Pod {
	n.t.Helper()
	return n.runPod(podSpec(app, others...))
}

// milli is a container whose limit is its request.
func milli(milliCPU int64) spec { return spec{Resources: nri.CPU(milliCPU, milliCPU)} }

func whole(cpus int64) spec { return milli(1000 * cpus) }

func named(name string, s spec) spec {
	s.Name = name
	return s
}

func pinned(cpus string, s spec) spec {
	s.CPUs = cpus
	return s
}

func (n *node) run(p *nri.Pod, s spec) *container {
	n.t.Helper()
	c, err := p.Run(s)
	assert.OK(n.t, err)
	return c
}

// refusesFor checks that the container of a pod is refused, and why.
func (n *node) refusesFor(reason allocator.Reason, p *nri.Pod, s spec) {
	n.t.Helper()
	_, err := p.Run(s)
	assert.Mentions(n.t, err, "corral refused")
	var reasons []string
	for _, refusal := range n.status().Refusals {
		if refusal.Pod == p.Name {
			reasons = append(reasons, refusal.Reason)
		}
	}
	assert.Equal(n.t, fmt.Sprintf("the reason of %q", err), reasons, []string{string(reason)})
}

func (n *node) shared() *container {
	n.t.Helper()
	return n.run(n.pod(""), milli(100))
}

func (n *node) exclusive(cpus int64) *container {
	n.t.Helper()
	return n.run(n.pod("exclusive"), whole(cpus))
}

func (n *node) restart(whileDown ...func()) {
	n.t.Helper()
	assert.OK(n.t, n.corral.Restart(func() error {
		for _, step := range whileDown {
			step()
		}
		return nil
	}))
}

// reload takes the members of `pools:`, and any other settings.
func (n *node) reload(pools string, settings ...string) {
	n.t.Helper()
	n.files++
	marker := fmt.Sprint("file-", n.files)
	n.corral.Configure(fmt.Sprintf("pools: {%s: {type: shared}, %s}\n%s", marker, pools, strings.Join(settings, "\n")))
	assert.OK(n.t, n.corral.AwaitStatus(func(r *status.Report) bool {
		return slices.ContainsFunc(r.Pools, func(p status.Pool) bool { return p.Name == marker })
	}))
}

func (n *node) status() *status.Report {
	n.t.Helper()
	report, err := n.corral.Status()
	assert.OK(n.t, err)
	return report
}

func (n *node) statusOf(c *container) status.Container {
	n.t.Helper()
	for _, listed := range n.status().Containers {
		if listed.ID == c.ID {
			return listed
		}
	}
	n.t.Fatalf("the status lacks %s", c)
	return status.Container{}
}

func cpus(c *container) cpuset.CPUSet { return list(c.Actual().CPUs) }

// rest is the CPUs of small that are on no core of the containers'.
func rest(holders ...*container) string {
	left := list(all)
	for _, c := range holders {
		for _, cpu := range cpus(c).List() {
			left = left.Difference(cpuset.New(cpu%8, cpu%8+8))
		}
	}
	return left.String()
}

func (n *node) runsOn(c *container, want string) {
	n.t.Helper()
	assert.Equal(n.t, "the CPUs of "+c.String(), c.Actual().CPUs, want)
}

// runsAnywhere allows both ways of saying so: no list, or that of all CPUs.
func (n *node) runsAnywhere(c *container) {
	n.t.Helper()
	assert.Equal(n.t, "the CPUs of "+c.String(), cmp.Or(c.Actual().CPUs, all), all)
}

func (n *node) movesTo(c *container, want string) {
	n.t.Helper()
	becomes(n.t, "the CPUs of "+c.String(), func() string { return c.Actual().CPUs }, want)
}

// holds checks that a container is exclusive and unthrottled, and that the others are elsewhere.
func (n *node) holds(c *container, count int, others ...*container) {
	n.t.Helper()
	assert.Equal(n.t, "the number of CPUs in "+c.Actual().CPUs, cpus(c).Size(), count)
	assert.Equal(n.t, "the quota of "+c.String(), c.Actual().Quota, -1)
	for _, other := range others {
		if cpus(other).IsEmpty() || !cpus(other).Intersection(cpus(c)).IsEmpty() {
			n.t.Fatalf("%s runs on %q, and %s holds %s", other, other.Actual().CPUs, c, cpus(c))
		}
	}
}
