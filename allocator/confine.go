package allocator

import (
	"fmt"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// A confinement is the choice of NUMA nodes for a shared container that has the option numa or near.
// Its sets of nodes have indexes.
type confinement struct {
	*Allocator
	request *Request
	pool    *pool
	cpus    bitset.Set // those of the pool that the container could run on
}

// confine works out the grant of such a container, or refuses it.
func (a *Allocator) confine(r *Request, p *pool) (*Grant, *Refusal) {
	if p.Type != config.Shared {
		return nil, refuse(BadRequest, "numa and near are not for the %s pool %q; remove them", p.Type, p.Name)
	}
	c := confinement{Allocator: a, request: r, pool: p, cpus: a.CPUsOf(p.Name).PreferWithin(r.Within)}
	open, _ := a.layout.hw.span(a.layout.hw.online)
	if r.needsDevices() {
		open = a.layout.hw.nodeIndexes(r.DeviceNodes)
	}
	if open.Empty() {
		return nil, refuseUnknownDevice(r)
	}
	nodes := c.current()
	if nodes.Empty() || !nodes.Within(open) {
		nodes = c.choose(open)
	} else {
		open = nodes // a resize does not move it away from its memory
	}
	if nodes.Empty() || !c.lacking(nodes).Empty() {
		return nil, c.refuse(open)
	}
	return c.grantOn(nodes), nil
}

// needsDevices reports whether a confined container must run on its devices' nodes.
func (r *Request) needsDevices() bool { return r.NUMA == config.NUMADevice || r.Near != "" }

func (r *Request) needsOneNode() bool { return r.NUMA == config.NUMASingle || r.OneNode }

// current returns the nodes that the container is confined to already, if the pool still has CPUs there.
func (c confinement) current() bitset.Set {
	g := c.Grant(c.request.Owner)
	if g == nil || g.request.Placement != c.request.Placement || !c.layout.hw.cpusOn(g.nodes).Intersects(c.cpus) {
		return bitset.Set{}
	}
	return c.layout.hw.nodeIndexes(g.nodes)
}

// choose returns the best of some nodes that have room, or none.
func (c confinement) choose(open bitset.Set) bitset.Set {
	if c.request.needsOneNode() {
		return c.chooseOne(open)
	}
	for _, nodes := range []bitset.Set{open.And(c.layout.hw.nodeIndexes(c.request.Nodes)), open} {
		for full := c.lacking(nodes); !full.Empty(); full = c.lacking(nodes) {
			nodes = nodes.Minus(bitset.Of(full.First()))
		}
		if !nodes.Empty() {
			return nodes
		}
	}
	return bitset.Set{}
}

func (c confinement) chooseOne(open bitset.Set) bitset.Set {
	hw := c.layout.hw
	r := c.request
	var roomy bitset.Set
	for node := range open.All() {
		if c.lacking(bitset.Of(node)).Empty() {
			roomy = roomy.Or(bitset.Of(node))
		}
	}
	planned, _ := hw.span(r.Earlier)
	preferences := []bitset.Set{
		hw.nodeIndexes(r.Nodes),
		hw.nodeIndexes(r.DeviceNodes),
		planned,
		c.podsNode(r.PodUID, c.cpus),
	}
	for _, preferred := range preferences {
		if roomy.Intersects(preferred) {
			roomy = roomy.And(preferred)
		}
	}
	if roomy.Len() <= 1 {
		return roomy
	}
	return c.roomiestNode(r, c.cpus.And(hw.cpusOn(hw.nodeIDs(roomy))))
}

// lacking returns those of some nodes that could not bear their part of the request, were it bound to them.
// A node that would bear no more than now has room, so a container can always shrink.
func (c confinement) lacking(nodes bitset.Set) bitset.Set {
	l := c.layout
	after := c.domains.after(c.shiftOn(nodes))
	var lacking bitset.Set
	for node := range nodes.All() {
		id := l.hw.nodes[node].ID
		milli := l.demandOn(after, c.pool, id)
		grows := milli > l.demandOn(c.domains, c.pool, id)
		if has := c.countOn(node); has == 0 || grows && cpusFor(milli) > has {
			lacking = lacking.Or(bitset.Of(node))
		}
	}
	return lacking
}

func (c confinement) countOn(node int) int { return c.cpus.And(c.layout.hw.nodeCPUs[node]).Len() }

func (c confinement) shiftOn(nodes bitset.Set) shift {
	r := c.request
	load := loadOf(r, containerHolder(r.Owner), 0, r.Pool)
	load.nodes = c.layout.hw.nodeIDs(nodes)
	return c.shiftTo(r, load)
}

func (c confinement) grantOn(nodes bitset.Set) *Grant {
	return c.boundGrant(c.request, c.layout.hw.nodeIDs(nodes))
}

func refuseUnknownDevice(r *Request) *Refusal {
	if r.Near != "" {
		return refuse(NUMA, "near: %s is not on one known NUMA node; name another device, or remove near", r.Near)
	}
	return refuse(NUMA, "numa: device, but the container has no device on a known NUMA node; "+
		"name one with near:, or use numa: single")
}

// refuse says what the nodes that are open to the request have left.
func (c confinement) refuse(open bitset.Set) *Refusal {
	hw := c.layout.hw
	r := c.request
	cause := "no single NUMA node has room"
	switch {
	case open.Equal(c.current()):
		cause = fmt.Sprintf("NUMA node %s, where it runs, has no room", hw.nodeIDs(open))
	case r.needsDevices():
		cause = fmt.Sprintf("its devices' NUMA node %s has no room", hw.nodeIDs(open))
	}
	const mostShown = 8 // keeps the message readable in an event
	others := c.domains.after(c.shiftOn(bitset.Set{}))
	var parts []string
	var most int64
	for node := range open.All() {
		id := hw.nodes[node].ID
		left := max(0, 1000*int64(c.countOn(node))-c.layout.demandOn(others, c.pool, id))
		most = max(most, left)
		parts = append(parts, fmt.Sprintf("%dm on NUMA node %d", left, id))
	}
	var fits []string
	if most > 0 {
		fits = append(fits, fmt.Sprintf("a request of %dm", most))
	}
	fits = append(fits, "all of it "+r.describeUnconfined())
	return refuse(NUMA, "asked for %dm of pool %q, but %s; free: %s; would fit: %s", r.MilliCPU, r.Pool, cause,
		strings.Join(parts[:min(len(parts), mostShown)], ", "), strings.Join(fits, ", or "))
}

func (r *Request) describeUnconfined() string {
	switch {
	case r.Near == "":
		return "with numa: prefer"
	case r.NUMA == config.NUMAPrefer:
		return "without near"
	}
	return "without numa and near"
}

// explainDomain says why a shared container is bound to its nodes.
func (g *Grant) explainDomain() []string {
	r := &g.request
	if !g.Bound() {
		return nil
	}
	why := fmt.Sprintf("It is bound to NUMA node %s", g.nodes)
	if !r.DeviceNodes.Empty() && g.nodes.Within(r.DeviceNodes) {
		why += ", beside its devices"
	}
	return []string{why + "."}
}

// warningOfDomain returns "" unless a shared container has had to leave the nodes that it is bound to.
func (a *Allocator) warningOfDomain(g *Grant) string {
	if g.Exclusive() || !g.Bound() || a.CPUsOf(g.sharedPool).Intersects(a.layout.hw.cpusOn(g.nodes)) {
		return ""
	}
	warning := fmt.Sprintf("it runs outside NUMA node %s, where pool %q has no CPU left", g.nodes, g.sharedPool)
	if g.request.MilliCPU == 0 {
		warning += "; to have grants leave it one, give it a CPU request"
	}
	return warning
}
