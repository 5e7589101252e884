package agreement

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
)

var seeds = flag.Int("seeds", 12, "how many pool files to try")

const podsPerSeed = 40

func TestMain(m *testing.M) {
	logrus.SetOutput(io.Discard)
	os.Exit(m.Run())
}

func TestAllReadersGiveOneAnswer(t *testing.T) {
	large := example.Generate(example.Shape{Sockets: 2, CoresPerSocket: 96, Threads: 2, NodeMemory: 64 << 30})
	lopsided := example.Example()
	lopsided.Nodes[1].Hugepages = map[int64]int64{2 << 20: 128 << 20}
	runtimes := []*nri.Runtime{
		newRuntime(t, example.Example(), nri.Flavor{Cgroups: nri.V2}),
		newRuntime(t, lopsided, nri.Flavor{Cgroups: nri.V1}),
		newRuntime(t, example.Example(), nri.Flavor{CRIO: true, Cgroups: nri.V2, Systemd: true}),
		newRuntime(t, large, nri.Flavor{Cgroups: nri.V2}),
	}
	seen := coverage{}
	ran := 0
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			ran++
			trySeed(t, runtimes[seed%len(runtimes)], seed, seen)
		})
	}
	if ran == *seeds && !t.Failed() {
		seen.check(t)
	}
}

func trySeed(t *testing.T, r *nri.Runtime, seed int, seen coverage) {
	a := &author{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), large: r.Machine.Online.Size() > 256}
	a.pinsProcesses = !r.CRIO // in a test, NRI guesses its version from the runtime's, and does not know this one
	a.onCRIO = r.CRIO
	a.devicePools = !a.large && seed%5 == 4
	file := a.poolFile()
	cfg, problems := config.Parse([]byte(file))
	assert.OK(t, problems.Err())
	layout, misfits := allocator.NewLayout(r.Machine, cfg)
	assert.OK(t, misfits.Err())
	n := newNode(t, r, layout, kubelet{period: oneOf[int64](a, 100_000, 100_000, 10_000)})
	for i := range podsPerSeed {
		pod := a.pod(i)
		n.compare(pod, seen)
		if t.Failed() {
			t.Fatalf("on %s with %+v, the pool file\n%s\nand the pod\n%s", r.Flavor, n.kubelet, file, manifestOf(t, pod))
		}
	}
}

// compare sends a pod its way through a cluster, and holds each reader's answer against the extender's.
func (n *node) compare(written *corev1.Pod, seen coverage) {
	t := n.t
	planned, planReport := askPlan(t, n.layout, written)
	admitted, mutated := askWebhook(t, n.layout.Config(), written)
	pod := stored(mutated)
	want := askExtender(n.layout, pod)
	for i, c := range containersOf(pod) {
		assert.Equal(t, c.Name+" to plan", answerOf(planned[i]), answerOf(want[i]))
		assert.Equal(t, c.Name+" to the webhook", answerOf(admitted[i]), answerOf(want[i]))
	}
	if !n.hasResourcesOf(pod) {
		return // no scheduler sends it to this node
	}

	creations, report := n.run(pod)
	trial := allocator.New(n.layout)
	for i, got := range creations {
		result := tryOn(trial, want[i])
		if runsToItsEnd(pod, i) {
			trial.Stop(result.Request.Owner)
		}
		assert.Equal(t, result.Request.Container+" to the daemon", got.answer(), overNRI(result))
		seen.note(pod, result)
	}
	assert.Equal(t, "plan's report", n.outline(planReport, pod), n.outline(report, pod))
}

// tryOn takes a request through an allocator, as the daemon does. That may refuse it, or settle an optional part.
func tryOn(a *allocator.Allocator, r request.Result) request.Result {
	if r.Err != nil || r.Origin.Kind == request.ByDevices {
		return r
	}
	grant, err := a.Place(r.Request)
	r.Err = err
	if err == nil {
		r.Request = grant.Request()
	}
	return r
}

func (n *node) hasResourcesOf(pod *corev1.Pod) bool {
	for _, c := range containersOf(pod) {
		for name := range c.Resources.Limits {
			_, inPoolerFile := firstDevices[name]
			offered := inPoolerFile && n.layout.Config().DevicePools
			if strings.HasPrefix(string(name), "nokia.k8s.io/") && !offered {
				return false
			}
		}
	}
	return true
}

// An answer is a request, or why there is none.
type answer struct {
	request.Resolved
	err string
}

// String shows all of a request, which by itself prints only its placement.
func (a answer) String() string {
	if a.err != "" {
		return a.err
	}
	return fmt.Sprintf("%#v by %s, with %+v", a.Request, a.Origin.Text, a.QoS)
}

func answerOf(r request.Result) answer {
	if r.Err != nil {
		return answer{err: r.Err.Error()}
	}
	return answer{Resolved: r.Resolved}
}

// overNRI leaves out of a result what NRI does not show, and what the daemon does not keep.
func overNRI(r request.Result) answer {
	r.Request.Init = false
	r.Request.PodHugepages = nil
	showsPodsLimit := r.Exclusive() && r.Request.MemoryLimit == r.Request.PodMemoryLimit
	if r.Request.Scope == allocator.ContainerScope && !r.Request.OneNode && !showsPodsLimit {
		r.Request.PodMemoryLimit = 0 // only a container that is known to be an init container has it
	}
	r.Written = nil
	r.Tuning = nil // the daemon keeps it merged with that of the pool and the siblings
	r.ForPod = false
	return answerOf(r)
}

// answer leaves out what a node reads from its host: the limits of the pod's cgroup, and the kubelet's devices.
func (c creation) answer() answer {
	c.Request.Within = bitset.Set{}
	c.Request.Fixed = bitset.Set{}
	c.Request.PodHugepages = nil
	return answer{Resolved: c.Resolved, err: c.refusal}
}

// outline returns what a report says of a pod, a line for each container.
func (n *node) outline(report *status.Report, pod *corev1.Pod) string {
	var lines []string
	for _, c := range report.Containers {
		where := c.CPUs.String()
		if n.layout.Config().DevicePools {
			where = fmt.Sprint(c.CPUs.Len(), " CPUs") // plan cannot know which devices the kubelet picks
		}
		lines = append(lines, fmt.Sprintf("%s requests %dm, and has %s of %s with memory on %q",
			c.Name, c.MilliCPU, where, c.Pool, c.Mems))
	}
	for _, refusal := range report.Refusals {
		if refusal.Pod == pod.Name {
			lines = append(lines, fmt.Sprintf("%s is refused (%s): %s", refusal.Name, refusal.Reason, refusal.Message))
		}
	}
	return strings.Join(lines, "\n")
}

// coverage counts the kinds of answer that reached the daemon, so that the pods cannot all miss the point.
type coverage map[string]int

func (c coverage) note(pod *corev1.Pod, r request.Result) {
	outcome := "shared"
	switch {
	case r.Err != nil:
		outcome = "refused"
	case r.Exclusive():
		outcome = "granted"
	}
	for _, source := range sources {
		if strings.Contains(r.Origin.Text, source) {
			c[outcome+" by "+source]++
		}
	}
	if r.Request.CPUs > 256 {
		c[outcome+" more than 256 CPUs"]++
	}
	if r.Request.Init {
		c[outcome+" as an init container"]++
	}
	if r.Request.Scope == allocator.PodBudgetScope && pod.Spec.Resources != nil && len(pod.Spec.Containers) > 1 {
		c[outcome+" a pod's budget"]++
	}
	if r.Request.Slice > 0 {
		c[outcome+" a slice of a set"]++
	} else if r.Request.Scope == allocator.PodSetScope {
		c[outcome+" the rest of a set"]++
	}
}

var sources = []string{"corral.nri.io", "rule", "koordinator.sh", "katalyst", "volcano.sh", "crio.io", "nokia.k8s.io"}

func (c coverage) check(t *testing.T) {
	kinds := []string{"granted more than 256 CPUs", "granted as an init container", "granted a pod's budget"}
	kinds = append(kinds, "granted a slice of a set", "granted the rest of a set")
	for _, source := range sources {
		kinds = append(kinds, "granted by "+source, "refused by "+source)
	}
	for _, kind := range kinds {
		if c[kind] == 0 {
			t.Errorf("no container was %s; there were %v", kind, c)
		}
	}
}
