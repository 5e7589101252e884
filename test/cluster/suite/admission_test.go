//go:build cluster

package suite

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
)

// exclusiveResource is that of the built-in pool.
const exclusiveResource = "corral.nri.io/exclusive"

// dryRun asks what would become of a new pod.
func (e *env) dryRun(manifest object, admitted *pod) error {
	if admitted == nil {
		admitted = &pod{}
	}
	return e.Do(e.ctx, http.MethodPost, e.path("pods?dryRun=All"), manifest, admitted)
}

// withUnits returns the container "app" with one unit of a resource.
func withUnits(resource, cpu string) object {
	app := container("app", cpu)
	app.at("resources", "limits")[resource] = "1"
	return app
}

// waitCounted waits until the webhook gives a pod units of the built-in pool, or a quota denies it for them.
func (e *env) waitCounted() {
	e.t.Helper()
	e.eventually(func() error {
		var admitted pod
		err := e.dryRun(exclusivePod("counted"), &admitted)
		if err != nil && strings.Contains(err.Error(), "exceeded quota") {
			return nil
		}
		if err != nil {
			return err
		}
		return equal("it has units", admitted.Spec.Containers[0].Resources.Requests[exclusiveResource] != "", true)
	})
}

// writeBadPools is writePools past the webhook's check, as while the webhook is down.
func (e *env) writeBadPools(files object) {
	e.t.Helper()
	setCondition := func(condition object) {
		patch := object{"webhooks": []object{{"name": "pools.corral.nri.io", "matchConditions": []object{condition}}}}
		e.kubectl("patch", "validatingwebhookconfiguration/corral", "--patch", patch.String())
	}
	setCondition(object{"name": "off", "expression": "false"})
	defer setCondition(object{"name": "off", "$patch": "delete"})
	e.eventually(func() error {
		var current object
		e.ok(e.Get(e.ctx, poolsPath, &current))
		return e.Do(e.ctx, http.MethodPut, poolsPath, current.with("data", files), nil)
	})
}

func TestPodWaitsForRoomInACountedPoolThatBorrows(t *testing.T) {
	e := newEnv(t)
	const pools = "pools: {exclusive: {type: exclusive, counted: true, allowUnrequested: true}}"
	e.usePools("counted.yaml", object{"counted.yaml": pools})
	room := e.host.Without(e.host.Cores[0]).Size()
	e.waitAllocatable(exclusiveResource, room)
	e.waitCounted()
	takesAll := annotate("{pool: exclusive, cpus: " + strconv.Itoa(room) + "}")
	first := e.run(podOf("first", takesAll, container("app", "100m")))

	second := e.create(podOf("second", takesAll, container("app", "100m")))
	e.event("Pod", second, "FailedScheduling", "Insufficient "+exclusiveResource)
	require.Empty(t, e.pod(second).Spec.NodeName)
	e.remove(first)
	e.grant(second, "app", room)
}

func TestPinnedPodAvoidsANodeWithoutCorral(t *testing.T) {
	e := newEnv(t)
	e.addNode("bare")
	forBare := func(manifest object) object {
		manifest.at("spec")["tolerations"] = []object{{"operator": "Exists"}}
		term := object{"matchFields": []object{{"key": "metadata.name", "operator": "In", "values": []string{"bare"}}}}
		required := manifest.at("spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
		required["nodeSelectorTerms"] = []object{term}
		manifest.at("spec")["terminationGracePeriodSeconds"] = 0
		return manifest
	}
	web := e.create(forBare(sharedPod("web")))
	e.eventually(func() error { return equal("the node", e.pod(web).Spec.NodeName, "bare") })
	db := e.create(forBare(exclusivePod("db")))
	e.event("Pod", db, "FailedScheduling", "node affinity")
	require.Empty(t, e.pod(db).Spec.NodeName)

	named := exclusivePod("named")
	named.at("spec")["nodeName"] = "bare"
	require.ErrorContains(t, e.dryRun(named, nil), "corral places no containers")
}

func TestTypoInThePoolsFailsTheUpgrade(t *testing.T) {
	e := newEnv(t)
	before := e.inCorral("get", "configmap/corral-pools", "--output=jsonpath={.data}")
	const typo = "pools: {rt: {type: exclusive, namespace: [trading]}}"
	values, err := e.Save(object{"pools": object{"pools.yaml": typo}}.String())
	e.ok(err)
	e.restoreInstall()
	_, err = e.Helm(e.ctx, "upgrade", cluster.Release, e.Chart(), "--namespace", cluster.Namespace,
		"--reuse-values", "--values", values, "--force-conflicts") // Earlier tests have written the ConfigMap.
	require.ErrorContains(t, err, "denied the request")
	require.ErrorContains(t, err, `did you mean "namespaces"?`)
	require.Equal(t, before, e.inCorral("get", "configmap/corral-pools", "--output=jsonpath={.data}"))
}

func TestWebhookWithoutPoolsAdmitsNoPinnedPod(t *testing.T) {
	e := newEnv(t)
	e.usePools("good.yaml", object{"good.yaml": "pools: {}"})
	e.writeBadPools(object{"good.yaml": "pols: {}"})
	e.inCorral("delete", "pods", "--selector=app.kubernetes.io/component=scheduler")
	e.eventually(func() error {
		err := e.dryRun(exclusivePod("db"), nil)
		if err == nil {
			return errors.New("the pod is admitted")
		}
		if strings.Contains(err.Error(), "no valid pool file") {
			return nil
		}
		return err
	})
	e.ok(e.dryRun(sharedPod("web"), nil))

	e.writePools(object{"good.yaml": "pools: {}"})
	e.ok(e.WaitCorral(e.ctx))
}

func TestAnnotationThatDoesNothingWarnsAtApply(t *testing.T) {
	e := newEnv(t)
	outside := deploymentOf(sharedPod("outside"))
	outside.at("metadata")["annotations"] = annotate("exclusive")
	fractional := podOf("fractional", object{"corral.nri.io/pod": "exclusive"}, container("app", "500m"))
	for warning, manifest := range map[string]object{
		"does nothing on a Deployment": outside,
		"pins no container":            fractional,
	} {
		file, err := e.Save(manifest.String())
		e.ok(err)
		_, err = e.try("apply", "--dry-run=server", "--warnings-as-errors", "--filename", file)
		require.ErrorContains(t, err, warning)
	}
}
