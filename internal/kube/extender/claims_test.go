package extender

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

const (
	forClaims  = `pools: {claims: {type: exclusive, cpus: "4-7,20-23", dra: true}}`
	sharedFull = `pool "shared" has too few CPUs`
	keptBack   = "kept for the pods of its fixed pools"
)

// claiming returns a trimmed pod, and the claim that it has from a template, as allocated by a driver.
func claiming(t *testing.T, driver string, cpus int64) (*corev1.Pod, *resourcev1.ResourceClaim) {
	pod := parse(t, "", fmt.Sprint(cpus))
	claim := &resourcev1.ResourceClaim{}
	claim.Namespace = pod.Namespace
	claim.Name = "of-" + string(pod.UID)
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{UID: pod.UID}}
	claim.Status.Allocation = &resourcev1.AllocationResult{}
	claim.Status.Allocation.Devices.Results = []resourcev1.DeviceRequestAllocationResult{{
		Driver:           driver,
		ConsumedCapacity: map[resourcev1.QualifiedName]resource.Quantity{"dra.cpu/cpu": *resource.NewQuantity(cpus, "")},
	}}
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "cores", ResourceClaimTemplateName: new("t")}}
	pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "cores"}}
	pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: "cores", ResourceClaimName: &claim.Name}}
	podspec.Trim(pod)
	return pod, claim
}

func TestAClaimsCPUsDoNotComeFromShared(t *testing.T) {
	c := dividedNode(forClaims, 32_000)
	assert.Equal(t, "it serves claims", c.ServesClaims("n"), true)
	assert.OK(t, bindPod(c, parse(t, "", "24")))

	gpu, claim := claiming(t, "gpu.example.com", 2)
	c.SetClaim(claim)
	assert.Mentions(t, bindPod(c, gpu), keptBack)

	pod, claim := claiming(t, "dra.cpu", 8)
	accepted, _ := c.Filter(pod, []string{"n"})
	assert.Equal(t, "the nodes, before its claim is known", len(accepted), 0)
	c.SetClaim(claim)
	assert.Equal(t, "the pods that are tried again", c.Unblocked(), []*corev1.Pod{pod})
	assert.OK(t, bindPod(c, pod))
}

func TestABoundPodsClaimLeavesAllOfSharedToOthers(t *testing.T) {
	for _, published := range []bool{false, true} {
		c := dividedNode(forClaims, 30_000)
		pod, claim := claiming(t, "dra.cpu", 4)
		twin := pod.Spec.Containers[0]
		twin.Name = "twin"
		twin.Resources = corev1.ResourceRequirements{Claims: twin.Resources.Claims}
		pod.Spec.Containers = append(pod.Spec.Containers, twin)
		pod.Spec.NodeName = "n"
		c.SetPod(pod)
		c.Prepare()
		c.SetClaim(claim) // as after a restart, when the pod may come first
		if published {
			state := emptyNode()
			state.PoolFile = config.File{Text: forClaims}
			for _, name := range []string{"app", "twin"} {
				h := fit.Holding{PodUID: string(pod.UID), Container: name, Pool: "claims", CPUs: bitset.Of(4, 5, 20, 21)}
				state.Holdings = append(state.Holdings, h)
			}
			c.SetState("n", state)
		}
		assert.Mentions(t, bindPod(c, parse(t, "", "22001m")), keptBack)
		c.SetKubelet("n", Kubelet{AllocatableMilliCPU: 40_000})
		assert.Mentions(t, bindPod(c, parse(t, "", "24001m")), sharedFull)
		c.SetKubelet("n", Kubelet{AllocatableMilliCPU: 32_000})
		assert.OK(t, bindPod(c, parse(t, "", "24")))
	}
}

func TestAPodsOwnRequestLeavesToSharedWhatItsClaimDoesNotTake(t *testing.T) {
	c := dividedNode(forClaims, 32_000)
	assert.OK(t, bindPod(c, parse(t, "", "23")))
	pod, claim := claiming(t, "dra.cpu", 4)
	pod.Spec.Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("4500m")}}
	app := &pod.Spec.Containers[0]
	app.Resources = corev1.ResourceRequirements{Claims: app.Resources.Claims}
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "helper"})
	c.SetClaim(claim)
	assert.OK(t, bindPod(c, pod))
	c.SetKubelet("n", Kubelet{AllocatableMilliCPU: 40_000})
	assert.Mentions(t, bindPod(c, parse(t, "", "501m")), sharedFull)
	assert.OK(t, bindPod(c, parse(t, "", "500m")))
}

func TestAnotherDriverServesClaimsWhereNoPoolDoes(t *testing.T) {
	c := dividedNode("pools: {rt: {type: exclusive, count: 8}}", 0)
	assert.Equal(t, "it serves claims", c.ServesClaims("n"), false)
	pod, claim := claiming(t, "dra.cpu", 26)
	c.SetClaim(claim)
	assert.Mentions(t, bindPod(c, pod), sharedFull)
}
