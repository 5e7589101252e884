package extender

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

const inRT = "corral.nri.io/container.app: rt"

// dividedNode has 32 CPUs, of which the pools leave 24 to "shared".
func dividedNode(pools string, allocatable int64) *Cluster {
	state := emptyNode()
	state.PoolFile = config.File{Text: pools}
	c := newCluster()
	c.SetState("n", state)
	c.SetKubelet("n", Kubelet{AllocatableMilliCPU: allocatable})
	return c
}

func bindPod(c *Cluster, pod *corev1.Pod) error {
	_, err := c.Assume(pod, "n")
	return err
}

func withSidecar(t *testing.T, pod *corev1.Pod, cpus string) *corev1.Pod {
	sidecar := parse(t, "", cpus).Spec.Containers[0]
	sidecar.Name = "sidecar"
	pod.Spec.Containers = append(pod.Spec.Containers, sidecar)
	return pod
}

func TestOrdinaryPodsFillSharedAndNoMore(t *testing.T) {
	const pools = "pools: {rt: {type: exclusive, count: 8}, batch: {type: reclaimed}}"
	const full = `pool "shared" has too few CPUs`
	c := dividedNode(pools, 0)
	assert.Mentions(t, bindPod(c, parse(t, "", "24100m")), full)
	assert.Mentions(t, bindPod(c, withSidecar(t, parse(t, "corral.nri.io/container.app: exclusive", "4"), "21")), full)
	assert.OK(t, bindPod(c, parse(t, "", "23")))
	last := parse(t, "", "1")
	assert.OK(t, bindPod(c, last))

	waiting := parse(t, "", "100m")
	_, reasons := c.Filter(waiting, []string{"n"})
	assert.Mentions(t, errors.New(reasons["n"]), full)
	assert.Mentions(t, bindPod(c, withSidecar(t, parse(t, inRT, "2"), "3")), full)
	assert.OK(t, bindPod(c, parse(t, "", "0")))
	assert.OK(t, bindPod(c, parse(t, "corral.nri.io/pod: batch", "1")))
	assert.OK(t, bindPod(c, withSidecar(t, parse(t, inRT, "8"), "100m")))

	c.RemovePod(last.UID)
	assert.Equal(t, "the pods that are tried again", c.Unblocked(), []*corev1.Pod{waiting})
}

func TestOrdinaryPodsLeaveTheSchedulerEnoughForAFixedPool(t *testing.T) {
	for _, kind := range []string{"exclusive", "shared"} {
		c := dividedNode("pools: {rt: {type: "+kind+", count: 8}}", 30_000)
		assert.OK(t, bindPod(c, parse(t, inRT, "2")))
		assert.Mentions(t, bindPod(c, parse(t, "", "22001m")), "kept for the pods of its fixed pools")
		assert.OK(t, bindPod(c, parse(t, "", "22")))
		assert.OK(t, bindPod(c, parse(t, inRT, "6")))
	}
}

func TestAnUndividedNodeIsLeftToTheScheduler(t *testing.T) {
	assert.OK(t, bindPod(dividedNode("pools: {}", 30_000), parse(t, "", "40")))
}
