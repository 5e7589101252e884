package kubectl

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/apiserver"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func withClaim(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "cores", ResourceClaimTemplateName: new("trainer")}}
	return pod
}

func TestAClaimShowsWithoutAContainer(t *testing.T) {
	c := newCluster(t)
	a := c.place("a")
	a.Report.Claims = []status.Claim{
		{Namespace: "bank", Name: "ledger-cores", PodUIDs: []string{"bank-ledger"}, Pool: "rt", CPUs: bitset.Of(4)},
		{Namespace: "shop", Name: "cart-cores", PodUIDs: []string{"shop-cart"}, Pool: "rt", CPUs: bitset.Of(6, 7)},
	}
	c.publish(a)
	cart := withClaim(rtPod("shop", "cart", "2"))
	cart.Spec.NodeName = "a"
	assert.OK(t, c.Add(apiserver.Pods, cart))

	wantText(t, c.run(0, "status", "a"), ": kept for a claim", "bank/ledger-cores rt 4", "shop/cart-cores rt 6-7")
	explained := c.run(0, "explain", "cart")
	wantText(t, explained, "claim cores: from the template trainer", "Claim shop/cart-cores Pool rt Exclusive 6-7")
	wantNoText(t, explained, "ledger")
}

func TestExplainSaysThatClaimsDoNotFit(t *testing.T) {
	full := unschedulable("0/2 nodes are available: 2 cannot allocate all claims. still not schedulable")
	_, why := judge(withClaim(rtPod("shop", "cart", "2", full)))
	wantText(t, why[len(why)-1], "Its claims do not fit on 2 nodes")
}

func TestExplainCountsAPodsClaims(t *testing.T) {
	c := newClusterOf(t, apiserver.Nodes, apiserver.Pods, apiserver.Events, apiserver.RuntimeClasses,
		apiserver.NodeStates, apiserver.ResourceClaims)
	c.poolFile = `pools: {claims: {type: exclusive, cpus: "2-7", dra: true}}`
	c.publish(c.place("a"))
	cart := rtPod("shop", "cart", "4", unschedulable("0/1 nodes are available: 1 cannot allocate all claims."))
	cart.Annotations = nil
	delete(cart.Spec.Containers[0].Resources.Requests, "corral.nri.io/rt")
	cart.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "cores", ResourceClaimName: new("four")}}
	cart.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "cores"}}
	assert.OK(t, c.Add(apiserver.Pods, cart))
	early := c.run(0, "explain", "cart")
	wantText(t, early, "does not exist yet")
	wantNoText(t, early, "fixed pools", "too few CPUs")

	const four = `{metadata: {namespace: shop, name: four}, spec: {devices: {requests: [
  {name: cpus, exactly: {deviceClassName: dra.cpu, capacity: {requests: {dra.cpu/cpu: 4}}}}]}}}`
	claim := &resourcev1.ResourceClaim{}
	assert.OK(t, yaml.UnmarshalStrict([]byte(four), claim))
	assert.OK(t, c.Add(apiserver.ResourceClaims, claim))
	wantText(t, c.run(0, "explain", "cart"), "Its claims do not fit on 1 node", "a: corral has no objection")
}
