package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/test/lab"
)

func TestDryRunChangesNothingAndShowsWhatItWould(t *testing.T) {
	n := emptyNode(t)
	n.startRuntime()
	web := n.shared("web")
	moves := n.watchForMoves(web)
	n.startCorral("--dry-run")

	db := n.limitedExclusive("db")
	require.Equal(t, n.host.CPUs.String(), n.firstCPUs(db).String())
	require.Empty(t, n.first(db).Env)
	n.run(n.pod(lab.PodSpec{Name: "greedy", Annotations: annotate("exclusive")}), "app", n.everyCPU())

	n.eventuallyStatus("a dry run", func(s lab.Status) bool { return s.Mode == "dry-run" })
	grant, err := cpuset.Parse(n.reported(db).CPUs)
	require.NoError(t, err)
	n.requireGrant(grant, 1)
	require.Equal(t, n.host.Without(grant).String(), n.reported(web).CPUs)
	for _, c := range []*lab.Container{web, db} {
		require.Equal(t, n.host.CPUs.String(), n.reported(c).Current, "current CPUs of %s", c)
	}

	// Once it has ended, no write can still be on its way.
	require.NoError(t, n.corral.Stop())
	n.requireOn(n.host.CPUs, web, db)
	require.Equal(t, lab.CPU.Quota(), n.quota(db))
	require.Equal(t, lab.CPU.Quota(), n.podQuota(db.Pod))
	require.Empty(t, moves())
}
