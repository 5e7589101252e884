//go:build cluster

package suite

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
)

const requiredPlugins = "required-plugins.noderesource.dev/pod"

func TestMisspeltAnnotationFailsAtApply(t *testing.T) {
	e := newEnv(t)
	for _, mistake := range []struct {
		annotations object
		fix         string
	}{
		{annotate("exclusiv"), `"exclusive"`},
		{annotate("{pool: exclusive, nuna: single}"), `"numa"`},
		{object{"corral.nri.io/contaner.app": "exclusive"}, "corral.nri.io/container.app"},
	} {
		pod := podOf("db", mistake.annotations, container("app", "1"))
		for _, manifest := range []object{pod, deploymentOf(pod)} {
			err := e.Apply(e.ctx, e.namespace, manifest.String())
			require.ErrorContains(t, err, "denied the request", "%s with %s", manifest["kind"], mistake.annotations)
			require.ErrorContains(t, err, mistake.fix)
		}
	}
	require.Empty(t, e.podsOf(e.namespace, ""))
}

func TestAnnotationsOfARunningPodCannotChange(t *testing.T) {
	e := newEnv(t)
	web := e.run(podOf("web", nil, container("app", "1")))
	for _, change := range []string{
		"corral.nri.io/container.app=exclusive",
		`extender.corral.nri.io/cpus={"app":"0-8191"}`,
		"nokia.k8s.io/cpus=[]",
	} {
		_, err := e.try("annotate", "--overwrite", "pod", web, change)
		require.ErrorContains(t, err, "denied the request", change)
	}
	e.kubectl("annotate", "pod", web, "example.com/note=anything")
}

func TestWebhookDownBlocksNoOtherPod(t *testing.T) {
	e := newEnv(t)
	e.afterwards(func() {
		e.inCorral("scale", "deployment/corral-scheduler", "--replicas=1")
		e.ok(e.WaitCorral(e.ctx))
	})
	e.inCorral("scale", "deployment/corral-scheduler", "--replicas=0")
	e.eventually(func() error {
		webhooks := e.podsOf(cluster.Namespace, "app.kubernetes.io/component=scheduler")
		return equal("the number of webhook pods", len(webhooks), 0)
	})

	e.ok(e.Apply(e.ctx, e.namespace, deploymentOf(sharedPod("web")).String()))
	plain := e.run(podOf("plain", object{"example.com/note": "anything"}, container("app", "100m")))
	require.Equal(t, "shared", e.first(plain, "app").Env["CORRAL_POOL"])
	e.kubectl("rollout", "status", "deployment/web")

	e.kubectl("label", "pod", plain, "role=leader")
	e.ok(e.dryRun(withClass("LS", sharedPod("unlisted")), nil))

	for _, asks := range []object{exclusivePod("pinned"), podOf("units", nil, withUnits(rtResource, "100m"))} {
		require.ErrorContains(t, e.dryRun(asks, nil), "failed calling webhook")
	}
}
