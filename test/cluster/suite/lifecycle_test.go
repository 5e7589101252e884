//go:build cluster

package suite

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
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
	require.Contains(t, e.inCorral("exec", "ds/corral", "-c", "corral", "--", "corral", "explain", e.namespace+"/db"), "exclusive")
	e.requireOn(db, "app", grant)
	e.requireOn(web, "web", e.host.Without(grant))
	e.requireNoRestart(db)
	for name, watch := range watches {
		written, err := watch.Written()
		e.ok(err)
		require.False(t, written, "the cpuset of %s was written", name)
	}
}

func TestUninstallLeavesPodsWhereTheyAre(t *testing.T) {
	e := newEnv(t)
	db := e.run(exclusivePod("db"))
	grant := e.grant(db, "app", 1)

	e.restoreInstall()
	e.ok(e.Uninstall(e.ctx))

	e.requireOn(db, "app", grant)
	e.requireNoRestart(db)
	require.Empty(t, e.kubectl("get", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "-o", "name"))
	require.Empty(t, e.first(e.run(sharedPod("web")), "app").Env, "a new pod starts, untouched")

	// The webhook's mark makes the runtime wait for corral, not start the container unpinned.
	marked := e.create(podOf("marked", object{requiredPlugins: `["corral"]`}, container("app", "100m")))
	e.event("Pod", marked, "Failed", "required plugin")
}

func TestUninstallCanRelease(t *testing.T) {
	e := newEnv(t)
	e.upgrade(object{"releaseOnUninstall": true})
	web := e.create(sharedPod("web"))
	db := e.run(exclusivePod("db"))
	e.waitRunning(web)
	e.requireOn(web, "app", e.host.Without(e.grant(db, "app", 1)))

	e.ok(e.Uninstall(e.ctx))

	e.requireOn(db, "app", e.host.CPUs)
	e.requireOn(web, "app", e.host.CPUs)
	require.EqualValues(t, cgroup.Period, e.quotaInside(db, "app"))
	e.requireNoRestart(db)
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
