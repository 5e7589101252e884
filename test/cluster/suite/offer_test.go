//go:build cluster

package suite

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/lab"
)

const (
	koordinatorConfig = "slo-controller-config"
	// koordinatorOffer is generousOffer in Koordinator's words.
	koordinatorOffer = `{"enable": true, "cpuReclaimThresholdPercent": 1000, "memoryReclaimThresholdPercent": 300,
		"metricAggregateDurationSeconds": 1, "metricReportIntervalSeconds": 1}`
)

func koordinatorConfigMap(keys object) object {
	return object{"metadata": object{"name": koordinatorConfig}, "data": keys}
}

// useKoordinator makes Koordinator's ConfigMap for the length of the test.
func (e *env) useKoordinator(keys object) {
	e.t.Helper()
	e.ok(e.Do(e.ctx, http.MethodPost, configMaps, koordinatorConfigMap(keys), nil))
	e.afterwards(func() {
		// Deleting it would leave its last settings in force.
		e.writeKoordinator(nil)
		e.waitOffer(false)
		e.ok(e.Do(e.ctx, http.MethodDelete, configMaps+"/"+koordinatorConfig, nil, nil))
	})
}

func (e *env) writeKoordinator(keys object) {
	e.t.Helper()
	e.ok(e.Do(e.ctx, http.MethodPut, configMaps+"/"+koordinatorConfig, koordinatorConfigMap(keys), nil))
}

// createSample makes another project's sample pod with the lab's image, for the stock scheduler.
// It returns no name if the samples are not there.
func (e *env) createSample(file string) string {
	e.t.Helper()
	text, err := os.ReadFile(filepath.Join(e.Repo, "..", "shared", "samples", file))
	if errors.Is(err, os.ErrNotExist) {
		return ""
	}
	e.ok(err)
	var manifest object
	e.ok(yaml.Unmarshal([]byte(strings.ReplaceAll(string(text), "{{.BusyBoxImage}}", "none")), &manifest))
	spec := manifest["spec"].(map[string]any)
	app := spec["containers"].([]any)[0].(map[string]any)
	app["image"] = lab.Image
	delete(app, "command")
	delete(spec, "schedulerName")
	delete(manifest["metadata"].(map[string]any), "namespace")
	return e.create(manifest)
}

func testOffer(t *testing.T) {
	e := newEnv(t)
	pods := []struct {
		title, name, resource string
		request, limit        lab.MilliCPU
		mebibytes             int64
	}{
		{"Koordinator", e.create(koordinatorPod("koordinator", 500, 96)), batchCPU, 500, 500, 96},
		{"Katalyst", e.create(katalystPod("katalyst", 250, 64)), reclaimedCPU, 250, 250, 64},
		{"Koordinator's sample", e.createSample("koordinator/be-demo.yaml"), batchCPU, 25, 50, 128},
		{"Katalyst's sample", e.createSample("katalyst/reclaimed-normal-pod.yaml"), reclaimedCPU, 2000, 2000, 1024},
	}
	for _, p := range pods {
		if p.name != "" {
			e.event("Pod", p.name, "FailedScheduling", "Insufficient "+p.resource)
			require.Equal(t, "Pending", e.pod(p.name).Status.Phase)
		}
	}

	e.useKoordinator(object{"colocation-config": koordinatorOffer})
	e.waitOffer(true)
	for _, p := range pods {
		t.Run(p.title, func(t *testing.T) {
			if p.name == "" {
				t.Skip("../shared/samples is missing")
			}
			e := *e
			e.t = t
			e.waitRunning(p.name)
			e.waitBatchLimits(p.name, p.request, p.limit, p.mebibytes)
		})
	}

	e.writeKoordinator(object{"colocation-config": `{"enable": false}`})
	e.waitOffer(false)
	e.waitNoRoom(batchCPU)
	e.requireNoRestart(pods[0].name)
}

// Each step also changes the other key, and so knows when the daemon has seen the bad one.
func testBadKey(t *testing.T) {
	e := newEnv(t)
	// A budget of one percent suppresses on any machine.
	const suppress = `{"clusterStrategy": {"enable": true, "cpuSuppressPolicy": "cfsQuota",
		"cpuSuppressThresholdPercent": 1, "memoryEvictThresholdPercent": 100}}`
	e.useKoordinator(object{"colocation-config": koordinatorOffer})
	e.waitOffer(true)
	job := e.run(koordinatorPod("job", 1000, 64))
	e.waitBatchLimits(job, 1000, 1000, 64)
	pid := e.mainPid(job)
	suppressed := func() error { return checkQuota(pid, func(quota int64) bool { return quota > 0 && quota < 100_000 }) }
	if e.host.CPUs.Size() >= 100 {
		t.Skip("one percent of this machine is more than the pod's limit")
	}

	e.writeKoordinator(object{"colocation-config": `{"enable": "no"}`, "resource-threshold-config": suppress})
	require.Equal(t, "Warning", e.event("Node", cluster.Node, "ColocationCfgUnmarshalFailed", "").Type)
	e.eventually(suppressed)
	require.Positive(t, e.waitStatus(func(status) error { return nil }).Colocation.Offer.MilliCPU)
	e.waitOffer(true)

	e.writeKoordinator(object{"resource-threshold-config": `{"clusterStrategy": `})
	require.Equal(t, "Warning", e.event("Node", cluster.Node, "SLOCfgUnmarshalFailed", "").Type)
	e.waitOffer(false)
	e.ok(suppressed())

	e.writeKoordinator(nil)
	e.waitBatchLimits(job, 1000, 1000, 64)
}
