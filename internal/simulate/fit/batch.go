package fit

import "github.com/corral-nri/corral/internal/workload"

// Batch is what a pod asks of the resources that nodes reclaim.
type Batch struct {
	Requested bool             // the pod names such a resource
	Weight    workload.Amounts // what it counts as in a score, if it is batch work
}

// isBatch reports whether a pod, with its demand on some node, is batch work there.
func (p *Pod) isBatch(d *demand) bool { return p.Batch.Requested || d.reclaimed }

// spareBatch returns the share of the node's offer that a batch pod would leave, as the mean of CPU and memory.
func (n *Node) spareBatch(p *Pod) float64 {
	taken := n.batch.Plus(p.Batch.Weight)
	return (spare(taken.MilliCPU, n.Offer.MilliCPU) + spare(taken.Memory, n.Offer.Memory)) / 2
}

func spare(taken, offered int64) float64 {
	if taken < 0 || taken >= offered { // a sum below 0 has overflowed
		return 0
	}
	return 1 - float64(taken)/float64(offered)
}
