package node

import (
	"errors"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

var errRealTime = errors.New(
	"its threads have a real-time policy, so it cannot move to a shared pool in place; restart it at the new size")

// tuningOf returns the tuning of a container on a grant, which may be nil, under the pool file in force.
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
	tuning := pool.Tuning
	// What it would get in another pool says nothing of the one that it still runs in.
	if asks.Tuning != nil && asks.Request.Pool == pool.Name {
		tuning = *asks.Tuning
	}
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

// checkRealTimeStays refuses a request that would move a real-time container of a sandbox to a shared pool.
// Its threads keep their policy for life, and would starve all others there.
func (n *Node) checkRealTimeStays(s *sandbox, r *allocator.Request) error {
	atStake := func(c *container) bool { return c.realTime && n.holdsCPUs(c) }
	if !slices.ContainsFunc(s.containers, atStake) {
		return nil
	}
	trial := n.allocator.Fork()
	if _, err := trial.Place(*r); err != nil {
		return err
	}
	for _, c := range s.containers {
		if !atStake(c) || trial.Grant(c.owner()).SharedPool() == "" {
			continue
		}
		if c.Name == r.Container {
			return errRealTime
		}
		return request.StrandsRealTime(c.Name)
	}
	return nil
}
