package extender

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/fleet"
	"github.com/corral-nri/corral/internal/testkit/recorded"
	"github.com/corral-nri/corral/topology"
)

var seeds = flag.Int("seeds", len(fleet.PoolFiles), "how many sequences to run on each machine")

func trimmed(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	podspec.Trim(pod)
	return pod
}

// A world is one node, and an extender that hears of it late.
type world struct {
	*Cluster
	t      *testing.T
	random *rand.Rand
	node   *fleet.Node
	bound  map[types.UID]*corev1.Pod
	state  *fit.State
	serial int
}

func newWorld(t *testing.T, m *topology.Machine, seed int) *world {
	w := &world{
		Cluster: newCluster(),
		t:       t,
		random:  rand.New(rand.NewPCG(uint64(seed), 1)),
		node:    fleet.NewNode("n", m, fleet.PoolFiles[seed%len(fleet.PoolFiles)]),
		bound:   map[types.UID]*corev1.Pod{},
	}
	w.publish()
	return w
}

func (w *world) newPod() *corev1.Pod {
	w.serial++
	pod := fleet.RandomPod(w.random, fmt.Sprint("pod-", w.serial))
	pod.UID = types.UID(pod.Name)
	pod.Namespace = fmt.Sprint("team-", w.serial%2)
	return pod
}

func (w *world) show(pod *corev1.Pod) {
	w.bound[pod.UID] = trimmed(pod)
	w.SetPod(w.bound[pod.UID])
}

func (w *world) publish() {
	w.state = w.node.State()
	w.SetState("n", w.state)
}

func (w *world) step() {
	if running := w.node.Step(w.random); running != nil {
		w.show(running)
	}
}

// settle starts all that has yet to start, and publishes the result.
func (w *world) settle() {
	for w.node.Starting() {
		w.step()
	}
	w.publish()
}

func (w *world) schedule() {
	pod := w.newPod()
	assumption, err := w.Assume(pod, "n")
	if err != nil {
		return
	}
	pod.Annotations[request.PlanKey] = assumption.Plan
	pod.Spec.NodeName = "n"
	w.node.Admit(pod)
	w.show(pod)
}

// checkExact compares the filter with the node itself, once that is at rest.
func (w *world) checkExact() (refused int) {
	w.settle()
	for range 10 {
		pod := w.newPod()
		accepted, reasons := w.Filter(pod, []string{"n"})
		if len(accepted) == 1 { // as the binding would
			assumption, err := w.Assume(pod, "n")
			assert.OK(w.t, err)
			w.Unassume(assumption)
			pod.Annotations[request.PlanKey] = assumption.Plan
		} else {
			refused++
		}
		if err := w.node.WouldTake(pod); (err == nil) != (len(accepted) == 1) {
			w.t.Fatalf("%v %v:\nthe filter says %v\nthe node says %v", pod.Labels, pod.Annotations, reasons, err)
		}
	}
	return refused
}

// event does one thing at random, and returns how many pods the node has refused in it.
func (w *world) event() (refused int) {
	switch dice := w.random.IntN(100); {
	case dice < 45:
		w.schedule()
	case dice < 74 && w.node.Starting():
		w.step()
	case dice < 84:
		w.publish()
	case dice < 95:
		uid := types.UID(fmt.Sprint("pod-", w.random.IntN(w.serial+1)))
		w.node.Remove(string(uid))
		w.RemovePod(uid)
		delete(w.bound, uid)
	case dice < 98: // a restart
		w.Cluster = newCluster()
		w.SetState("n", w.state)
		for _, pod := range w.bound {
			w.SetPod(pod)
		}
	default:
		return w.checkExact()
	}
	return 0
}

func TestBurstsNeverOverbookAndTheFilterIsExact(t *testing.T) {
	chiplets := example.Shape{Sockets: 2, NodesPerSocket: 2, CachesPerSocket: 4, CoresPerSocket: 12, Threads: 2}
	kinds := map[string]*topology.Machine{"example": example.Example(), "chiplets": example.Generate(chiplets)}
	for _, name := range recorded.Names() {
		kinds[name] = recorded.Machine(t, name)
	}
	for name, m := range kinds {
		t.Run(name, func(t *testing.T) {
			refused := 0
			for seed := range *seeds {
				w := newWorld(t, m, seed)
				for range 600 {
					refused += w.event()
					assert.OK(t, w.node.Refusals...)
				}
			}
			if refused == 0 {
				t.Error("the node was never full, so this proves nothing")
			}
		})
	}
}

func TestFloorIsKeptForAContainerThatFollowsItsInitContainer(t *testing.T) {
	c := newCluster()
	pod := parse(t, exclusive, "16")
	pod.Annotations[request.PlanKey] = `{"setup": "8-15,24-31", "app": "8-15,24-31"}`
	pod.Spec.NodeName = "n"
	pod.Spec.InitContainers = []corev1.Container{{Name: "setup", Resources: pod.Spec.Containers[0].Resources}}
	node := fleet.NewNode("n", example.Example(), "")
	node.Admit(pod)
	node.Step(rand.New(rand.NewPCG(1, 1)))
	c.SetState("n", node.State())
	c.SetPod(pod)
	_, reasons := c.Filter(parse(t, "", "17"), []string{"n"})
	assert.Mentions(t, errors.New(reasons["n"]), "have yet to start")
}

func TestPlanCountsOnAMachineWithoutNUMA(t *testing.T) {
	c := newCluster()
	c.SetState("n", &fit.State{Ready: true, Machine: recorded.Machine(t, "snapdragon-8c-biglittle-nonuma")})
	pod := parse(t, exclusive, "4")
	pod.Annotations[request.PlanKey] = `{"setup": "3-6", "app": "3-6"}`
	pod.Spec.NodeName = "n"
	pod.Spec.InitContainers = []corev1.Container{{Name: "setup", Resources: pod.Spec.Containers[0].Resources}}
	c.SetPod(pod)
	next, err := c.Assume(parse(t, exclusive, "3"), "n")
	assert.OK(t, err)
	assert.Equal(t, "the next plan", next.Plan, `{"app":"1-2,7"}`)
}

func TestCPUsThatAreKeptForAPodCountBeforeTheNodeTellsOfThem(t *testing.T) {
	for poolFile, want := range map[string]int{"pools: {}": 1, "pools: {exclusive: {type: exclusive, hold: pod}}": 0} {
		c := newCluster()
		node := fleet.NewNode("n", example.Example(), poolFile)
		c.SetState("n", node.State())
		pod := parse(t, exclusive, "2")
		pod.Annotations[request.PlanKey] = `{"setup": "8-15,24-31", "app": "8,24"}`
		pod.Spec.NodeName = "n"
		pod.Spec.InitContainers = parse(t, "", "16").Spec.Containers
		pod.Spec.InitContainers[0].Name = "setup"
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{
			{Name: "setup", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}},
		}
		c.SetPod(trimmed(pod))
		accepted, _ := c.Filter(parse(t, exclusive, "16"), []string{"n"})
		assert.Equal(t, poolFile, len(accepted), want)
	}
}
