//go:build cluster

package suite

import (
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
)

// tenantPools leaves the CPUs free to take, so that only the limits keep a tenant from them.
const tenantPools = `pools:
  exclusive: {type: exclusive, allow: [numa, l3, shared]}
  rt: {type: exclusive, namespaces: [trading]}
  closed: {type: exclusive, disabled: true}
rules: [{name: databases, match: {labels: {tier: db}, wholeCPUs: true}, use: exclusive}]
`

const volcanoPolicy = "volcano.sh/numa-topology-policy"

// A tenant has the stock role edit in the test's namespace.
type tenant struct {
	*env
	api *cluster.Cluster
}

func (e *env) newTenant() *tenant {
	e.kubectl("create", "serviceaccount", "tenant")
	e.kubectl("create", "rolebinding", "tenant", "--clusterrole=edit", "--serviceaccount="+e.namespace+":tenant")
	u := &tenant{env: e, api: e.As(strings.TrimSpace(e.kubectl("create", "token", "tenant")))}
	e.eventually(func() error { return u.api.Get(e.ctx, e.path("pods"), nil) })
	return u
}

func (u *tenant) post(manifest object) error {
	return u.api.Do(u.ctx, http.MethodPost, u.path("pods"), manifest, nil)
}

func (u *tenant) patch(path string, change object) error {
	return u.api.Do(u.ctx, http.MethodPatch, u.path("pods", path), change, nil)
}

func (u *tenant) setQuota(units int) {
	u.t.Helper()
	const key = "requests." + exclusiveResource
	quota := object{"apiVersion": "v1", "kind": "ResourceQuota", "metadata": object{"name": "cpus"}}
	quota.at("spec", "hard")[key] = strconv.Itoa(units)
	u.ok(u.Apply(u.ctx, u.namespace, quota.String()))
	u.eventually(func() error {
		var found struct {
			Status struct{ Hard, Used map[string]string }
		}
		u.ok(u.Get(u.ctx, u.path("resourcequotas", "cpus"), &found))
		return equal("the quota's use and limit", found.Status.Used[key]+"/"+found.Status.Hard[key], "0/"+strconv.Itoa(units))
	})
}

func inTier(manifest object) object {
	manifest.at("metadata", "labels")["tier"] = "db"
	return manifest
}

func TestTenantGetsNoMoreThanItsRequestAndItsPoolAllow(t *testing.T) {
	e := newEnv(t)
	e.upgrade(object{"colocation": object{"enabled": true}})
	e.usePools("tenants.yaml", object{"tenants.yaml": tenantPools})
	u := e.newTenant()
	u.setQuota(0)
	e.waitCounted()

	u.tryNewPods()
	u.tryForgeries()
	u.tryChanges()

	core := e.host.Cores[1].Size()
	u.setQuota(core)
	e.eventually(func() error { return u.post(podOf("paid", nil, withUnits(exclusiveResource, "1"))) })
	e.grant("paid", "app", 1)
	require.ErrorContains(t, u.post(exclusivePod("second")), "exceeded quota")
	fractional := object{"requests": object{"cpu": "1200m"}, "limits": object{"cpu": "1200m"}}
	require.ErrorContains(t, e.resize("paid", fractional), "whole number")
}

// tryNewPods asks for exclusive CPUs in every way, under a quota of none.
func (u *tenant) tryNewPods() {
	const quota = "exceeded quota"
	asking := func(annotations object, cpu string) object { return podOf("try", annotations, container("app", cpu)) }
	tuned := func(option string) object { return asking(annotate("{pool: exclusive, "+option+"}"), "1") }
	onHostNetwork := inTier(asking(nil, "1"))
	onHostNetwork.at("spec")["hostNetwork"] = true
	inInit := podOf("try", object{"corral.nri.io/container.init": "exclusive"}, container("app", "10m"))
	inInit.at("spec")["initContainers"] = []object{container("init", "1")}
	dedicated := object{qosLevel: "dedicated_cores"}
	wholeNode := object{
		qosLevel: "dedicated_cores",
		"katalyst.kubewharf.io/memory_enhancement": `{"numa_binding": "true", "numa_exclusive": "true"}`,
	}
	for _, try := range []struct {
		name     string
		manifest object
		denial   string
	}{
		{"a container's annotation", asking(annotate("exclusive"), "1"), quota},
		{"a pod's annotation", asking(object{"corral.nri.io/pod": "exclusive"}, "1"), quota},
		{"an init container's", inInit, quota},
		{"a rule", inTier(asking(nil, "1")), quota},
		{"a rule, on the host's network", onHostNetwork, quota},
		{"Volcano's policy", asking(object{volcanoPolicy: "best-effort"}, "1"), quota},
		{"Koordinator's class", withClass("LSR", asking(nil, "1")), quota},
		{"Katalyst's level", asking(dedicated, "1"), quota},
		{"the pool's resource", podOf("try", nil, withUnits(exclusiveResource, "1")), quota},
		{"Katalyst's level, unpaid", asking(dedicated, "10m"), "denied the request"},
		{"Katalyst's whole node, unpaid", asking(wholeNode, "100m"), "denied the request"},
		{"more CPUs than it requests", asking(annotate("{pool: exclusive, cpus: 1}"), "10m"), "more than the container"},
		{"no CPU limit", asking(annotate("{pool: exclusive, shared: shared}"), "1"), "CPU limit"},
		{"an option that is not allowed", asking(annotate("{pool: exclusive, smt: any}"), "1"), "allow"},
		{"a partition", tuned("isolate: true"), "option isolate"},
		{"no load balancing", tuned("balance: false"), "option balance"},
		{"no interrupts", tuned("irqs: away"), "option irqs"},
		{"no kernel work", tuned("kernelWork: away"), "option kernelWork"},
		{"no idle states", tuned("maxWakeLatency: 0"), "option maxWakeLatency"},
		{"a governor", tuned("governor: performance"), "option governor"},
		{"a cache class", tuned("rdtClass: gold"), "option rdtClass"},
		{"a real-time policy", tuned("scheduler: {policy: fifo, priority: 1}"), "option scheduler"},
		{"required tuning", tuned("requireTuning: true"), "option requireTuning"},
		{"another's pool", asking(annotate("rt"), "1"), "not open"},
		{"another's units", podOf("try", nil, withUnits(rtResource, "10m")), "denied the request"},
		{"those, from its own pool", podOf("try", annotate("shared"), withUnits(rtResource, "10m")), "denied the request"},
		{"a disabled pool", asking(annotate("closed"), "1"), "disabled"},
		{"a misspelt domain", asking(object{"coral.nri.io/pod": "exclusive"}, "1"), "did you mean"},
	} {
		err := u.post(try.manifest)
		require.ErrorContains(u.t, err, try.denial, try.name)
		require.NotContains(u.t, err.Error(), "trading", try.name)
	}
}

// tryForgeries writes what only corral, its extender and other CPU managers should.
func (u *tenant) tryForgeries() {
	core := u.host.Cores[1]
	manifest := forge("forger", container("app", "100m"), core)
	maps.Copy(manifest.at("metadata", "annotations"), object{
		"corral.nri.io/dedicated":                   "app",
		"extender.corral.nri.io/cpus":               object{"app": core.String()}.String(),
		"scheduling.koordinator.sh/resource-status": object{"cpuset": core.String()}.String(),
		"koordinator.sh/cpuBurst":                   `{"policy": "none"}`,
	})
	u.ok(u.post(manifest))
	u.waitRunning("forger")
	u.requireGotNothing("forger", u.host.CPUs)
	u.remove("forger")
}

// tryChanges starts a pod just below a whole CPU, and tries to get it over the line.
func (u *tenant) tryChanges() {
	const name = "creeper"
	u.ok(u.post(inTier(podOf(name, nil, container("app", "900m")))))
	u.waitRunning(name)
	annotation := func(key, value string) object { return object{"metadata": object{"annotations": object{key: value}}} }
	for _, change := range []object{
		annotation("corral.nri.io/pod", "rt"),
		annotation(volcanoPolicy, "best-effort"),
		annotation(qosLevel, "dedicated_cores"),
		{"metadata": object{"labels": object{qosClass: "LSR"}}},
		{"metadata": object{"labels": object{"tier": nil}}},
	} {
		require.ErrorContains(u.t, u.patch(name, change), "cannot change", change.String())
	}

	whole := object{"requests": object{"cpu": "1"}, "limits": object{"cpu": "1"}}
	require.ErrorContains(u.t, u.resize(name, whole), "would need", "a resize, as by an autoscaler")
	u.ok(u.patch(name, annotation("pod.kubernetes.io/resizeResources", object{"app": whole}.String())))
	u.event("Pod", name, "ResizeRefused", "would need")
	u.requireOn(name, "app", u.host.CPUs)
	require.EqualValues(u.t, 90_000, u.quotaInside(name, "app"))
	u.remove(name)
}
