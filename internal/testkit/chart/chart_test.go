package chart

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestPlainManifestIsTheChart(t *testing.T) {
	text, err := template(t, chart, "")
	assert.OK(t, err)
	assert.Equal(t, "contrib/corral.yaml is current; if not, run `make manifest`",
		strings.HasSuffix(read(t, contrib, "corral.yaml"), text), true)
	assert.Equal(t, "applying it would run the uninstall's job", strings.Contains(text, "corral-release"), false)
}

// With --reuse-values, the installed release's defaults take the place of the chart's.
func TestValuesOfTheLastReleaseGiveTheSameObjects(t *testing.T) {
	reused := t.TempDir()
	assert.OK(t, os.CopyFS(reused, os.DirFS(chart)))
	assert.OK(t, os.WriteFile(filepath.Join(reused, "values.yaml"), []byte(read(t, "testdata/values-0.1.0.yaml")), 0o644))
	for _, values := range []string{
		"",
		`{hostNetwork: true, daemon: {privileged: true}, colocation: {enabled: true}, power: {enabled: true, weight: 5},
  extender: {enabled: true, scheduler: {image: k, replicas: 3}},
  monitoring: {podMonitor: {enabled: true}}, apiServer: {host: a}}`,
	} {
		got, err := template(t, reused, values)
		assert.OK(t, err)
		want, err := template(t, chart, values)
		assert.OK(t, err)
		assert.Equal(t, "the objects", got, want)
	}
}

func TestRollout(t *testing.T) {
	for values, want := range map[string]string{
		"":                  "surge 10%, unavailable 0",
		"hostNetwork: true": "surge 0, unavailable 10%",
		"updateStrategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}": "surge 0, unavailable 1",
	} {
		update := render(t, values).daemonSet(t).UpdateStrategy.RollingUpdate
		assert.Equal(t, values, fmt.Sprintf("surge %s, unavailable %s", update.MaxSurge, update.MaxUnavailable), want)
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	for values, words := range map[string][]string{
		"daemon: {hostTunning: true}":                                          {"hostTunning"},
		"image: {digest: v1}":                                                  {"digest"},
		"apiServer: {host: 'https://api:6443'}":                                {"host"},
		"apiServer: {host: '10.0.0.1:6443'}":                                   {"host"},
		"{dryRun: true, extender: {enabled: true}}":                            {"dryRun", "extender.enabled"},
		"{hostNetwork: true, updateStrategy: {rollingUpdate: {maxSurge: 5%}}}": {"maxSurge", "set it to 0"},
		"apiServer: {port: 6443}":                                              {"apiServer.host"},
	} {
		_, err := template(t, chart, values)
		assert.Mentions(t, err, words...)
	}
}

func TestValuesReachThePods(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	objects := render(t, `
image: {digest: '`+digest+`'}
affinity: {nodeAffinity: {}}
podLabels: {team: node, app.kubernetes.io/name: other}
priorityClassName: ""
priorityQuota: false
probeTimeoutSeconds: 60
kubeletDir: /data/kubelet
apiServer: {host: api.example, port: 6443}
scheduler: {affinity: {podAntiAffinity: {}}, podLabels: {team: hook}, priorityClassName: high}
webhook: {namespaceSelector: {matchLabels: {pinned: "yes"}}}`)
	node := objects.daemonSet(t).Template
	hook := objects.webhookServer(t).Template

	assert.Equal(t, "the image", node.Spec.InitContainers[0].Image, "corral:dev@"+digest)
	assert.Equal(t, "the node's affinity", node.Spec.Affinity, &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}})
	assert.Equal(t, "the webhook's", hook.Spec.Affinity, &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{}})
	assert.Equal(t, "the node's label", node.Labels["team"], "node")
	assert.Equal(t, "the webhook's", hook.Labels["team"], "hook")
	assert.Equal(t, "the selector's", node.Labels["app.kubernetes.io/name"], "corral")
	assert.Equal(t, "the node's priority", node.Spec.PriorityClassName, "")
	assert.Equal(t, "the webhook's", hook.Spec.PriorityClassName, "high")
	assert.Equal(t, "the quota", objects["ResourceQuota/corral-critical-pods"], "")
	assert.Equal(t, "the probes with that timeout", strings.Count(objects["DaemonSet/corral"], "timeoutSeconds: 60"), 4)
	objects.mentions(t, "DaemonSet/corral", "--kubelet-dir=/data/kubelet", "/data/kubelet/pod-resources")
	address := []corev1.EnvVar{
		{Name: "KUBERNETES_SERVICE_HOST", Value: "api.example"},
		{Name: "KUBERNETES_SERVICE_PORT", Value: "6443"},
	}
	assert.Equal(t, "the agent's API server", node.Spec.Containers[1].Env[2:], address)
	assert.Equal(t, "the webhook's", hook.Spec.Containers[0].Env, address)
	mutating := get[admissionv1.MutatingWebhookConfiguration](t, objects, "MutatingWebhookConfiguration/corral")
	for _, webhook := range mutating.Webhooks {
		assert.Equal(t, webhook.Name, webhook.NamespaceSelector.MatchLabels, map[string]string{"pinned": "yes"})
	}
}

func TestCPUPoolersValues(t *testing.T) {
	objects := render(t, read(t, contrib, "helm/cpu-pooler-values.yaml"))
	objects.mentions(t, "DaemonSet/corral", "--pools=kube-system/cpu-pooler-configmap")
}

func TestDryRunReachesEveryPart(t *testing.T) {
	for _, values := range []string{"dryRun: true", "daemon: {extraArgs: [--dry-run]}"} {
		objects := render(t, values)
		node := objects.daemonSet(t).Template.Spec
		hook := objects.webhookServer(t).Template.Spec
		for _, c := range slices.Concat(node.Containers, hook.Containers) {
			assert.Equal(t, values+": "+c.Name, slices.Contains(c.Args, "--dry-run"), true)
		}
		for _, kind := range []string{"Mutating", "Validating"} {
			configuration := objects[kind+"WebhookConfiguration/corral"]
			assert.Equal(t, kind+" can fail a pod", strings.Contains(configuration, "Policy: Fail"), false)
		}
	}
}

func TestAgentIsConfinedOnTheOldestKubernetes(t *testing.T) {
	const values = `colocation: {enabled: true}
webhook: {failurePolicy: Ignore, namespaceSelector: {matchLabels: {a: b}}}`
	objects := render(t, values, "--kube-version=1.30.0")
	objects.mentions(t, "ValidatingAdmissionPolicyBinding/corral-agent", "Deny")
	validating := get[admissionv1.ValidatingWebhookConfiguration](t, objects, "ValidatingWebhookConfiguration/corral")
	evictions := validating.Webhooks[len(validating.Webhooks)-1]
	assert.Equal(t, "the resource", evictions.Rules[0].Resources, []string{"pods/eviction"})
	assert.Equal(t, "its failure policy", *evictions.FailurePolicy, admissionv1.Fail)
	assert.Equal(t, "its namespaces", evictions.NamespaceSelector, nil)
}

func TestAgentCannotReachTheCgroups(t *testing.T) {
	spec := render(t, "{extender: {enabled: true}, power: {enabled: true}}").daemonSet(t).Template.Spec
	for _, mount := range spec.Containers[1].VolumeMounts {
		volume := spec.Volumes[slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		reachCgroups := []string{"/", "/sys", "/sys/fs", "/sys/fs/cgroup"}
		if volume.HostPath != nil && slices.Contains(reachCgroups, volume.HostPath.Path) {
			t.Errorf("the agent mounts %s", volume.HostPath.Path)
		}
	}
}

func TestCertManagerGetsALastingAuthority(t *testing.T) {
	objects := render(t, "webhook: {certManager: {enabled: true}}")
	objects.mentions(t, "Certificate/corral-scheduler", `issuerRef: {"name":"corral-ca"}`)
	objects.mentions(t, "Issuer/corral-ca", "ca: {secretName: corral-ca}")
	objects.mentions(t, "Certificate/corral-ca",
		"isCA: true", "secretName: corral-ca", "rotationPolicy: Never", "issuerRef: {name: corral}")
	objects.mentions(t, "Issuer/corral", "selfSigned")
}

func TestMonitoringHasTheShippedAlerts(t *testing.T) {
	const values = "monitoring: {podMonitor: {enabled: true}, prometheusRule: {enabled: true}, labels: {release: stack}}"
	objects := render(t, values)
	var alerts any
	assert.OK(t, yaml.Unmarshal([]byte(read(t, contrib, "monitoring/alerts.yaml")), &alerts))
	rule := *get[map[string]any](t, objects, "PrometheusRule/corral")
	assert.Equal(t, "the alerts; if they differ, run `make manifest`", rule["spec"], alerts)
	objects.mentions(t, "PrometheusRule/corral", "release: stack")
	objects.mentions(t, "PodMonitor/corral", "release: stack", "jobLabel: app.kubernetes.io/name", "port: metrics")
}
