//go:build cluster

package suite

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPlacementsAndRefusalsAreEvents(t *testing.T) {
	e := newEnv(t)
	e.usePools("loose.yaml", object{"loose.yaml": "pools: {exclusive: {type: exclusive, allowUnrequested: true}}"})
	db := e.run(exclusivePod("db"))
	placed := e.event("Pod", db, "Placed", "exclusive")
	require.Equal(t, "Normal", placed.Type)
	require.Equal(t, "corral", cmp.Or(placed.Source.Component, placed.ReportingComponent))
	require.Contains(t, placed.Message, e.grant(db, "app", 1).String())
	require.Contains(t, e.kubectl("describe", "pod", db), placed.Message)

	// The scheduler does not count a borrowing pool, so this pod gets as far as the node.
	all := object{"pool": "exclusive", "cpus": e.host.CPUs.Size()}
	greedy := e.create(podOf("greedy", annotate(all.String()), container("app", "100m")))
	refused := e.event("Pod", greedy, "Refused", "exclusive")
	require.Equal(t, "Warning", refused.Type)
	require.Contains(t, e.kubectl("describe", "pod", greedy), "Refused")
	require.Equal(t, "Pending", e.pod(greedy).Status.Phase)
}
