package extender

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/fleet"
)

const singleNode = "corral.nri.io/pod: '{pool: exclusive, numa: single}'"

type victimsByNode map[string][]*corev1.Pod

// preempt returns the nodes that the verb keeps, whose victims must be as they were proposed.
func preempt(t *testing.T, e *Extender, pod *corev1.Pod, victims victimsByNode) []string {
	t.Helper()
	proposed := map[string]*extenderv1.MetaVictims{}
	for name, pods := range victims {
		proposed[name] = &extenderv1.MetaVictims{NumPDBViolations: 1}
		for _, victim := range pods {
			proposed[name].Pods = append(proposed[name].Pods, &extenderv1.MetaPod{UID: string(victim.UID)})
		}
	}
	args := extenderv1.ExtenderPreemptionArgs{Pod: pod, NodeNameToMetaVictims: proposed}
	kept := call[extenderv1.ExtenderPreemptionResult](t, e, "preempt", args).NodeNameToMetaVictims
	for name := range kept {
		assert.Equal(t, "the victims", kept[name], proposed[name])
	}
	return slices.Sorted(maps.Keys(kept))
}

// fill runs pods of 8, 6, 8 and 8 CPUs on a new node. The first two are on one NUMA node, and the rest on the other.
func fill(t *testing.T, c *Cluster, name string) (*fleet.Node, []*corev1.Pod) {
	node := fleet.NewNode(name, example.Example(), "")
	var pods []*corev1.Pod
	for _, cpus := range []string{"8", "6", "8", "8"} {
		pod := parse(t, singleNode, cpus)
		pod.Spec.NodeName = name
		node.Admit(pod)
		for node.Starting() {
			node.Step(rand.New(rand.NewPCG(1, 1)))
		}
		c.SetPod(pod)
		pods = append(pods, pod)
	}
	assert.OK(t, node.Refusals...)
	c.SetState(name, node.State())
	return node, pods
}

func TestPreemptKeepsOnlyNodesWhereTheVictimsMakeRoom(t *testing.T) {
	e := &Extender{Cluster: newCluster()}
	_, a := fill(t, e.Cluster, "aligned")
	_, s := fill(t, e.Cluster, "split")
	victims := victimsByNode{"aligned": {a[2], a[3]}, "split": {s[0], s[2]}, "unknown": {parse(t, "", "16")}}
	pod := parse(t, singleNode, "16")
	assert.Equal(t, "for one NUMA node", preempt(t, e, pod, victims), []string{"aligned"})
	assert.Equal(t, "for any CPUs", preempt(t, e, parse(t, exclusive, "16"), victims), []string{"aligned", "split"})
	assert.Equal(t, "for an ordinary pod", len(preempt(t, e, parse(t, "", "1"), victims)), 3)
	accepted, _ := e.Filter(pod, []string{"aligned"})
	assert.Equal(t, "while the victims are there", len(accepted), 0)

	e.Refuse = func(*corev1.Pod, []string) map[string]string { return map[string]string{"aligned": "barred"} }
	assert.Equal(t, "where the pod is barred", len(preempt(t, e, pod, victims)), 0)
}

func TestNoMoreVictimsGoWhileANodeHasYetToPublishItsRoom(t *testing.T) {
	e := &Extender{Cluster: newCluster()}
	first, evicted := fill(t, e.Cluster, "first")
	_, others := fill(t, e.Cluster, "second")
	for _, victim := range evicted[2:] {
		first.Remove(string(victim.UID))
		e.RemovePod(victim.UID)
	}
	pod := parse(t, singleNode, "16")
	e.Filter(pod, []string{"first"})
	assert.Equal(t, "more victims", len(preempt(t, e, pod, victimsByNode{"second": others[2:]})), 0)
	e.SetState("first", first.State())
	assert.Equal(t, "woken", e.Unblocked(), []*corev1.Pod{pod})
}

func TestPreemptAgreesWithTheNodeOnceTheVictimsHaveGone(t *testing.T) {
	answers := map[bool]int{}
	for seed := range 10 * *seeds {
		w := newWorld(t, example.Example(), seed)
		for range 40 {
			w.schedule()
			w.settle()
		}
		uids := slices.Sorted(maps.Keys(w.bound))
		victims := slices.DeleteFunc(uids, func(types.UID) bool { return w.random.IntN(8) > 0 })
		for _, uid := range victims {
			w.node.Remove(string(uid))
		}
		for range 10 {
			pod := w.newPod()
			kept := len(w.Preempt(pod, map[string][]types.UID{"n": victims})) == 1
			answers[kept]++
			if err := w.node.WouldTake(pod); kept != (err == nil) {
				t.Fatalf("seed %d, %v: kept is %t, and the node says %v", seed, pod.Annotations, kept, err)
			}
		}
	}
	assert.Equal(t, "the kinds of answer", len(answers), 2)
}

func TestNominatedPodKeepsItsRoomFromPodsOfNoHigherPriority(t *testing.T) {
	c := newCluster()
	c.SetState("n", emptyNode())
	passes := func(pod *corev1.Pod) bool {
		accepted, _ := c.Filter(pod, []string{"n"})
		return len(accepted) == 1
	}
	nominee := parse(t, exclusive, "16")
	nominee.Status.NominatedNodeName = "n"
	c.SetPod(trimmed(nominee))
	peer := parse(t, exclusive, "16")
	urgent := parse(t, exclusive, "16")
	urgent.Spec.Priority = new(int32(1))
	assert.Equal(t, "the nominee", passes(nominee), true)
	assert.Equal(t, "a higher priority", passes(urgent), true)
	assert.Equal(t, "the same priority", passes(peer), false)

	assumption, err := c.Assume(nominee, "n")
	assert.OK(t, err)
	assert.Equal(t, "the rest, during its binding", passes(parse(t, exclusive, "14")), true)
	c.Unassume(assumption)
	assert.Equal(t, "woken while it is nominated", c.Unblocked(), nil)
	nominee.Status.NominatedNodeName = ""
	c.SetPod(trimmed(nominee))
	assert.Equal(t, "woken afterwards", c.Unblocked(), []*corev1.Pod{peer})
}
