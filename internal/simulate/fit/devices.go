package fit

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// locate finds a named device. Those of device plugins are chosen later, so such a container
// just needs room on one NUMA node.
func (n *Node) locate(r *allocator.Request) error {
	if r.Near == "" {
		if r.NUMA == config.NUMADevice {
			r.NUMA = config.NUMASingle
		}
		return nil
	}
	id, found := n.state.Devices[r.Near]
	if !found {
		return fmt.Errorf("container %s: near: this machine has no device %q", r.Container, r.Near)
	}
	if onlyID, only := n.state.Machine.OnlyNode(); only {
		id = onlyID
	}
	if id >= 0 && id < bitset.Limit {
		r.DeviceNodes = bitset.Of(id)
	}
	return nil
}

// located returns the requests with their devices' NUMA nodes. It leaves its argument alone, which all nodes share.
func (n *Node) located(requests []allocator.Request) ([]allocator.Request, error) {
	hasDevice := func(r allocator.Request) bool { return r.Near != "" || r.NUMA == config.NUMADevice }
	if !slices.ContainsFunc(requests, hasDevice) {
		return requests, nil
	}
	requests = slices.Clone(requests)
	for i := range requests {
		if err := n.locate(&requests[i]); err != nil {
			return nil, err
		}
	}
	return requests, nil
}
