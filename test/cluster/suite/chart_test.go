//go:build cluster

package suite

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
)

func (e *env) template(args ...string) (string, error) {
	chart := filepath.Join(e.Repo, "contrib/helm/corral")
	return e.Helm(e.ctx, append([]string{"template", "corral", chart, "--namespace", cluster.Namespace, "--kube-version", "1.34.0"}, args...)...)
}

func TestPlainManifestIsTheChart(t *testing.T) {
	e := newEnv(t)
	rendered, err := e.template()
	e.ok(err)
	manifest, err := os.ReadFile(filepath.Join(e.Repo, "contrib/corral.yaml"))
	e.ok(err)
	require.True(t, strings.HasSuffix(strings.TrimSpace(string(manifest)), strings.TrimSpace(rendered)), "run `make manifest`")

	_, err = e.template("--set", "daemon.hostTunning=true")
	require.ErrorContains(t, err, "hostTunning")
	rendered, err = e.template("--values", filepath.Join(e.Repo, "contrib/helm/cpu-pooler-values.yaml"))
	e.ok(err)
	require.Contains(t, rendered, "--pools=kube-system/cpu-pooler-configmap")
}

func TestAgentIsConfinedToItsNode(t *testing.T) {
	e := newEnv(t)
	e.ok(e.Do(e.ctx, http.MethodPost, "/api/v1/nodes", object{"metadata": object{"name": "other"}}, nil))
	e.afterwards(func() { e.ok(e.Do(e.ctx, http.MethodDelete, "/api/v1/nodes/other", nil, nil)) })
	token := strings.TrimSpace(e.inCorral("create", "token", "corral-agent", "--bound-object-kind=Node", "--bound-object-name="+cluster.Node))
	as := func(node string, change object) error {
		return e.As(token).Do(e.ctx, http.MethodPatch, "/api/v1/nodes/"+node+"?dryRun=All", object{"metadata": change}, nil)
	}
	e.ok(as(cluster.Node, object{"annotations": object{"a": "b"}}))
	require.ErrorContains(t, as("other", object{"annotations": object{"a": "b"}}), "only its own node")
	require.ErrorContains(t, as(cluster.Node, object{"labels": object{"a": "b"}}), "no label")
}

// The test stands in for cert-manager: it declares its kinds, and fills the Secret.
func TestCertificateFromCertManagerAndHostOptions(t *testing.T) {
	e := newEnv(t)
	for _, kind := range []string{"Certificate", "Issuer"} {
		e.ok(e.Apply(e.ctx, e.namespace, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.cert-manager.io},
			spec: {group: cert-manager.io, scope: Namespaced, names: {kind: %[1]s, plural: %[2]ss}, versions: [{name: v1, served: true, storage: true,
			schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind, strings.ToLower(kind))))
	}
	const secrets = "/api/v1/namespaces/" + cluster.Namespace + "/secrets"
	var issued struct{ Data map[string]string }
	e.ok(e.Get(e.ctx, secrets+"/corral-scheduler-tls", &issued))
	// Without this, helm would delete the Secret that the chart no longer has.
	keep := func(policy any) {
		e.ok(e.Do(e.ctx, http.MethodPatch, secrets+"/corral-scheduler-tls", object{"metadata": object{"annotations": object{"helm.sh/resource-policy": policy}}}, nil))
	}
	keep("keep")
	e.afterwards(func() { keep(nil) })
	e.upgrade(object{"webhook": object{"certManager": object{"enabled": true}}, "hostNetwork": true, "daemon": object{"hostTuning": true}})
	require.Contains(t, e.inCorral("get", "certificate", "corral-scheduler", "-o", "json"), "corral-scheduler.corral-system.svc")
	var after struct{ Data map[string]string }
	e.ok(e.Get(e.ctx, secrets+"/corral-scheduler-tls", &after))
	require.Equal(t, issued, after)
	e.grant(e.run(exclusivePod("db")), "app", 1)
}

func TestWebhookCanInsertTheStarter(t *testing.T) {
	e := newEnv(t)
	exclusive, shared := e.useCPUPooler()
	values, err := e.Helm(e.ctx, "get", "values", cluster.Release, "--namespace", cluster.Namespace, "--output=json")
	e.ok(err)
	e.ok(e.Install(e.ctx, strings.Replace(values, `"cpuPooler":{`, `"cpuPooler":{"insertStarter":true,`, 1)))
	manifest := podOf("router", object{"nokia.k8s.io/cpus": `[{"container": "app", "processes": [
		{"process": "/probe", "args": ["named", "forwarder"], "pool": "exclusive-pool", "cpus": 1},
		{"process": "/probe", "args": ["named", "control"], "pool": "shared-pool", "cpus": 100}]}]`,
	}, pooled(object{"nokia.k8s.io/exclusive-pool": "1", "nokia.k8s.io/shared-pool": "100"}))
	e.eventually(func() error {
		var admitted string
		err := e.Do(e.ctx, http.MethodPost, e.path("pods?dryRun=All"), manifest, &admitted)
		return cmp.Or(err, equal("the starter is inserted", strings.Contains(admitted, "process-starter"), true))
	})
	got := map[string]string{}
	for _, process := range e.started(e.run(manifest), "app", 2) {
		got[process.Name] = process.cpus().String()
	}
	require.Equal(t, map[string]string{"forwarder": exclusive.String(), "control": shared.String()}, got)
}
