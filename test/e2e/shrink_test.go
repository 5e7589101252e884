package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/cpuset"
)

func TestAPoolThatLosesItsHoldersCPUsDoesSoWhenTheHolderEnds(t *testing.T) {
	for name, pools := range map[string]func(core cpuset.CPUSet) string{
		"removed": func(cpuset.CPUSet) string { return noPools },
		// The pool lives on, with no CPUs of its own, and may not even borrow those that it had.
		"shrunk": func(core cpuset.CPUSet) string {
			return fmt.Sprintf("reserved: {cpus: %q}\npools:\n  rt: {type: exclusive}\n", core)
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := emptyNode(t)
			before, core := n.lastCorePool()
			n.writePools(before)
			n.startRuntime()
			n.startCorral("--config", n.Path(poolFile))
			web := n.shared("web")
			trader, grant := n.requireGrantFromRT(core)
			moves := n.watchForMoves(trader)

			// An error that clears is the sign that the file is in force.
			n.writePools(badPoolFile)
			n.waitForConfigError(true)
			n.writePools(pools(core))
			n.waitForConfigError(false)
			n.requireOn(n.host.Without(grant), web)

			// The next corral has never seen the old file.
			require.NoError(t, n.corral.Kill())
			n.startCorral("--config", n.Path(poolFile))
			require.Equal(t, grant.String(), n.reported(trader).CPUs)
			require.Equal(t, n.host.Without(grant).String(), n.firstCPUs(n.shared("later")).String())
			require.Empty(t, moves())

			require.NoError(t, trader.Stop(t.Context()))
			n.eventuallyOn(n.host.CPUs, web)
		})
	}
}
