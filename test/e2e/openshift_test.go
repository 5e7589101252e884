package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
)

// These tests use only the annotations that change nothing outside the pod's own cgroups.

// guaranteed runs a pod of one container that is limited to one CPU.
func (n *node) guaranteed(spec lab.PodSpec) *lab.Container {
	n.t.Helper()
	spec.Request = lab.CPU
	spec.Limit = lab.CPU
	return n.run(n.pod(spec), "app", lab.Resources{Request: lab.CPU, Limit: lab.CPU})
}

func TestOpenShiftsAnnotationsWorkOnContainerd(t *testing.T) {
	n := emptyNode(t)
	n.skipOnCRIO("the runtime is CRI-O")
	n.writePools("dialects: [openshift]\npools: {exclusive: {type: exclusive, allowUnrequested: true}}\n")
	n.startRuntime()
	n.startCorral("--config", n.Path(poolFile))
	web := n.shared("web")

	mixed := n.guaranteed(lab.PodSpec{
		Name:        "du",
		Annotations: map[string]string{"cpu-quota.crio.io": "disable", "cpu-shared.crio.io/app": "enable"},
	})
	env := n.first(mixed).Env
	grant, err := cpuset.Parse(env["OPENSHIFT_ISOLATED_CPUS"])
	require.NoError(t, err)
	n.requireGrant(grant, 1)
	shared := n.host.Without(grant)
	require.Equal(t, shared.String(), env["OPENSHIFT_SHARED_CPUS"])
	require.Equal(t, shared.Union(grant).String(), n.firstCPUs(mixed).String())
	require.EqualValues(t, cgroup.Unlimited, n.quota(mixed))
	n.requireOn(shared, web)
}

func TestCRIOsOwnHookActsOnAGrant(t *testing.T) {
	n := emptyNode(t)
	if n.CRIO == "" {
		t.Skip("LAB_CRIO is not set")
	}
	n.writePools("dialects: [openshift]\n")
	n.startRuntime()
	n.startCorral("--config", n.Path(poolFile))
	web := n.shared("web")

	du := n.guaranteed(lab.PodSpec{
		Name:           "du",
		Annotations:    map[string]string{"cpu-quota.crio.io": "disable"},
		RuntimeHandler: "lab", // CRI-O runs no hook for a pod that names none
	})
	log, err := n.RuntimeLog()
	require.NoError(t, err)
	require.Contains(t, log, "Disable cpu cfs quota for container", "the hook did not run")
	grant := n.firstCPUs(du)
	n.requireGrant(grant, 1)
	n.requireOn(n.host.Without(grant), web)
	require.EqualValues(t, cgroup.Unlimited, n.quota(du), "the container")
	require.EqualValues(t, cgroup.Unlimited, n.podQuota(du.Pod), "its pod")
	status, err := n.Status(t.Context())
	require.NoError(t, err)
	require.Zero(t, status.Repairs, "corral undid what the hook wrote")

	require.NoError(t, du.Pod.Remove(t.Context()))
	n.eventuallyOn(n.host.CPUs, web)
}
