//go:build cluster

package suite

import (
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/lab/cgroup"
)

func TestUpgradeMovesNoCPU(t *testing.T) {
	e := newEnv(t)
	web := e.create(podOf("web", nil, container("web", "100m")))
	db := e.run(exclusivePod("db"))
	e.waitRunning(web)
	grant := e.grant(db, "app", 1)
	watches := map[string]*cgroup.Watch{}
	for _, name := range []string{"app", "web"} {
		watch, err := cgroup.WatchCPUsOf(e.pidOf(e.containerID(e.namespace, name, "")))
		e.ok(err)
		defer func() { e.ok(watch.Close()) }()
		watches[name] = watch
	}
	old := e.containerID(cluster.Namespace, "corral", "")

	e.upgrade(object{"podAnnotations": object{"example.com/revision": "2"}})

	require.NotEqual(t, old, e.containerID(cluster.Namespace, "corral", ""))
	require.Contains(t, e.inCorral("logs", "ds/corral"), "asking it to hand over")
	explanation := e.inCorral("exec", "ds/corral", "-c", "corral", "--", "corral", "explain", e.namespace+"/db")
	require.Contains(t, explanation, "exclusive")
	e.requireOn(db, "app", grant)
	e.requireOn(web, "web", e.host.Without(grant))
	e.requireNoRestart(db)
	for name, watch := range watches {
		written, err := watch.Written()
		e.ok(err)
		require.False(t, written, "the cpuset of %s was written", name)
	}
}

func TestANodeThatIsDownHoldsUpNoOther(t *testing.T) {
	long(t, "it takes two rollouts")
	e := newEnv(t)
	db := e.run(exclusivePod("db"))
	e.restoreInstall()
	e.addNode("down")
	// Its pod was ready when the node went, so its successor keeps one of the rollout's places for ever.
	e.eventually(func() error {
		for _, p := range e.podsOf(cluster.Namespace, daemonPods) {
			if p.Spec.NodeName == "down" {
				ready := object{"status": object{"phase": "Running", "conditions": []object{{"type": "Ready", "status": "True"}}}}
				return e.Do(e.ctx, http.MethodPatch, corralPods+"/"+p.Metadata.Name+"/status", ready, nil)
			}
		}
		return errors.New("the node has no pod of corral's")
	})
	e.inCorral("rollout", "status", "daemonset/corral")

	old := e.containerID(cluster.Namespace, "corral", "")
	_, err := e.Helm(e.ctx, "upgrade", cluster.Release, e.Chart(), "--namespace", cluster.Namespace,
		"--reuse-values", "--set-string=podAnnotations.revision=2")
	e.ok(err)
	e.containerID(cluster.Namespace, "corral", old)
	e.eventually(func() error {
		upgraded := 0
		for _, p := range e.podsOf(cluster.Namespace, daemonPods) {
			if p.Metadata.Annotations["revision"] == "2" {
				upgraded++
			}
		}
		return equal("the number of new pods", upgraded, 2)
	})

	require.ErrorContains(t, e.Uninstall(e.ctx), "node down: it is not ready")
	e.event("Node", "down", "NotReleased", "not ready")
	e.requireOn(db, "app", e.host.CPUs)
	_, err = e.Helm(e.ctx, "uninstall", cluster.Release, "--namespace", cluster.Namespace, "--no-hooks")
	e.ok(err)
}

func TestUninstallReleasesAndWithdraws(t *testing.T) {
	e := newEnv(t)
	// With a selector it wins over a pools.yaml that an earlier test has written, which helm leaves.
	e.upgrade(object{"pools": object{"fixed.yaml": "nodeSelector: {kubernetes.io/os: linux}\n" + e.fixedPool()}})
	e.waitAllocatable(rtResource, e.host.Cores[1].Size())
	web := e.create(podOf("web", nil, container("web", "100m")))
	db := e.run(podOf("db", annotate("rt"), container("app", "1")))
	e.waitRunning(web)
	e.requireOn(web, "web", e.host.Without(e.host.Cores[1]))

	e.ok(e.Uninstall(e.ctx))

	e.requireOn(db, "app", e.host.CPUs)
	e.requireOn(web, "web", e.host.CPUs)
	require.EqualValues(t, cgroup.Period, e.quotaInside(db, "app"))
	e.requireNoRestart(db)
	require.NotContains(t, e.kubectl("get", "node", cluster.Node, "-o", "jsonpath={.status}"), "corral.nri.io")
	clusterWide := e.kubectl("get", "clusterroles,mutatingwebhookconfigurations,validatingwebhookconfigurations")
	require.NotContains(t, clusterWide, "corral")
	require.NoFileExists(t, e.Inside(lab.StateDir+"/pools.json"))

	// Its sandbox still requires corral, so it needs the stand-in, which ends with it.
	require.Equal(t, "[]", e.pod(db).Metadata.Annotations[requiredPlugins])
	require.Equal(t, e.host.CPUs.String(), e.nowByRuntime(e.crash(e.namespace, "app")))
	e.remove(db)
	e.eventually(func() error {
		standIns := e.podsOf(cluster.Namespace, "app.kubernetes.io/component=stand-in")
		require.Len(t, standIns, 1)
		return equal("the stand-in", standIns[0].Status.Phase, "Succeeded")
	})
}

func TestAKubeletThatRestartsAfterAnUninstallFailsNoPod(t *testing.T) {
	long(t, "it takes a reinstall")
	e := newEnv(t)
	e.restoreInstall()
	db := e.run(exclusivePod("db"))
	require.Contains(t, e.kubectl("get", "pod", db, "-o", "jsonpath={.spec.affinity}"), labelOfReadyNodes)

	e.ok(e.Uninstall(e.ctx))
	require.Equal(t, "true", e.readyLabelOf(cluster.Node))
	e.restartKubelet()

	// The kubelet admits pods in the order of their age, so it has judged db once a new one runs.
	e.run(sharedPod("web"))
	require.Equal(t, "Running", e.pod(db).Status.Phase)
	e.requireOn(db, "app", e.host.CPUs)
	e.requireNoRestart(db)
}

func TestUninstallLeavesNoPodWhereMarksAreNotChecked(t *testing.T) {
	long(t, "it takes a reinstall")
	e := newEnv(t)
	e.restoreInstall()
	e.useValidator("")
	e.ok(e.WaitCorral(e.ctx))
	e.run(exclusivePod("db"))

	e.ok(e.Uninstall(e.ctx))

	e.eventually(func() error { return equal("the number of pods left", len(e.podsOf(cluster.Namespace, "")), 0) })
	require.Equal(t, e.host.CPUs.String(), e.nowByRuntime(e.crash(e.namespace, "app")))
}

func TestUninstallCanLeavePodsWhereTheyAre(t *testing.T) {
	long(t, "it takes a reinstall")
	e := newEnv(t)
	e.upgrade(object{"releaseOnUninstall": false})
	db := e.run(exclusivePod("db"))
	grant := e.grant(db, "app", 1)

	e.ok(e.Uninstall(e.ctx))

	e.requireOn(db, "app", grant)
	e.requireNoRestart(db)
	require.Empty(t, e.first(e.run(sharedPod("web")), "app").Env, "a new pod starts, untouched")

	// The webhook's mark makes the runtime wait for corral, not start the container unpinned.
	marked := e.create(podOf("marked", object{requiredPlugins: `["corral"]`}, container("app", "100m")))
	e.event("Pod", marked, "Failed", "required plugin")
}

func TestDryRunChangesNothing(t *testing.T) {
	long(t, "it takes a reinstall")
	e := newEnv(t)
	install := func() error {
		values, err := e.Save(object{"dryRun": true, "pools": object{"fixed.yaml": e.fixedPool()}}.String())
		e.ok(err)
		_, err = e.Helm(e.ctx, "upgrade", "--install", cluster.Release, e.Chart(), "--namespace", cluster.Namespace,
			"--set=scheduler.replicas=1", "--values", values)
		return err
	}
	require.ErrorContains(t, install(), "uninstall first")
	e.restoreInstall()
	e.ok(e.Uninstall(e.ctx))
	e.ok(install())
	e.ok(e.WaitRollouts(e.ctx))
	require.Equal(t, "dry-run", e.waitPoolFile("fixed.yaml").Mode)

	mistake, err := e.Save(podOf("mistake", annotate("exclusiv"), container("app", "1")).String())
	e.ok(err)
	e.eventually(func() error {
		_, err := e.try("create", "--dry-run=server", "--warnings-as-errors", "--filename", mistake)
		if err == nil {
			return errors.New("there is no warning")
		}
		if !strings.Contains(err.Error(), "Warning: corral would deny") {
			return err
		}
		return nil
	})
	db := e.run(podOf("db", annotate("rt"), container("app", "1")))
	e.requireOn(db, "app", e.host.CPUs)
	require.NotContains(t, e.pod(db).Metadata.Annotations, requiredPlugins)
	require.NotContains(t, e.pod(db).Spec.Containers[0].Resources.Requests, rtResource)
	require.NotContains(t, e.kubectl("get", "node", cluster.Node, "-o", "json"), "corral.nri.io")

	e.ok(e.Install(e.ctx, object{"pools": object{"fixed.yaml": e.fixedPool()}}.String()))
	e.eventually(func() error { return equal("it is pinned", e.now(db, "app") != e.host.CPUs.String(), true) })
}

func TestPlainManifestInstalls(t *testing.T) {
	e := newEnv(t)
	e.restoreInstall()
	e.ok(e.Uninstall(e.ctx))
	manifest := filepath.Join(e.Repo, "contrib", "corral.yaml")
	e.afterwards(func() {
		e.inCorral("delete", "--ignore-not-found", "--filename", manifest)
		e.ok(e.WaitNoCorral(e.ctx))
	})

	_, err := e.Kubectl(e.ctx, "apply", "--filename", manifest)
	e.ok(err)
	e.ok(e.WaitCorral(e.ctx))

	db := e.run(exclusivePod("db"))
	e.grant(db, "app", 1)
	e.event("Pod", db, "Placed", "exclusive")
}
