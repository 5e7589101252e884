package agreement

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/cli/manifest"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/kube/webhook"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/simulate/fit"
	"github.com/corral-nri/corral/internal/simulate/plan"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

func manifestOf(t *testing.T, pod *corev1.Pod) []byte {
	text, err := yaml.Marshal(pod)
	assert.OK(t, err)
	return text
}

// askPlan takes a pod as its author wrote it. It returns the requests, which
// plan does not show, and the report of a machine that has only this pod.
func askPlan(t *testing.T, layout *allocator.Layout, written *corev1.Pod) ([]request.Result, *status.Report) {
	pods, _, err := manifest.Parse("pod.yaml", manifestOf(t, written))
	assert.OK(t, err)
	report := plan.Place(all.Sources, plan.Machine{Layout: layout}, pods)

	pod := pods[0]
	pod.UID = string(written.UID)
	pod.Annotations = all.Sources.Stamps(layout.Config(), &pods[0])
	maps.Copy(pod.Annotations, pods[0].Annotations)
	return all.Sources.ResolvePod(layout.Config(), &pod, request.NodeFacts{Layout: layout}), report
}

// askWebhook also returns the pod as the webhook passes it on.
func askWebhook(t *testing.T, cfg *config.Config, written *corev1.Pod) ([]request.Result, *corev1.Pod) {
	policy := webhook.Policy{
		Resolver: all.Sources,
		Files:    []*config.Config{cfg},
		Threads:  func(string) int { return 2 },
		Handler:  handlerOf,
		Quotas:   func(string) []string { return nil },
	}
	pod := withDefaultRequests(written)
	assert.OK(t, policy.Mutate(pod))
	return policy.Requests(pod)[0], pod
}

func askExtender(layout *allocator.Layout, stored *corev1.Pod) []request.Result {
	pod := stored.DeepCopy()
	podspec.Trim(pod)
	return fit.NewPod(all.Sources, podspec.Read(pod, handlerOf(pod))).Requests(layout, workload.NodeHints{})
}
