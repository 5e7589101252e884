package webhook

import (
	"encoding/json"
	"maps"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

// reapply writes a manifest's requests over a pod's, as kubectl does, and returns what the webhook makes of that.
func reapply(t *testing.T, p *Policy, live *corev1.Pod, manifest string) *corev1.Pod {
	t.Helper()
	var written corev1.Pod
	assert.OK(t, yaml.Unmarshal([]byte(manifest), &written))
	updated := live.DeepCopy()
	for i := range written.Spec.Containers {
		maps.Copy(updated.Spec.Containers[i].Resources.Requests, written.Spec.Containers[i].Resources.Requests)
	}
	if written.Spec.Resources != nil {
		maps.Copy(updated.Spec.Resources.Requests, written.Spec.Resources.Requests)
	}
	object := encode(t, updated)
	response, err := ask(t, p, "/mutate", object, encode(t, live))
	assert.OK(t, err)
	if response.Patch == nil {
		return updated
	}
	patch, err := jsonpatch.DecodePatch(response.Patch)
	assert.OK(t, err)
	object, err = patch.Apply(object)
	assert.OK(t, err)
	patched := &corev1.Pod{}
	assert.OK(t, json.Unmarshal(object, patched))
	return patched
}

func TestAConvertedPodCanBeAppliedAgain(t *testing.T) {
	const small = "resources: {requests: {cpu: 100m}}"
	job := pod(inBatch, "requests: {cpu: 250m, memory: 100}, "+sized)
	whole := podOf(inBatch, "resources: {requests: {cpu: 1}}, containers: [{name: a, "+small+"}, {name: b, "+small+"}]")
	for _, c := range []struct {
		first, second string
		unchanged     bool
	}{
		{first: job, second: job, unchanged: true},
		{first: whole, second: whole, unchanged: true},
		{first: job, second: pod(inBatch, "requests: {cpu: 200m}")},
		{first: job, second: pod(inBatch, "requests: {cpu: 300m}")},
	} {
		p := convertingPolicy(t)
		live, err := admit(t, p, c.first)
		assert.OK(t, err)
		p.Colocation = false // which must not matter to a pod that exists
		updated := reapply(t, p, live, c.second)
		assert.Equal(t, c.second, equality.Semantic.DeepEqual(updated.Spec, live.Spec), c.unchanged)
	}
}
