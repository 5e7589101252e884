package allocator

import (
	"maps"
	"slices"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/topology"
)

// The ledger is every holding and grant, and the sums over them that a decision needs.
type ledger struct {
	pods  map[string]*pod
	epoch *epoch

	held    tally            // CPUs and idle siblings, in use or kept for a pod
	running tally            // the CPUs in use
	unused  tally            // the CPUs that are kept or remembered
	demand  map[string]int64 // millicores, by shared pool
	domains domainDemand     // the part of that which is bound to NUMA nodes
	version uint64

	promised map[topology.PageKey]int64 // bytes, ordinary memory included
}

// An epoch is one ledger's time between forks. A pod of another epoch may be a
// fork's too, and is copied before it is changed.
type epoch struct {
	_ byte // values of no size may share an address
}

// A pod is the part of the ledger that is copied on write.
type pod struct {
	epoch    *epoch
	grants   map[string]*Grant // of the running containers, by name
	holdings []*holding
	// members names, in order, the containers that follow the pod's holding. Either all
	// of them use it, or there is none, because nothing is left of the budget.
	members []string
	budget  int // the latest count of a PodBudgetScope request
	load    podLoad
	sums    podSums
	dealt   *deal // that the members of its set last followed, if any
}

// noPod stands in for a pod that the ledger lacks. It is never written.
var noPod = &pod{}

func newLedger() ledger {
	return ledger{
		pods:     map[string]*pod{},
		epoch:    &epoch{},
		demand:   map[string]int64{},
		promised: map[topology.PageKey]int64{},
	}
}

func (l *ledger) fork() ledger {
	l.epoch = &epoch{}
	return ledger{
		pods:     maps.Clone(l.pods),
		epoch:    &epoch{},
		held:     l.held.clone(),
		running:  l.running.clone(),
		unused:   l.unused.clone(),
		demand:   maps.Clone(l.demand),
		domains:  slices.Clone(l.domains),
		promised: maps.Clone(l.promised),
		version:  l.version,
	}
}

// pod returns a pod to read, until the ledger next changes.
func (l *ledger) pod(uid string) *pod {
	if p := l.pods[uid]; p != nil {
		return p
	}
	return noPod
}

// edit returns a pod that no other ledger has.
func (l *ledger) edit(uid string) *pod {
	p := l.pod(uid)
	if p.epoch == l.epoch {
		return p
	}
	own := *p
	own.epoch = l.epoch
	own.grants = make(map[string]*Grant, len(p.grants))
	maps.Copy(own.grants, p.grants)
	own.holdings = slices.Clone(p.holdings)
	own.members = slices.Clone(p.members)
	own.sums = p.sums.clone()
	l.pods[uid] = &own
	return &own
}

func (l *ledger) dropIfEmpty(uid string) {
	if p := l.pod(uid); len(p.grants) == 0 && len(p.holdings) == 0 {
		delete(l.pods, uid)
	}
}

// holding returns a holder's holding, or nil.
func (l *ledger) holding(holder Holder) *holding {
	for _, h := range l.pod(holder.PodUID).holdings {
		if h.holder == holder {
			return h
		}
	}
	return nil
}

// putHolding records a holding, in place of any that its holder has.
func (l *ledger) putHolding(h *holding) {
	l.dropHolding(h.holder)
	p := l.edit(h.holder.PodUID)
	p.holdings = append(p.holdings, h)
	l.countHolding(p, h, 1)
}

func (l *ledger) dropHolding(holder Holder) {
	h := l.holding(holder)
	if h == nil {
		return
	}
	p := l.edit(holder.PodUID)
	p.holdings = slices.DeleteFunc(p.holdings, func(other *holding) bool { return other == h })
	l.countHolding(p, h, -1)
	l.dropIfEmpty(holder.PodUID)
}

func (l *ledger) countHolding(p *pod, h *holding, sign int32) {
	if h.phase == inUse && h.holder.Kind == ContainerHolder {
		p.sums.ownCPUs += int(sign) * h.cpus.Len()
	}
	if h.phase != remembered {
		l.held.add(h.held(), sign)
		l.version++
	}
	if h.phase == inUse {
		l.running.add(h.cpus, sign)
	} else {
		l.unused.add(h.cpus, sign)
	}
}

// putGrant records a grant, in place of any that its owner has.
func (l *ledger) putGrant(g *Grant) {
	p := l.edit(g.request.PodUID)
	name := g.request.Container
	before := p.grants[name]
	if before != nil {
		l.countGrant(p, before, -1)
	}
	p.grants[name] = g
	if g.isMember() != before.isMember() {
		p.setMember(name, g.isMember())
	}
	l.countGrant(p, g, 1)
}

func (l *ledger) dropGrant(o Owner) {
	p := l.edit(o.PodUID)
	if g := p.grants[o.Container]; g != nil {
		delete(p.grants, o.Container)
		p.setMember(o.Container, false)
		l.countGrant(p, g, -1)
	}
	l.dropIfEmpty(o.PodUID)
}

func (p *pod) setMember(name string, isMember bool) {
	at, listed := slices.BinarySearch(p.members, name)
	switch {
	case isMember && !listed:
		p.members = slices.Insert(p.members, at, name)
	case listed && !isMember:
		p.members = slices.Delete(p.members, at, at+1)
	}
}

func (l *ledger) countGrant(p *pod, g *Grant, sign int64) {
	load := g.load()
	l.addDemand(load.ownDemand(), sign)
	l.setLoad(p, p.load.plus(load, sign))
	for _, promise := range g.promises {
		l.promised[promise.key()] += sign * promise.Bytes
	}
	p.sums.countGrant(g, sign)
}

func (l *ledger) setLoad(p *pod, load podLoad) {
	l.addDemand(p.load.demand(), -1)
	p.load = load
	l.addDemand(p.load.demand(), 1)
}

func (l *ledger) addDemand(d demand, sign int64) {
	if d.milli == 0 {
		return
	}
	l.domains.add(d, sign)
	l.demand[d.pool] += sign * d.milli
	if l.demand[d.pool] == 0 {
		delete(l.demand, d.pool)
	}
}

// noteFigures takes a request's word for its pod's figures. While a pod is resized
// its containers disagree on them, and the latest to ask is right.
func (l *ledger) noteFigures(r *Request) {
	p := l.edit(r.PodUID)
	if r.Scope == PodBudgetScope && p.grants[r.Container].isMember() {
		p.budget = r.CPUs
	}
	l.setLoad(p, p.load.withFigureOf(r))
}

func (l *ledger) dropPod(uid string) {
	p := l.pod(uid)
	for _, g := range p.grantList() {
		l.dropGrant(g.request.Owner)
	}
	for _, h := range slices.Clone(p.holdings) {
		l.dropHolding(h.holder)
	}
}

// heldWhere returns all that is held by the holdings that match.
func (l *ledger) heldWhere(match func(*holding) bool) bitset.Set {
	var held bitset.Set
	for _, p := range l.pods {
		for _, h := range p.holdings {
			if h.phase != remembered && match(h) {
				held = held.Or(h.held())
			}
		}
	}
	return held
}

// grantList returns the pod's grants, in no order, in a list that outlasts changes to the pod.
func (p *pod) grantList() []*Grant { return slices.Collect(maps.Values(p.grants)) }

// memberGrants returns the members' grants, in a list that outlasts changes to the pod.
func (p *pod) memberGrants() []*Grant {
	grants := make([]*Grant, len(p.members))
	for i, name := range p.members {
		grants[i] = p.grants[name]
	}
	return grants
}

// otherMember returns the grant of a member other than a container, or nil.
func (p *pod) otherMember(container string) *Grant {
	for _, name := range p.members {
		if name != container {
			return p.grants[name]
		}
	}
	return nil
}
