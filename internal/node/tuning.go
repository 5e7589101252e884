package node

import (
	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// tuningOf returns the tuning of a container under the pool file in force. The grant may be nil.
func (n *Node) tuningOf(c *container, grant *allocator.Grant) config.Tuning {
	if grant == nil || !grant.Exclusive() {
		return config.Tuning{}
	}
	return n.tuningIn(grant.Request().Pool, c.sandbox, &c.Container, c.asks)
}

// TuningAsked returns the tuning that a container of a known sandbox would get with an exclusive request.
func (n *Node) TuningAsked(podID string, spec *workload.Container, asks *request.Resolved) config.Tuning {
	return n.tuningIn(asks.Request.Pool, n.sandboxes[podID], spec, asks)
}

func (n *Node) tuningIn(poolName string, s *sandbox, spec *workload.Container, asks *request.Resolved) config.Tuning {
	pool := n.Layout().Config().Pool(poolName)
	if pool == nil {
		return config.Tuning{}
	}
	tuning := asks.TuningIn(pool)
	if crioHook(&s.Pod, spec) != "" {
		return request.BesideCRIO(tuning)
	}
	return tuning
}

// shareTuning gives all the containers on a pod's own CPUs one tuning of those CPUs: the quietest.
func shareTuning(p *placed.Pod) {
	shares := func(s *placed.Sandbox, c *placed.Container) bool {
		return c.Exclusive() && c.Grant.Holder().Kind == allocator.PodHolder && crioHook(&s.Pod, &c.Container) == ""
	}
	var common config.Tuning
	for s, c := range p.All() {
		if shares(s, c) {
			common = common.Quietest(c.Tuning)
		}
	}
	for s, c := range p.All() {
		if shares(s, c) {
			c.Tuning = c.Tuning.With(config.TuningOptions{Keys: config.CPUKeys, Values: common})
		}
	}
}
