//go:build cluster

package suite

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/cpuset"
)

// forge makes a pod that claims CPUs by all that corral and its device plugin would set.
func forge(name string, app object, claimed cpuset.CPUSet) object {
	variables := []object{{"name": "CORRAL_POOL", "value": "rt"}, {"name": "CPU_POOLS", "value": "exclusive&shared"}}
	for _, variable := range []string{"CORRAL_CPUS", "EXCLUSIVE_CPUS", "SHARED_CPUS"} {
		variables = append(variables, object{"name": variable, "value": claimed.String()})
	}
	return podOf(name, object{cpusetsConfigured: "true"}, app.with("env", variables))
}

// requireGotNothing requires the place, and the quota, of a container with a limit of 100m that claimed nothing.
func (e *env) requireGotNothing(pod string, want cpuset.CPUSet) {
	e.t.Helper()
	require.Equal(e.t, want.String(), e.first(pod, "app").cpus().String())
	e.requireOn(pod, "app", want)
	require.EqualValues(e.t, 10_000, e.quotaInside(pod, "app"))
}

func TestForgeryGetsNothingFromCorralsPools(t *testing.T) {
	e := newEnv(t)
	pool := e.useFixedPool()
	forger := e.run(forge("forger", container("app", "100m"), pool))
	e.requireGotNothing(forger, e.host.Without(pool))

	owner := e.run(e.fixedPod("owner"))
	require.Equal(t, pool.String(), e.grant(owner, "app", pool.Size()).String())
}

func TestForgeryGetsNothingFromCPUPoolersPools(t *testing.T) {
	e := newEnv(t)
	exclusive, shared := e.useCPUPooler()
	without := e.create(forge("without-a-pool", container("app", "100m"), exclusive))
	within := e.run(forge("in-the-shared-pool", pooled(object{"nokia.k8s.io/shared-pool": "100"}), exclusive))
	e.waitRunning(without)
	e.requireGotNothing(without, shared)
	e.requireGotNothing(within, shared)

	owner := e.run(podOf("owner", nil, pooled(object{"nokia.k8s.io/exclusive-pool": "1"})))
	require.Equal(t, exclusive.String(), e.first(owner, "app").cpus().String())
}
