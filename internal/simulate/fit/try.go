package fit

import (
	"errors"
	"fmt"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
)

// Fit is how well a pod would lie on a node. It is all zero for an ordinary one.
type Fit struct {
	Nodes, Caches int
	Left          int     // CPUs of its pool
	SpareBatch    float64 // from 0 to 1: what a batch pod leaves of the reclaimed resources
}

var errFloor = errors.New("its shared CPUs are promised to exclusive containers that have yet to start")

// Try returns the node's answer to a pod, and changes nothing.
func (n *Node) Try(p *Pod) (Fit, error) {
	fit, _, err := n.try(p)
	if err == nil && p.isBatch(p.demandOn(n.allocator.Layout(), n.state.Hints)) {
		fit.SpareBatch = n.spareBatch(p)
	}
	return fit, err
}

// Plan returns the CPUs that each of a pod's exclusive containers would get, and changes nothing.
// For a shared container with numa: single, one CPU stands for its NUMA node.
func (n *Node) Plan(p *Pod) (request.Plan, error) {
	_, grants, err := n.try(p)
	if err != nil {
		return nil, err
	}
	plan := request.Plan{}
	var later bitset.Set // what the containers that start after this one hold by themselves
	for _, g := range slices.Backward(grants) {
		r := g.Request()
		cpus := g.CPUs().Or(g.Set())
		// Such a container starts with their part of the budget too, and must not take another pod's for it.
		if atStart := cpus.Or(later); r.Scope == allocator.PodBudgetScope && !r.Init && atStart.Len() <= r.CPUs {
			cpus = atStart
		}
		if r.Scope == allocator.ContainerScope && !r.Init {
			later = later.Or(cpus)
		}
		if r.Confined() && r.NUMA == config.NUMASingle && g.Bound() {
			cpus = bitset.Of(n.allocator.Layout().CPUsOn(g.Nodes()).First())
		}
		if !cpus.Empty() {
			plan[r.Container] = cpus
		}
	}
	return plan, nil
}

func (n *Node) try(p *Pod) (Fit, []*allocator.Grant, error) {
	layout := n.allocator.Layout()
	d := p.demandOn(layout, n.state.Hints)
	if d.err != nil {
		return Fit{}, nil, d.err
	}
	mayOverfill, err := n.checkDivision(p, d)
	if err != nil {
		return Fit{}, nil, err
	}
	if !d.aligned && !n.borrowing && !mayOverfill {
		return Fit{}, nil, nil // no trial could refuse it
	}
	requests, err := n.located(d.merged)
	if err != nil {
		return Fit{}, nil, err
	}
	after, grants, err := n.allocator.TryPod(requests)
	if err != nil {
		return Fit{}, nil, fmt.Errorf("container %s: %w", requests[len(grants)].Container, err)
	}
	if mayOverfill && after.Slack() < min(0, n.division.slack) {
		return Fit{}, nil, errOverfill
	}
	var fit Fit
	fit.Nodes, fit.Caches = layout.Extent(grants)
	for i, g := range grants {
		if g.Exclusive() {
			fit.Left = after.Unheld(requests[i].Pool)
		}
	}
	if err := n.checkFloor(after, requests, grants); err != nil {
		return Fit{}, nil, err
	}
	return fit, grants, nil
}

// checkFloor refuses a pod that would leave the shared pool too small for the containers that have yet to borrow from
// it. after is the fork on which the pod was tried, which this changes.
func (n *Node) checkFloor(after *allocator.Allocator, requests []allocator.Request, grants []*allocator.Grant) error {
	if !n.borrowing {
		return nil
	}
	for i, g := range grants {
		if requests[i].Init { // other pods may start while it runs
			after.Reserve(requests[i], g.CPUs().Or(g.Set()), g.IdleSiblings())
		}
	}
	if after.Slack() < min(0, n.allocator.Slack()) {
		return errFloor
	}
	return nil
}
