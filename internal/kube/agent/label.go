package agent

import (
	"context"
	"slices"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/status"
)

// A labeller keeps the label that pinned pods are scheduled by.
type labeller struct {
	agent   *agent
	lookout lookout
}

func (l *labeller) reconcile(ctx context.Context) error {
	a := l.agent
	node := a.node()
	seen := a.sighting()
	corral := l.lookout.judge(seen)
	switch {
	case node == nil || corral == undecided || a.leavesLabel(seen.report):
		return nil
	case corral == present:
		return client.Label(ctx, a.api.Nodes(), node, mark.ReadyLabel, "true")
	default:
		return client.Label(ctx, a.api.Nodes(), node, mark.ReadyLabel, "")
	}
}

// leavesLabel reports whether the node is released, and may still have pods that need its label. report may be nil.
func (a *agent) leavesLabel(report *status.Report) bool {
	if report == nil || report.Mode != status.Released {
		return false
	}
	return !a.pods.Synced() || slices.ContainsFunc(a.pods.All(), mark.KeepsReadyLabel)
}
