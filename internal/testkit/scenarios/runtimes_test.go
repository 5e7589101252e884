package scenarios

import (
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
)

func (n *node) sandbox(handler, app string) *nri.Pod {
	p := limitedPod(app)
	p.RuntimeHandler = handler
	return n.runPod(p)
}

// Kata gives a machine without a quota a CPU for each one in its containers' specs.
func TestSandboxedSharedPodMovesWithoutAWordToItsRuntime(t *testing.T) {
	onEach(t, []nri.Flavor{plain, withSystemd, {Cgroups: nri.V1}}, func(t *testing.T, n *node) {
		for _, handler := range []string{"kata-qemu", "runsc"} {
			c := n.run(n.sandbox(handler, ""), spec{Resources: nri.CPU(100, 0)})
			holder := n.exclusive(2)
			assert.Equal(t, "the CPUs of its sandbox", c.Pod.Pause().Effective().String(), rest(holder))
			assert.Equal(t, "its stored spec", c.Stored(), nri.CPU(100, 0))
			assert.Equal(t, "verified", n.statusOf(c).Verified, false)
			assert.OK(t, holder.Pod.Remove())
		}
	})
}

func TestKataHolderKeepsTheQuotaThatSizesIt(t *testing.T) {
	n := newNode(t, plain)
	neighbour := n.shared()
	c := n.run(n.sandbox("kata", "exclusive"), whole(2))
	granted := n.statusOf(c).ExclusiveCPUs.String()
	assert.Equal(t, "the size of its grant", list(granted).Size(), 2)
	assert.Equal(t, "its stored spec", c.Stored(), resources{Shares: 2048, Quota: 200_000, CPUs: granted})
	assert.Equal(t, "the pod's quota", podQuota(c.Pod)(), 225_000)
	assert.Equal(t, "the CPUs of its sandbox", c.Pod.Pause().Effective().String(), granted)
	n.runsOn(neighbour, list(all).Difference(list(granted)).String())
}

func TestGVisorIsRefusedAGrant(t *testing.T) {
	n := newNode(t, plain)
	neighbour := n.shared()
	pod := n.sandbox("runsc", "exclusive")
	_, err := pod.Run(whole(2))
	assert.Mentions(t, err, "gVisor", "use a shared pool")
	assert.Equal(t, "the pod's quota", podQuota(pod)(), 225_000)
	n.runsOn(neighbour, all)
}

// CRI-O drops the reply to a creation that fails, and sends no event.
func TestUpdatesOfALostReplyAreSentAgain(t *testing.T) {
	n := newNode(t, nri.Flavor{CRIO: true, Cgroups: nri.NoCgroups})
	neighbour := n.shared()
	pod := n.pod("exclusive")
	assert.OK(t, pod.LoseReply(whole(2)))
	n.runsOn(neighbour, all)
	n.holds(n.run(pod, whole(2)), 2, neighbour)
}

func (n *node) annotated(annotations map[string]string) *nri.Pod {
	return n.runPod(nri.PodSpec{Annotations: annotations})
}

var management = map[string]string{"target.workload.openshift.io/management": `{"effect": "PreferredDuringScheduling"}`}

func TestWorkloadPartitionedContainerIsLeftAlone(t *testing.T) {
	onEach(t, []nri.Flavor{crio, {CRIO: true, Cgroups: nri.V1, Systemd: true}}, func(t *testing.T, n *node) {
		const workload = "0-1,8-9"
		c := n.run(n.annotated(management), pinned(workload, milli(100)))
		assert.Equal(t, "the variables that it was given", len(c.Env), 0)
		n.holds(n.exclusive(2), 2, c)
		n.restart()
		n.holds(n.exclusive(2), 2, c)
		n.runsOn(c, workload)
		n.release()
		n.runsOn(c, workload)
	})
}

func TestWorkloadAnnotationAloneFreesNoContainerFromItsPool(t *testing.T) {
	onEach(t, []nri.Flavor{crio, plain}, func(_ *testing.T, n *node) {
		c := n.run(n.annotated(management), milli(100))
		n.holds(n.exclusive(2), 2, c)
	})
}

func TestContainerThatCRIOTunesGetsAGrantAndKeepsWhatCRIOHasNoHookFor(t *testing.T) {
	n := newNode(t, crio, "pools: {exclusive: {type: exclusive, rdtClass: gold}}")
	n.addRDTClass("gold")
	neighbour := n.shared()
	pod := n.annotated(map[string]string{"irq-load-balancing.crio.io": "disable"})
	c := n.run(pod, whole(2))
	n.holds(c, 2, neighbour)
	assert.Equal(t, "its class", c.Adjustment.GetLinux().GetResources().GetRdtClass().GetValue(), "gold")
	n.runsOn(n.run(pod, named("fraction", milli(500))), rest(c)) // the hooks pass over it
}

func TestContainerThatCRIOWouldTuneOnSharedCPUsIsRefused(t *testing.T) {
	n := newNode(t, crio)
	pod := n.annotated(map[string]string{"cpu-c-states.crio.io": "disable", "corral.nri.io/pod": "shared"})
	_, err := pod.Run(whole(2))
	assert.Mentions(t, err, "cpu-c-states.crio.io", "remove one of the two")
	_, err = n.annotated(map[string]string{"cpu-shared.crio.io/app": "enable"}).Run(whole(2))
	assert.Mentions(t, err, "cpu-shared.crio.io", "option `shared`")
}
