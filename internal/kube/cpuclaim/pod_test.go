package cpuclaim

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

// claimOf has the request "cpus" for an amount, and the request "gpu" of another driver.
func claimOf(amount string) *Claim {
	capacity := map[resourcev1.QualifiedName]resource.Quantity{workload.ClaimCapacity: resource.MustParse(amount)}
	object := &resourcev1.ResourceClaim{}
	object.Spec.Devices.Requests = []resourcev1.DeviceRequest{
		{Name: "cpus", Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: workload.ClaimDriver,
			Capacity:        &resourcev1.CapacityRequirements{Requests: capacity},
		}},
		{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu.example.com"}},
	}
	return Read(object)
}

func TestAClaimTakesWholeCores(t *testing.T) {
	for amount, want := range map[string]int{"0": 2, "500m": 2, "2": 2, "2001m": 4, "3": 4, "1e30": bitset.Limit} {
		assert.Equal(t, "the CPUs for "+amount, claimOf(amount).CPUs(2), want)
	}
}

func TestAClaimCountsOnceAndATemplateForEachEntry(t *testing.T) {
	user := func(name, claim, request string) corev1.Container {
		references := []corev1.ResourceClaim{{Name: claim, Request: request}}
		return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Claims: references}}
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		ResourceClaims: []corev1.PodResourceClaim{
			{Name: "first", ResourceClaimName: new("same")},
			{Name: "again", ResourceClaimName: new("same")},
			{Name: "made", ResourceClaimTemplateName: new("same")},
			{Name: "made-too", ResourceClaimTemplateName: new("same")},
		},
		Containers: []corev1.Container{
			user("a", "first", ""), user("b", "again", "cpus"), user("c", "made", ""), user("d", "made-too", "gpu"),
		},
	}}
	claimed := OfPod(pod, 2, func(Object) *Claim { return claimOf("3") })
	assert.Equal(t, "the claims", claimed, []request.Claimed{
		{Name: "first", Object: "same", CPUs: 4, Containers: []string{"a", "b"}},
		{Name: "made", CPUs: 4, Containers: []string{"c"}},
		{Name: "made-too", CPUs: 4},
	})
}
