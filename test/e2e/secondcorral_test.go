package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/lab"
)

func TestASecondCorralWaitsAndThenTakesOver(t *testing.T) {
	n := newNode(t)
	web := n.shared("web")
	const stateDir = lab.StateDir + "-second"
	_, err := n.LaunchCorral("--state-dir", stateDir)
	require.NoError(t, err)
	secondIs := func(mode string, connected bool) {
		n.eventually(func() error {
			status, err := n.StatusAt(t.Context(), stateDir)
			if err == nil && (status.Mode != mode || status.Connected != connected) {
				return fmt.Errorf("the second corral's status is %+v", status)
			}
			return err
		})
	}
	secondIs("standby", false)

	// If both answered, the runtime would refuse this for their conflict.
	db, grant := n.exclusive("db")
	secondIs("standby", false)
	moves := n.watchForMoves(web, db)

	require.NoError(t, n.corral.Kill())
	secondIs("active", true)
	require.Equal(t, n.host.Without(grant).String(), n.firstCPUs(n.shared("later")).String())
	n.requireOn(grant, db)
	require.Empty(t, moves())
}

// In an upgrade, both copies have the same state folder.
func TestASuccessorTakesOverTheStateFolder(t *testing.T) {
	n := newNode(t)
	_, err := n.LaunchCorral()
	require.NoError(t, err)
	web := n.shared("web")
	db, grant := n.exclusive("db")
	moves := n.watchForMoves(web, db)

	require.NoError(t, n.corral.Stop())
	require.NoError(t, n.WaitConnected(t.Context(), true))
	require.Equal(t, grant.String(), n.reported(db).CPUs)
	require.Empty(t, moves())
}
