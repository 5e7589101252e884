package allocator

import (
	"fmt"

	"github.com/corral-nri/corral/config"
)

// Shape is a comparable key for remembering refusals. An allocator refuses two
// requests of one shape alike, if neither owner's pod holds anything.
type Shape struct {
	namespace   string
	placement   config.Placement
	milliCPU    int64
	podMilliCPU int64

	scope       Scope
	slice       int
	mostCores   int
	mostNodes   NodeLimit
	wholeNodes  bool
	apart       bool
	smtOptional bool
	oneNode     bool

	nodes       string
	deviceNodes string
	within      string
	fixed       string
	earlier     string
	hugepages   string
	deviceMems  string
	memoryLimit int64
}

// Shape returns all about a request that can get it refused.
func (r *Request) Shape() Shape {
	shape := Shape{
		namespace:   r.Namespace,
		placement:   r.Placement,
		milliCPU:    r.MilliCPU,
		podMilliCPU: r.PodMilliCPU,
		scope:       r.Scope,
		slice:       r.Slice,
		mostCores:   r.MostCores,
		mostNodes:   r.MostNodes,
		wholeNodes:  r.WholeNodes,
		apart:       r.Apart,
		smtOptional: r.SMTOptional,
		oneNode:     r.OneNode,
		nodes:       r.Nodes.Key(),
		deviceNodes: r.DeviceNodes.Key(),
		within:      r.Within.Key(),
		fixed:       r.Fixed.Key(),
	}
	if r.SMTOptional {
		shape.earlier = r.Earlier.Key() // they can rule out the first try
	}
	if len(r.Hugepages) > 0 {
		shape.hugepages = fmt.Sprint(r.Hugepages) // fmt sorts the keys
	}
	if r.Memory == config.MemoryStrict {
		shape.memoryLimit = r.MemoryLimit
		shape.deviceMems = r.DeviceMems.Key()
	}
	return shape
}
