package kubectl

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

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
