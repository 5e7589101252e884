package uninstall

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

// serve answers each GET with the YAML for its path and field selector, and returns all other requests.
func serve(t *testing.T, answers map[string]string) (api *client.Client, writes func() []string) {
	var mu sync.Mutex
	var written []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method != http.MethodGet {
			body, _ := io.ReadAll(r.Body)
			mu.Lock()
			defer mu.Unlock()
			written = append(written, fmt.Sprintf("%s %s %s", r.Method, r.URL.Path, body))
			fmt.Fprint(w, "{}")
			return
		}
		text, known := answers[strings.TrimSpace(r.URL.Path+" "+r.FormValue("fieldSelector"))]
		if !known {
			text = "{apiVersion: v1, kind: PodList}"
		}
		answer, _ := yaml.YAMLToJSON([]byte(text))
		_, _ = w.Write(answer)
	}))
	t.Cleanup(server.Close)
	api, err := client.New(&rest.Config{Host: server.URL})
	assert.OK(t, err)
	return api, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(written)
	}
}

func TestMissedNodesAreNamedAndStillWithdrawn(t *testing.T) {
	node := func(name, ready string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Node,
  metadata: {name: %s, annotations: {corral.nri.io/threads-per-core: "2"}, labels: {corral.nri.io/ready: "true"}},
  status: {conditions: [{type: Ready, status: %q}],
    capacity: {cpu: 4, corral.nri.io/rt: 2, kubernetes.io/batch-cpu: 1}}}`, name, ready)
	}
	down := node("down", "Unknown")
	pulling := node("pulling", "True")
	left := node("left", "True")
	api, writes := serve(t, map[string]string{
		"/api/v1/nodes":         "{apiVersion: v1, kind: NodeList, items: [" + down + "," + pulling + "," + left + "]}",
		"/api/v1/nodes/down":    down,
		"/api/v1/nodes/pulling": pulling,
		"/api/v1/nodes/left":    left,
		"/api/v1/namespaces/corral/pods": `{apiVersion: v1, kind: PodList, items: [
  {spec: {nodeName: down}, status: {phase: Running}},
  {metadata: {name: corral-b}, spec: {nodeName: pulling}, status: {phase: Pending}}]}`,
		"/api/v1/pods spec.nodeName=down": `{apiVersion: v1, kind: PodList, items: [
  {metadata: {namespace: a, name: rt}, status: {conditions: [{type: corral.nri.io/Placed, status: "True"}]}}]}`,
		"/api/v1/pods spec.nodeName=": `{apiVersion: v1, kind: PodList, items: [
  {metadata: {namespace: a, name: db, annotations: {required-plugins.noderesource.dev/pod: '["corral"]'}}}]}`,
	})

	err := Run(t.Context(), api, Options{Namespace: "corral", Webhooks: "corral", Colocation: true, Volcano: true})

	assert.Mentions(t, err, "node down: it is not ready", "node pulling: corral's pod corral-b is Pending", "--no-hooks")
	assert.Equal(t, "a node that corral has left fails it", strings.Contains(err.Error(), "node left"), false)
	webhookFirst := strings.Contains(writes()[0], "mutatingwebhookconfigurations/corral")
	assert.Equal(t, "the webhook goes first", webhookFirst, true)
	wrote := func(words ...string) bool {
		return slices.ContainsFunc(writes(), func(write string) bool {
			return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(write, word) })
		})
	}
	for name, hasAgent := range map[string]bool{"down": true, "pulling": true, "left": false} {
		assert.Equal(t, name+": the event", wrote("NotReleased", `"name":"`+name), true)
		assert.Equal(t, name+": its units", wrote(name+"/status", `"corral.nri.io/rt":null`), true)
		assert.Equal(t, name+": its annotation", wrote("nodes/"+name, `threads-per-core":null`), true)
		assert.Equal(t, name+": its label", wrote("nodes/"+name, `"corral.nri.io/ready":null`), true)
		assert.Equal(t, name+": its slice", wrote("DELETE", "resourceslices/"+name+"-dra.cpu"), true)
		assert.Equal(t, name+": its batch CPU", wrote(name+"/status", `batch-cpu":null`), hasAgent)
		assert.Equal(t, name+": its topology", wrote("DELETE", "numatopologies/"+name), hasAgent)
	}
	assert.Equal(t, "a pod's condition", wrote("pods/rt/status", "corral.nri.io/Placed", `"$patch":"delete"`), true)
	assert.Equal(t, "a pending pod's mark", wrote("namespaces/a/pods/db", `dev/pod":"[]"`), true)
}

func TestTheLabelStaysForThePodsThatRequireIt(t *testing.T) {
	const (
		node = `{apiVersion: v1, kind: Node,
  metadata: {name: a, annotations: {corral.nri.io/threads-per-core: "2"}, labels: {corral.nri.io/ready: "true"}}}`
		affinity = `spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
  {nodeSelectorTerms: [{matchExpressions: [{key: corral.nri.io/ready, operator: In, values: ["true"]}]}]}}}}`
	)
	for pod, stays := range map[string]bool{
		affinity: true,
		`spec: {nodeSelector: {corral.nri.io/ready: "true"}}`: true,
		affinity + ", status: {phase: Succeeded}":             false,
		"spec: {nodeSelector: {disk: ssd}}":                   false,
	} {
		api, writes := serve(t, map[string]string{
			"/api/v1/nodes":                "{apiVersion: v1, kind: NodeList, items: [" + node + "]}",
			"/api/v1/nodes/a":              node,
			"/api/v1/pods spec.nodeName=a": "{apiVersion: v1, kind: PodList, items: [{" + pod + "}]}",
		})

		assert.OK(t, Run(t.Context(), api, Options{Namespace: "corral", Webhooks: "corral"}))

		written := strings.Join(writes(), "\n")
		assert.Equal(t, "the label goes beside "+pod, strings.Contains(written, `ready":null`), !stays)
		assert.Equal(t, "the annotation goes beside "+pod, strings.Contains(written, `per-core":null`), !stays)
	}
}

func parsePod(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	assert.OK(t, yaml.UnmarshalStrict([]byte(text), pod))
	return pod
}

func TestTheNewestPodThatRunsIsCopied(t *testing.T) {
	pod := func(year, phase string) *corev1.Pod {
		const text = "{metadata: {name: %[1]q, creationTimestamp: '%[1]s-01-01T00:00:00Z'}, status: {phase: %s}}"
		return parsePod(t, fmt.Sprintf(text, year, phase))
	}
	pods := []*corev1.Pod{pod("2001", "Running"), pod("2002", "Running"), pod("2003", "Pending")}
	assert.Equal(t, "the pod", newestByNode(pods)[""].Name, "2002")
	slices.Reverse(pods)
	assert.Equal(t, "in the other order", newestByNode(pods)[""].Name, "2002")
}

func TestPodsTakeOnlyWhatTheyNeedOfTheDaemons(t *testing.T) {
	daemon := parsePod(t, `
metadata: {uid: u, annotations: {k8s.ovn.org/pod-networks: its address}}
spec:
  priorityClassName: system-node-critical
  volumes: [{name: state}, {name: token}]
  containers:
    - args: [--take-over, --state-dir=/s, --kubelet-dir=/k, --listen=:9467]
      volumeMounts: [{name: state}]
      securityContext: {capabilities: {add: [SYS_ADMIN]}}`)
	standIn := standInPod(daemon, &corev1.Node{})
	release := releasePod(daemon)

	assert.Equal(t, "the release's flags", release.Spec.Containers[0].Args,
		[]string{"--state-dir=/s", "--kubelet-dir=/k"})
	assert.Equal(t, "the stand-in's flags", standIn.Spec.Containers[0].Args,
		[]string{"--state-dir=/s", "--replaces=u"})
	assert.Equal(t, "the release's capabilities", len(release.Spec.Containers[0].SecurityContext.Capabilities.Add), 1)
	assert.Equal(t, "the stand-in's", len(standIn.Spec.Containers[0].SecurityContext.Capabilities.Add), 0)
	for _, pod := range []*corev1.Pod{release, standIn} {
		assert.Equal(t, "the volumes", pod.Spec.Volumes, []corev1.Volume{{Name: "state"}})
		assert.Equal(t, "the priority", pod.Spec.PriorityClassName, "")
		assert.Equal(t, "the network's annotation", pod.Annotations["k8s.ovn.org/pod-networks"], "")
	}
}
