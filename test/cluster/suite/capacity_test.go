//go:build cluster

package suite

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPodWaitsForRoomInItsPool(t *testing.T) {
	e := newEnv(t)
	pool := e.useFixedPool()
	first := e.run(e.fixedPod("first"))
	require.Equal(t, strconv.Itoa(pool.Size()), e.pod(first).Spec.Containers[0].Resources.Requests[tickets])

	second := e.create(e.fixedPod("second"))
	e.event("Pod", second, "FailedScheduling", "Insufficient "+tickets)
	require.Equal(t, "Pending", e.pod(second).Status.Phase)
	require.Empty(t, e.pod(second).Spec.NodeName)

	e.remove(first)
	e.waitRunning(second)
	require.Equal(t, pool.String(), e.grant(second, "app", pool.Size()).String())
}

func TestResourceQuotaCountsAPool(t *testing.T) {
	e := newEnv(t)
	size := strconv.Itoa(e.useFixedPool().Size())
	e.kubectl("create", "quota", "cpus", "--hard", "requests."+tickets+"="+size)
	waitUsed := func(want string) {
		e.eventually(func() error {
			var quota struct {
				Status struct{ Used map[string]string }
			}
			e.ok(e.Get(e.ctx, e.path("resourcequotas", "cpus"), &quota))
			return equal("the quota's use", quota.Status.Used["requests."+tickets], want)
		})
	}
	waitUsed("0")
	e.run(e.fixedPod("first"))
	waitUsed(size)

	err := e.Do(e.ctx, http.MethodPost, e.path("pods"), e.fixedPod("second"), nil)
	require.ErrorContains(t, err, "exceeded quota")
	require.ErrorContains(t, err, tickets)
}

func TestNamedSharedPoolIsCountedInHundredths(t *testing.T) {
	e := newEnv(t)
	pool := e.host.Cores[1]
	e.usePools("web.yaml", object{"web.yaml": fmt.Sprintf("pools: {web: {type: shared, cpus: %q}}", pool)})
	e.waitAllocatable("corral.nri.io/web", 100*pool.Size())

	web := e.run(podOf("web", annotate("web"), container("app", "250m")))
	require.Equal(t, "25", e.pod(web).Spec.Containers[0].Resources.Requests["corral.nri.io/web"])
	require.Equal(t, pool.String(), e.first(web, "app").cpus().String())
}

// restartKubelet returns once the new kubelet knows of rt again.
func (e *env) restartKubelet() {
	e.t.Helper()
	e.ok(e.StopKubelet(e.ctx))
	e.ok(e.StartKubelet(e.ctx))
	e.eventually(func() error {
		var metrics string
		if err := e.Get(e.ctx, nodePath+"/proxy/metrics", &metrics); err != nil {
			return err
		}
		registered := fmt.Sprintf("kubelet_device_plugin_registration_total{resource_name=%q}", tickets)
		return equal("registered", strings.Contains(metrics, registered), true)
	})
	e.waitAllocatable(tickets, e.host.Cores[1].Size())
}

func TestDevicePluginSurvivesAKubeletRestart(t *testing.T) {
	e := newEnv(t)
	pool := e.useFixedPool()
	before := e.run(e.fixedPod("before"))

	e.restartKubelet()
	e.requireOn(before, "app", pool)
	e.requireNoRestart(before)

	e.remove(before)
	after := e.run(e.fixedPod("after"))
	require.Equal(t, pool.String(), e.grant(after, "app", pool.Size()).String())
}
