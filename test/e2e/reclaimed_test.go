package e2e

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
)

const mebibyte = 1 << 20

// poolFileNode is newNode with that pool file.
func poolFileNode(t *testing.T, pools string) *node {
	t.Helper()
	n := emptyNode(t)
	n.writePools(pools)
	n.startRuntime()
	n.startCorral("--config", n.Path(poolFile))
	return n
}

// needKnob skips on a kernel that is too old for it.
func (n *node) needKnob(knob cgroup.Knob, pod *lab.Pod) {
	n.t.Helper()
	if _, err := knob.In(pod.Cgroup); err != nil {
		n.t.Skipf("the kernel has no %s: %v", knob, err)
	}
}

// eventuallyKnobs waits for values in a container's cgroup, and in its pod's.
func (n *node) eventuallyKnobs(c *lab.Container, own, pods cgroup.Values) {
	n.t.Helper()
	pid := n.pid(c)
	n.eventually(func() error { return errors.Join(own.CheckOf(pid), pods.CheckIn(c.Pod.Cgroup)) })
}

func (n *node) release() {
	n.t.Helper()
	_, err := n.AskCorral(n.t.Context(), "release", "--nri-socket", lab.NRISocket)
	n.ok(err)
}

func TestReclaimedPodIsIdleAndOffExclusiveCores(t *testing.T) {
	n := poolFileNode(t, "pools: {batch: {type: reclaimed}, exclusive: {type: exclusive}}\n")
	pod := n.pod(lab.PodSpec{
		Name:        "early",
		BestEffort:  true,
		Annotations: map[string]string{"corral.nri.io/pod": "batch"},
	})
	n.needKnob(cgroup.Idle, pod)
	early := n.run(pod, "app", lab.Resources{})
	require.Equal(t, "batch", n.first(early).Env["CORRAL_POOL"])
	n.eventuallyKnobs(early, nil, cgroup.Values{cgroup.Idle: 1})

	db, grant := n.exclusive("db")
	n.requireOn(n.host.Without(grant), early)
	katalyst := map[string]string{"katalyst.kubewharf.io/qos_level": "reclaimed_cores"}
	late := n.run(n.pod(lab.PodSpec{Name: "late", Request: small.Request, Annotations: katalyst}), "app", small)
	require.Equal(t, n.host.Without(grant).String(), n.firstCPUs(late).String())
	n.eventuallyKnobs(late, nil, cgroup.Values{cgroup.Idle: 1})

	awake := cgroup.Values{cgroup.Idle: 0}
	n.eventuallyKnobs(db, awake, awake)
	n.ok(awake.CheckIn(n.Cgroup.Child("kubepods", "besteffort"))) // The kubelet must be able to write its shares.

	n.release()
	n.eventuallyKnobs(early, awake, awake)
	// Leaving idle resets a cgroup's weight to the default, which is not what the kubelet gave it.
	n.eventuallyKnobs(early, nil, cgroup.Values{cgroup.Weight: cgroup.WeightOf(lab.LeastShares)})
	n.eventuallyKnobs(late, awake, awake)
	n.requireOn(n.host.CPUs, early, late)
}

func TestReclaimedLimitsComeFromKoordinatorsAnnotation(t *testing.T) {
	n := newNode(t)
	const amounts = `{
		"requests": {"kubernetes.io/batch-cpu": "250", "kubernetes.io/batch-memory": "64Mi"},
		"limits": {"kubernetes.io/batch-cpu": "500", "kubernetes.io/batch-memory": "128Mi"}}`
	pod := n.pod(lab.PodSpec{
		Name: "job", BestEffort: true,
		Labels: map[string]string{"koordinator.sh/qosClass": "BE"},
		Annotations: map[string]string{
			"node.koordinator.sh/extended-resource-spec": `{"containers": {"app": ` + amounts + `, "side": ` + amounts + `}}`,
		},
	})
	n.needKnob(cgroup.Idle, pod)
	own := cgroup.Values{
		cgroup.Weight:      cgroup.ContainerWeightOf(256),
		cgroup.Quota:       50_000,
		cgroup.MemoryLimit: 128 * mebibyte,
	}
	sums := cgroup.Values{cgroup.Idle: 1, cgroup.Quota: 100_000, cgroup.MemoryLimit: 256 * mebibyte}
	app := n.run(pod, "app", lab.Resources{})
	side := n.run(pod, "side", lab.Resources{})
	n.eventuallyKnobs(app, own, sums)
	n.eventuallyKnobs(side, own, sums)
}
