package allocator

import (
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// checkPaidFor refuses an extent that keeps more cores from others than its request pays for.
func (a *Allocator) checkPaidFor(b *bid, e extent) *Refusal {
	if a.paysFor(b, e) {
		return nil
	}
	return refuseUnpaid(b.request, a.coresKept(b, e))
}

func (a *Allocator) paysFor(b *bid, e extent) bool {
	r := b.request
	return !r.mayPassItsPayment() || b.keepsAsBefore(e) || a.coresKept(b, e) <= r.MostCores
}

// coresKept counts the cores that a bidder would have to pay for.
func (a *Allocator) coresKept(b *bid, e extent) int {
	return a.layout.hw.countCores(e.held().Or(a.heldOnSameFigure(b)))
}

// takeAffordable is take, which it repeats among ever smaller caches or nodes while the choice is not paid for.
// If none is, it returns the cheapest, for the refusal to name.
func (a *Allocator) takeAffordable(b *bid, p *pool) (extent, *Refusal) {
	cheapest, refusal := a.take(b, p)
	if refusal != nil {
		return extent{}, refusal
	}
	narrowed := *b.request
	narrowed.Detail = NoDetail
	for last := cheapest; !a.paysFor(b, cheapest); {
		narrowed.Within = a.layout.inSmallerGroups(&narrowed, last.cpus)
		if narrowed.Within.Empty() {
			break
		}
		last, refusal = a.take(b.with(narrowed), p)
		if refusal != nil {
			break
		}
		if a.coresKept(b, last) < a.coresKept(b, cheapest) {
			cheapest = last
		}
	}
	return cheapest, nil
}

// inSmallerGroups returns the CPUs that are open to a request, in the caches or nodes that
// have fewer cores than the largest which has any of some open CPUs.
func (l *Layout) inSmallerGroups(r *Request, cpus bitset.Set) bitset.Set {
	groups := l.hw.caches
	if r.WholeNodes {
		groups = l.hw.nodeCPUs
	}
	open := l.hw.online
	if !r.Within.Empty() {
		open = r.Within
	}
	sizes := make([]int, len(groups))
	largest := 0
	for i, group := range groups {
		sizes[i] = l.hw.countCores(group.Minus(l.reserved))
		if group.And(open).Intersects(cpus) {
			largest = max(largest, sizes[i])
		}
	}
	var smaller bitset.Set
	for i, group := range groups {
		if sizes[i] < largest {
			smaller = smaller.Or(group)
		}
	}
	return smaller.And(open)
}

// warningOfPayment tells of a pod's holding that is not paid for. It outlasts a restart of the container, so
// only a new pod would be refused. It returns "" for any other grant.
func (a *Allocator) warningOfPayment(g *Grant) string {
	r := &g.request
	h := a.holding(g.holder)
	if h == nil || !r.mayPassItsPayment() || r.Scope != PodScope && r.Scope != PodSetScope {
		return ""
	}
	cores := a.layout.hw.countCores(h.held())
	if cores <= r.MostCores {
		return ""
	}
	return "its pod keeps its CPUs, but a new pod would be refused: " + refuseUnpaid(r, cores).Message
}

// mayPassItsPayment is false but for whole caches and nodes: any other has at most one core for each CPU of its count.
func (r *Request) mayPassItsPayment() bool {
	return r.MostCores > 0 && (r.WholeNodes || r.L3 == config.L3Exclusive)
}

func refuseUnpaid(r *Request, cores int) *Refusal {
	what := "l3: exclusive"
	if r.WholeNodes {
		what = "whole NUMA nodes"
	}
	return refuse(BadRequest, "asked for %s, which would keep %s from other containers, but its CPU request pays for %d; "+
		"request %s, or give the pool %q allowUnrequested: true",
		what, counted(cores, "core"), r.MostCores, counted(cores, "CPU"), r.Pool)
}

// keepsAsBefore reports whether a running holder takes nothing new, and pays no less.
func (b *bid) keepsAsBefore(e extent) bool {
	return b.before.isInUse() && e.held().Within(b.before.held()) && b.request.MostCores >= b.before.request.MostCores
}

// heldOnSameFigure returns what a bidder's siblings hold, if it pays by its pod's figure. That pays once for them all.
func (a *Allocator) heldOnSameFigure(b *bid) bitset.Set {
	var held bitset.Set
	if !b.request.namesPartOfFigure() {
		return held
	}
	for _, h := range a.pod(b.request.PodUID).holdings {
		if h.phase == inUse && !b.replaces(h) && !h.isBudget() {
			held = held.Or(h.held())
		}
	}
	return held
}

// countCores counts the cores that have any of some CPUs.
func (hw *hardware) countCores(cpus bitset.Set) int {
	count := 0
	for i := range hw.cores {
		if slices.ContainsFunc(hw.cores[i].threads, cpus.Has) {
			count++
		}
	}
	return count
}
