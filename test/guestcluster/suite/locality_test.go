//go:build cluster

package suite

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

const localityValues = `
pools:
  pools.yaml:
    pools:
      shared: {type: shared, locality: l3}
`

// caches are the guest's L3 caches.
var caches = cpusOfNode

func TestLocalityFollowsDemand(t *testing.T) {
	long(t)
	e := newEnv(t)
	e.step("Install", func() { e.install(localityValues) })

	var left, right pod
	e.step("TwoPodsStartOnDifferentCaches", func() {
		left = e.run(podOf("left", "", container("app", "1900m")))
		right = e.run(podOf("right", "", container("app", "1900m")))
		started := []string{e.firstCPUs(left).String(), e.firstCPUs(right).String()}
		require.ElementsMatch(e.t, []string{caches[0].String(), caches[1].String()}, started)
	})

	// It has one thread more than a cache has CPUs. Signals switch its load off and on.
	app := bestEffort("app")
	app["resources"] = object{"requests": object{"cpu": "100m"}}
	app["args"] = []string{"burn", "5"}
	var worker pod
	var pid string
	e.step("APodWithNoLimitStartsOnTheWholePool", func() {
		worker = e.run(podOf("worker", "", app))
		require.Equal(e.t, allCPUs.String(), e.firstCPUs(worker).String())
		pid = e.pid(worker.cgroupOf("app"))
	})
	rest := func() {
		e.shell("kill -STOP " + pid)
		e.eventually(func() error { return e.checkOnOneCache(worker) })
	}
	e.step("ItIsNarrowedOnceMeasured", rest)
	e.step("ItIsWidenedWhenBusy", func() {
		require.Contains(e.t, e.read(worker.cgroup()+"/cpu.pressure"), "some", "the guest has PSI")
		e.shell("kill -CONT " + pid)
		// A failed measurement would widen the others too.
		e.eventually(func() error {
			return errors.Join(e.checkOn(allCPUs, worker, "app"), e.checkOnOneCache(left), e.checkOnOneCache(right))
		})
	})
	e.step("ItIsNarrowedAgain", rest)
	e.check("NoContainerRestarted", func() { e.requireUndisturbed(left, right, worker) })
}

func (e *env) checkOnOneCache(p pod) error {
	e.t.Helper()
	cpus := e.cpus(p, "app")
	if !slices.ContainsFunc(caches, cpus.Equals) {
		return fmt.Errorf("%s is on %s, want one cache", p.Metadata.Name, cpus)
	}
	return nil
}
