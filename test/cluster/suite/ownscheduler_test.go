//go:build cluster

package suite

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
)

func TestOwnScheduler(t *testing.T) {
	e := newEnv(t)
	e.restoreInstall()
	e.ok(e.StopScheduler(e.ctx))
	e.afterwards(func() { e.ok(e.StartScheduler(e.ctx)) })
	e.followOwnSchedulerPage()

	pinned := e.run(exclusivePod("pinned"))
	plan := fmt.Sprintf(`{"app": %q}`, e.grant(pinned, "app", 1))
	require.JSONEq(t, plan, e.pod(pinned).Metadata.Annotations["extender.corral.nri.io/cpus"])
	e.preemptOnlyForAPodThatFits()
}

// followOwnSchedulerPage has a folder in place of /etc/kubernetes, and gives the patched pod to the kubelet by the API.
func (e *env) followOwnSchedulerPage() {
	r := newReader(e)
	page, err := os.ReadFile(filepath.Join(e.Repo, "docs/own-scheduler.md"))
	e.ok(err)
	steps := blocksOf(strings.ReplaceAll(string(page), "/etc/kubernetes", r.folder))
	require.Len(e.t, steps, 4)
	kubeconfig, err := os.ReadFile(e.SchedulerKubeconfig())
	e.ok(err)
	const manifest = "manifests/kube-scheduler.yaml"
	e.ok(os.Mkdir(filepath.Join(r.folder, "manifests"), 0o755))
	for name, text := range map[string]string{
		"scheduler.conf":        string(kubeconfig),
		"scheduler-config.yaml": steps[1].body,
		"extender.yaml":         steps[2].body,
		manifest:                kubeadmScheduler(e.loadSchedulerImage(), filepath.Join(r.folder, "scheduler.conf")).String(),
	} {
		e.ok(os.WriteFile(filepath.Join(r.folder, name), []byte(text), 0o600))
	}
	r.follow(steps[0])
	r.follow(steps[3])
	e.kubectl("create", "--filename", filepath.Join(r.folder, manifest))
	e.waitRunning("kube-scheduler")
}

// kubeadmScheduler has those parts of kubeadm's static pod that the page's patch meets.
func kubeadmScheduler(image, kubeconfig string) object {
	pod := podOf("kube-scheduler", nil, object{
		"name":          "kube-scheduler",
		"image":         image,
		"command":       []string{"kube-scheduler", "--kubeconfig=" + kubeconfig, "--bind-address=127.0.0.1"},
		"livenessProbe": object{"httpGet": object{"scheme": "HTTPS", "host": "127.0.0.1", "port": 10259, "path": "/livez"}},
		"volumeMounts":  []object{{"name": "kubeconfig", "mountPath": kubeconfig, "readOnly": true}},
	})
	spec := pod.at("spec")
	spec["nodeName"] = cluster.Node
	spec["hostNetwork"] = true
	spec["volumes"] = []object{{"name": "kubeconfig", "hostPath": object{"path": kubeconfig}}}
	return pod
}

// preemptOnlyForAPodThatFits has two urgent pods that cannot run beside the victim. The extender refuses the first.
func (e *env) preemptOnlyForAPodThatFits() {
	victim := e.run(sharedPod("victim"))
	urgent := func(name, pool string) object {
		pod := podOf(name, annotate(pool), container("app", "100m"))
		pod.at("spec")["priorityClassName"] = "system-cluster-critical"
		pod.at("spec")["affinity"] = object{"podAntiAffinity": object{
			"requiredDuringSchedulingIgnoredDuringExecution": []object{{
				"topologyKey":   "kubernetes.io/hostname",
				"labelSelector": object{"matchLabels": object{"app": victim}},
			}},
		}}
		return pod
	}
	e.usePools("a.yaml", object{
		"a.yaml": "pools: {}",
		"b.yaml": "nodeSelector: {matches: nothing}\npools: {elsewhere: {type: shared}}",
	})
	e.eventually(func() error {
		return e.Do(e.ctx, http.MethodPost, e.path("pods"), urgent("refused", "elsewhere"), nil)
	})
	// The scheduler writes this together with the node on which it preempts, if there is one.
	e.waitText(e.path("pods", "refused"), `"reason":"Unschedulable"`)
	require.Empty(e.t, e.kubectl("get", "pod", "refused", "--output=jsonpath={.status.nominatedNodeName}"))
	require.Empty(e.t, e.kubectl("get", "pod", victim, "--output=jsonpath={.metadata.deletionTimestamp}"))

	e.run(urgent("welcome", "shared"))
	e.event("Pod", victim, "Preempted", "")
}
