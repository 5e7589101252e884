package chart

import (
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload/crio"
)

func TestOnlyListedDialectsWaitForTheWebhook(t *testing.T) {
	const volcano = "volcano.sh/numa-topology-policy"
	for values, want := range map[string]bool{
		"": false,
		"pools: {a.yaml: {dialects: [katalyst]}}":                       false,
		`pools: {a.yaml: "pools: {volcano: {type: shared}}"}`:           false,
		"pools: {a.yaml: {dialects: [katalyst, volcano]}}":              true,
		`pools: {a.yaml: "\uFEFF---\r\nDialects:\r\n  - Volcano\r\n"}`:  true,
		"{poolsConfigMap: {name: own}, webhook: {dialects: [volcano]}}": true,
	} {
		objects := render(t, values)
		mutating := get[admissionv1.MutatingWebhookConfiguration](t, objects, "MutatingWebhookConfiguration/corral")
		assert.Equal(t, values, strings.Contains(mutating.Webhooks[0].MatchConditions[1].Expression, volcano), want)
	}
}

func TestOpenShiftsAnnotationsWaitForTheWebhookOnceListed(t *testing.T) {
	for values, want := range map[string]bool{"": false, "pools: {a.yaml: {dialects: [openshift]}}": true} {
		objects := render(t, values)
		mutating := get[admissionv1.MutatingWebhookConfiguration](t, objects, "MutatingWebhookConfiguration/corral")
		for _, key := range crio.Keys {
			assert.Equal(t, key, strings.Contains(mutating.Webhooks[0].MatchConditions[1].Expression, key), want)
		}
	}
}

func TestOtherPodsWaitTwoSecondsAtMost(t *testing.T) {
	objects := render(t, "")
	mutating := get[admissionv1.MutatingWebhookConfiguration](t, objects, "MutatingWebhookConfiguration/corral")
	validating := get[admissionv1.ValidatingWebhookConfiguration](t, objects, "ValidatingWebhookConfiguration/corral")
	var seconds int32
	for _, hook := range mutating.Webhooks {
		if *hook.FailurePolicy == admissionv1.Ignore && hook.Rules[0].Operations[0] == "CREATE" {
			seconds += 2 * *hook.TimeoutSeconds // it may be called again
		}
	}
	for _, hook := range validating.Webhooks {
		rule := hook.Rules[0]
		if *hook.FailurePolicy == admissionv1.Ignore && rule.Resources[0] == "pods" && rule.Operations[0] == "CREATE" {
			seconds += *hook.TimeoutSeconds
		}
	}
	assert.Equal(t, "the longest wait", seconds, 2)
}

func TestSteeringReachesTheWebhook(t *testing.T) {
	const server = "Deployment/corral-scheduler"
	render(t, "").mentions(t, server, "--node-affinity=true")
	objects := render(t, "{extender: {enabled: true}, webhook: {nodeAffinity: false, schedulerName: corral}}")
	objects.mentions(t, server, "--node-affinity=false", "--scheduler-name=corral")
	_, err := template(t, chart, "webhook: {schedulerName: corral}")
	assert.Mentions(t, err, "extender.enabled")
}

func TestTheWebhookConvertsOnlyWithColocation(t *testing.T) {
	for values, want := range map[string]bool{"": false, "colocation: {enabled: true}": true} {
		args := render(t, values).webhookServer(t).Template.Spec.Containers[0].Args
		assert.Equal(t, values, slices.Contains(args, "--colocation"), want)
	}
}
