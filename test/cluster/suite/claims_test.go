//go:build cluster

package suite

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
)

func TestClaims(t *testing.T) {
	long(t, "it turns the driver on and off")
	e := newEnv(t)
	core := e.host.Cores[1]
	device, err := cluster.CPUDeviceOf(core.List()[0])
	e.ok(err)
	e.ok(e.CheckCPUDevices(e.ctx, nil))
	e.afterwards(func() { e.waitCPUDevices(nil) })
	pools := fmt.Sprintf("pools:\n  claims: {type: exclusive, cpus: %q, dra: true}\n", core)
	e.usePools("claims.yaml", object{"claims.yaml": pools})
	e.waitCPUDevices(map[string]int{device: core.Size()})
	e.ok(e.CreateClaimTemplate(e.ctx, e.namespace, cluster.ClaimTemplate{Name: "cores", CPUs: core.Size()}))

	// The webhook follows the pool file on its own.
	e.eventually(func() error {
		err := e.Do(e.ctx, http.MethodPost, e.path("pods?dryRun=All"), claimant("short", container("app", "100m")), nil)
		return equal("denied", err != nil, true)
	})
	err = e.Do(e.ctx, http.MethodPost, e.path("pods"), claimant("short", container("app", "100m")), nil)
	require.ErrorContains(t, err, "the pod's CPU request is")

	pair := e.run(claimant("pair", container("app", strconv.Itoa(core.Size())), container("helper", "0")))
	require.Equal(t, core.String(), e.grant(pair, "app", core.Size()).String())
	require.Equal(t, core.String(), e.grant(pair, "helper", core.Size()).String())
	e.remove(pair)

	next := e.run(claimant("next", container("app", strconv.Itoa(core.Size()))))
	require.Equal(t, core.String(), e.grant(next, "app", core.Size()).String())
	agent := e.residentMiB("agent")
	t.Logf("resident memory: agent %.1f MiB", agent)
	require.Less(t, agent, 48.0)
}

func (e *env) waitCPUDevices(want map[string]int) {
	e.t.Helper()
	e.eventually(func() error { return e.CheckCPUDevices(e.ctx, want) })
}

// claimant is a pod whose containers share one claim from the template "cores".
func claimant(name string, containers ...object) object {
	for _, c := range containers {
		c.at("resources")["claims"] = []object{{"name": "cores"}}
	}
	pod := podOf(name, nil, containers...)
	pod.at("spec")["resourceClaims"] = []object{{"name": "cores", "resourceClaimTemplateName": "cores"}}
	return pod
}
