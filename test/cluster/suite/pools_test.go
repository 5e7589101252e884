//go:build cluster

package suite

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
)

func TestPoolsAreChosenByNodeLabelAndAppliedLive(t *testing.T) {
	e := newEnv(t)
	daemon := e.containerID(cluster.Namespace, "corral", "")
	web := e.run(sharedPod("web"))
	e.usePools("a-any.yaml", object{
		"a-any.yaml":    "pools: {}",
		"b-partly.yaml": "nodeSelector: {group: fast, rack: other}\npools: {other: {type: exclusive}}",
		"c-fast.yaml":   "nodeSelector: {group: fast}\n" + e.fixedPool(),
	})
	e.requireOn(web, "app", e.host.CPUs)

	e.afterwards(func() { e.kubectl("label", "node", cluster.Node, "group-") })
	e.kubectl("label", "node", cluster.Node, "group=fast")
	require.Contains(t, e.waitPoolFile("c-fast.yaml").Config.Path, "corral-pools")
	e.waitOn(web, "app", e.host.Without(e.host.Cores[1]))
	e.waitAllocatable(rtResource, e.host.Cores[1].Size())

	e.kubectl("label", "node", cluster.Node, "group=slow", "--overwrite")
	e.waitPoolFile("a-any.yaml")
	e.waitOn(web, "app", e.host.CPUs)
	e.waitAllocatable(rtResource, 0)
	require.Equal(t, daemon, e.containerID(cluster.Namespace, "corral", ""), "the daemon restarted")
}

func TestBadConfigMapKeepsTheLastGoodPools(t *testing.T) {
	e := newEnv(t)
	pool := e.useFixedPool()

	// The test's namespace serves as a word that no earlier event has.
	e.writeBadPools(object{"fixed.yaml": fmt.Sprintf("pools:\n  rt: {type: exclusive, %s: 1}\n", e.namespace)})
	rejected := e.event("Node", cluster.Node, "PoolsRejected", e.namespace)
	require.Equal(t, "Warning", rejected.Type)
	s := e.waitStatus(func(s status) error { return equal("rejected", s.Config.Error != "", true) })
	require.Contains(t, s.Config.Error, e.namespace)
	require.True(t, s.has("rt"))

	db := e.run(e.fixedPod("db"))
	require.Equal(t, pool.String(), e.grant(db, "app", pool.Size()).String())

	e.writePools(object{"fixed.yaml": e.fixedPool()})
	e.waitPoolFile("fixed.yaml")
}
