package e2e

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/lab/cgroup"
)

func TestCorralWorksOnWhileTheRuntimeHangs(t *testing.T) {
	n := emptyNode(t)
	n.writePools(noPools)
	n.startRuntime()
	n.startCorral("--config", n.Path(poolFile))
	web := n.shared("web")
	db, grant := n.exclusive("db")
	n.settled(web, db)
	file, err := cgroup.CPUsFileOf(n.pid(web))
	require.NoError(t, err)
	moves := n.watchForMoves(db)

	// Status, reloads and repairs need nothing of the runtime.
	require.NoError(t, n.runtime.Signal(syscall.SIGSTOP))
	require.Equal(t, grant.String(), n.reported(db).CPUs)
	n.writePools(badPoolFile)
	n.waitForConfigError(true)
	n.ociUpdate(web, "--cpuset-cpus", n.host.CPUs.String())
	n.eventually(func() error { return sameCPUs("web", n.host.Without(grant), n.cpusIn(file)) })

	require.NoError(t, n.runtime.Signal(syscall.SIGCONT))
	require.Equal(t, n.host.Without(grant).String(), n.firstCPUs(n.shared("later")).String())
	require.Empty(t, moves())
	require.NoError(t, db.Stop(t.Context()))
	n.eventuallyOn(n.host.CPUs, web)
}

func TestAHungCorralIsDroppedAndThenCatchesUp(t *testing.T) {
	n := emptyNode(t)
	n.NRITimeout /= 4 // The test sits through one.
	n.startRuntime()
	n.startCorral()
	db, grant := n.exclusive("db")
	moves := n.watchForMoves(db)

	require.NoError(t, n.corral.Signal(syscall.SIGSTOP))
	intruder := n.shared("intruder")
	n.requireOn(n.host.CPUs, intruder)

	require.NoError(t, n.corral.Signal(syscall.SIGCONT))
	n.eventuallyOn(n.host.Without(grant), intruder)
	require.NoError(t, n.WaitConnected(t.Context(), true))
	require.Equal(t, n.host.Without(grant).String(), n.firstCPUs(n.shared("later")).String())
	require.Empty(t, moves())
}
