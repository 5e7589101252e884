package node

import (
	"errors"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/request"
)

var errRealTime = errors.New(
	"its threads have a real-time policy, so it cannot move to a shared pool in place; restart it at the new size")

// checkRealTimeStays refuses a request that would move a real-time container of a sandbox to a shared pool.
// Its threads would starve all others there, or else lose their policy.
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
