package agent

import (
	"context"

	"github.com/corral-nri/corral/internal/status"
)

// A poolSender hands the daemon the ConfigMap of pool files.
type poolSender struct {
	sender[status.PoolFiles]
}

func newPoolSender(a *agent) *poolSender {
	return &poolSender{sender: sender[status.PoolFiles]{agent: a, send: a.daemon.SetPools}}
}

// reconcile sends nothing for a ConfigMap that has gone, so the last pools stay.
func (s *poolSender) reconcile(ctx context.Context) error {
	a := s.agent
	node := a.node()
	files := a.pools.Get(a.Pools.Namespace, a.Pools.Name)
	if node == nil || files == nil {
		return nil
	}
	return s.sendIfNew(ctx, status.PoolFiles{
		Source: "ConfigMap " + a.Pools.String(),
		Files:  files.Data,
		Labels: node.Labels,
	})
}

func (a *agent) poolsMissing() bool {
	if a.pools == nil || !a.pools.Synced() {
		return false
	}
	return a.pools.Get(a.Pools.Namespace, a.Pools.Name) == nil
}
