package webhook

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/internal/request/volcano"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

const (
	exclusiveUnits = "corral.nri.io/exclusive"
	pinnedByLabel  = "rules: [{match: {labels: {tier: db}, wholeCPUs: true}, use: exclusive}]"
	labelled       = "labels: {tier: db}"
	inExclusive    = "annotations: {corral.nri.io/pod: exclusive}"
)

func withQuota(t *testing.T, files map[string]string) *Policy {
	t.Helper()
	p := policy(t, files)
	p.Quotas = func(string) []string { return []string{exclusiveUnits} }
	return p
}

// resize changes the CPU request of a pod's first container.
func resize(p *Policy, before *corev1.Pod, cpu string) error {
	after := before.DeepCopy()
	after.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(cpu)
	return p.ValidateUpdate(before, after)
}

func admitted(t *testing.T, p *Policy, text string) *corev1.Pod {
	t.Helper()
	pod, err := admit(t, p, text)
	assert.OK(t, err)
	return pod
}

func TestOnlyQuotasOnPoolsCount(t *testing.T) {
	quota := &corev1.ResourceQuota{}
	quota.Spec.Hard = corev1.ResourceList{
		"requests.cpu": {}, "requests.example.com/gpu": {}, "limits.corral.nri.io/rt": {}, "requests." + exclusiveUnits: {},
	}
	assert.Equal(t, "the resources", LimitedBy(quota), []string{exclusiveUnits})
}

func TestBorrowingPoolIsCountedOnRequest(t *testing.T) {
	text := pod(placed("exclusive"), "requests: {cpu: 2}")
	for file, want := range map[string]string{
		"pools: {}": "",
		"pools: {exclusive: {type: exclusive, counted: true}}": "2",
	} {
		got := admitted(t, policy(t, map[string]string{"pools.yaml": file}), text)
		assert.Equal(t, file, limits(&got.Spec.Containers[0])["exclusive"], want)
	}
}

func TestQuotaSparesNoPod(t *testing.T) {
	const app = "containers: [{name: app, resources: {requests: {cpu: 2}}}]"
	p := withQuota(t, map[string]string{"db.yaml": "nodeSelector: {group: db}\n" + pinnedByLabel})
	for text, want := range map[string]string{
		podOf(placed("exclusive"), app):                        "2",
		podOf(placed("{pool: exclusive, l3: exclusive}"), app): "4",
		podOf(labelled, app):                                   "2",
		podOf(labelled, "hostNetwork: true, "+app):             "2",
		podOf(labelled, "nodeSelector: {group: web}, "+app):    "",
		podOf("", app): "",
		podOf(labelled+", ownerReferences: [{kind: DaemonSet, controller: true}]", app): "2",
	} {
		assert.Equal(t, text, limits(&admitted(t, p, text).Spec.Containers[0])["exclusive"], want)
	}
}

func TestPodThatHasLostItsUnitsIsDenied(t *testing.T) {
	p := withQuota(t, map[string]string{"pools.yaml": "pools: {}"})
	got := admitted(t, p, pod(placed("exclusive"), "requests: {cpu: 2}"))
	delete(got.Spec.Containers[0].Resources.Requests, exclusiveUnits)
	delete(got.Spec.Containers[0].Resources.Limits, exclusiveUnits)
	_, err := p.Validate(got, false)
	assert.Mentions(t, err, "needs 2 of "+exclusiveUnits, "has 0")
}

func TestResizeCannotEnterAPoolUnpaid(t *testing.T) {
	p := withQuota(t, map[string]string{"pools.yaml": pinnedByLabel})
	for _, metadata := range []string{inExclusive, labelled} {
		small := admitted(t, p, pod(metadata, "requests: {cpu: 900m}"))
		assert.Mentions(t, resize(p, small, "1"), "would need 2 of "+exclusiveUnits+" and has 0")
		assert.OK(t, resize(p, small, "1100m"))
	}
}

func TestPodFromBeforeTheQuotaCannotGrow(t *testing.T) {
	files := map[string]string{"pools.yaml": "pools: {}"}
	early := admitted(t, policy(t, files), pod(placed("exclusive"), "requests: {cpu: 4}"))
	assert.OK(t, resize(policy(t, files), early, "6"))
	assert.OK(t, resize(withQuota(t, files), early, "2"))
	assert.Mentions(t, resize(withQuota(t, files), early, "6"), "would need 6")
}

func TestLabelsCannotMoveAPodPastAQuota(t *testing.T) {
	files := map[string]string{"pools.yaml": pinnedByLabel}
	relabel := func(p *Policy, from string, to map[string]string) error {
		before := admitted(t, p, pod(from, "requests: {cpu: 900m}"))
		before.Status.Phase = corev1.PodRunning
		after := before.DeepCopy()
		after.Labels = to
		return p.ValidateUpdate(before, after)
	}
	assert.Mentions(t, relabel(withQuota(t, files), "", map[string]string{"tier": "db"}), "cannot change")
	assert.Mentions(t, relabel(withQuota(t, files), labelled, nil), "cannot change")
	assert.OK(t, relabel(withQuota(t, files), labelled, map[string]string{"tier": "db", "role": "leader"}))
	assert.OK(t, relabel(policy(t, files), labelled, nil))
}

func TestPendingPodCannotBeLabelledIntoACountedPool(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pools})
	before := admitted(t, p, pod("", "requests: {cpu: 1}"))
	after := before.DeepCopy()
	after.Labels = map[string]string{"tier": "web"}
	assert.Mentions(t, p.ValidateUpdate(before, after), "would need 100 of corral.nri.io/web")
}

func TestDialectsKeyIsFixedOnlyWhereItIsOn(t *testing.T) {
	before := &corev1.Pod{}
	after := &corev1.Pod{}
	after.Annotations = map[string]string{volcano.PolicyKey: volcano.SingleNode}
	on := policy(t, map[string]string{"pools.yaml": "pools: {}"})
	assert.Mentions(t, on.ValidateUpdate(before, after), "cannot change")
	off := policy(t, map[string]string{"pools.yaml": "dialects: [katalyst]"})
	assert.OK(t, off.ValidateUpdate(before, after))
}

func TestOpenShiftsAnnotationsAreFixedOnlyWhereItIsOn(t *testing.T) {
	before := &corev1.Pod{}
	after := &corev1.Pod{}
	after.Annotations = map[string]string{"cpu-quota.crio.io": "disable"}
	on := policy(t, map[string]string{"pools.yaml": "dialects: [openshift]"})
	assert.Mentions(t, on.ValidateUpdate(before, after), "crio.io", "cannot change")
	assert.OK(t, on.ValidateUpdate(after, after.DeepCopy()))
	off := policy(t, map[string]string{"pools.yaml": "pools: {}"})
	assert.OK(t, off.ValidateUpdate(before, after))
}

func TestResizeCannotUnpin(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pinnedByLabel})
	for _, metadata := range []string{inExclusive, labelled} {
		pinned := admitted(t, p, pod(metadata, "requests: {cpu: 1}"))
		assert.Mentions(t, resize(p, pinned, "1200m"), "take away the exclusive CPUs", "whole number")
		assert.OK(t, resize(p, pinned, "2"))
	}
}

func TestPodCannotPayLessForItsCaches(t *testing.T) {
	const cached = "annotations: {corral.nri.io/pod: '{pool: rt, scope: pod, l3: exclusive}'}"
	assert.Mentions(t, resizePod(t, podOf(cached, podOfFour+"containers: [{name: a}]"), "2"), "no longer pay")

	const ofTwo = "annotations: {corral.nri.io/pod: '{pool: rt, scope: pod, l3: exclusive, cpus: 2}'}"
	spec := podOfFour + "containers: [" + requesting("a", "1") + "]"
	assert.Mentions(t, resizePod(t, podOf(ofTwo, spec), "2"), "no longer pay")
}

func TestResourceAlonePlacesOrDenies(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pools})
	got := admitted(t, p, pod("", "requests: {cpu: 4}, limits: {corral.nri.io/rt: 1}"))
	assert.Equal(t, "its pool", got.Annotations["corral.nri.io/container.app"], "rt")
	assert.Equal(t, "its units", limits(&got.Spec.Containers[0])["rt"], "4")

	for text, words := range map[string]string{
		pod("", "requests: {cpu: 10m}, limits: {corral.nri.io/rt: 1}"):            "whole number",
		pod("", "requests: {cpu: 1}, limits: {corral.nri.io/desk: 1}"):            "not open",
		pod(placed("web"), "requests: {cpu: 1}, limits: {corral.nri.io/desk: 1}"): "desk",
	} {
		_, err := admit(t, p, text)
		assert.Mentions(t, err, words)
	}
}
