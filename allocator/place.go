package allocator

import (
	"github.com/corral-nri/corral/config"
)

// Place grants a request or, if its owner already runs, resizes its grant.
// The error is a *Refusal, and then nothing has changed.
func (a *Allocator) Place(r Request) (*Grant, error) {
	refusal := a.change(&r, func(a *Allocator) *Refusal { return a.place(&r) })
	if refusal != nil {
		return nil, refusal
	}
	return a.Grant(r.Owner), nil
}

func (a *Allocator) place(r *Request) *Refusal {
	switch {
	case r.Claims != nil:
		return a.placeOnClaims(r)
	case !a.wantsHolding(r):
		return a.placeShared(r)
	case r.Scope != PodSetScope && a.Grant(r.Owner).InSet():
		return refuse(BadRequest, "it runs in its pod's set, and no longer asks for scope: pod; make a new pod")
	case r.holder().Kind == ContainerHolder:
		return a.placeContainerHeld(r)
	case r.Scope == PodScope:
		return a.placePodHeld(r)
	case r.Scope == PodSetScope:
		return a.placeInSet(r)
	default:
		return a.placeInBudget(r)
	}
}

func (a *Allocator) wantsHolding(r *Request) bool {
	if r.CPUs <= 0 {
		return false
	}
	p := a.layout.pools[r.Pool]
	if p == nil || p.Type == config.Exclusive {
		return true
	}
	// A container may keep its CPUs after a reload has made their pool a shared one.
	g := a.Grant(r.Owner)
	return g != nil && g.request.Pool == r.Pool && r.CPUs <= g.cpus.Len()
}

func (a *Allocator) placeShared(r *Request) *Refusal {
	p, refusal := a.layout.admit(r.Pool, r.Namespace)
	if refusal != nil {
		return refusal
	}
	if p.Type == config.Exclusive {
		return refuse(BadRequest, "pool %q is exclusive, and needs a count of CPUs", r.Pool)
	}
	if !r.Confined() {
		a.useSharedPool(a.share(r))
		return nil
	}
	g, refusal := a.confine(r, p)
	if refusal != nil {
		return refusal
	}
	a.useSharedPool(g)
	return nil
}

// placeContainerHeld gives a container CPUs of its own, out of its pod's budget if that is in use.
func (a *Allocator) placeContainerHeld(r *Request) *Refusal {
	b := &bid{request: r, holder: containerHolder(r.Owner)}
	b.before = a.holding(b.holder)
	pods := a.holding(podHolder(r.PodUID))
	if a.isSoleUser(r.Owner) {
		b.before = pods
	} else if pods.isBudget() {
		b.donor = pods
	}
	h, refusal := a.decide(b)
	if refusal != nil {
		return refusal
	}
	a.hold(b.before, h)
	a.use(r, h, false)
	a.noteFigures(r)

	gained := h.held()
	if b.before.isInUse() {
		gained = gained.Minus(b.before.held())
	}
	a.refitBudget(r.PodUID, gained)
	return nil
}

// placePodHeld serves a PodScope request.
func (a *Allocator) placePodHeld(r *Request) *Refusal {
	if refusal := a.checkMayJoin(r); refusal != nil {
		return refusal
	}
	b := a.bidForPod(r)
	h, refusal := a.decidePodHeld(b)
	if refusal != nil {
		return refusal
	}
	a.join(r, b.before, h)
	return nil
}

func (a *Allocator) decidePodHeld(b *bid) (*holding, *Refusal) {
	r := b.request
	pods := a.holding(b.holder)
	if pods == nil || pods.request.Scope != PodScope || a.isLost(pods) {
		return a.decide(b)
	}
	if moved := a.betterPlace(b); moved != nil {
		return moved, nil
	}
	used := *pods
	used.phase = inUse
	mayShrink := a.isSoleUser(r.Owner) && !r.WholeNodes
	if r.CPUs <= pods.cpus.Len() && !mayShrink {
		return &used, nil
	}
	return a.resizePodHolding(b, &used)
}

// isLost reports whether a container with CPUs of its own has reused some of a pod's unused holding.
func (a *Allocator) isLost(h *holding) bool {
	return !h.isInUse() && h.held().Intersects(a.running.set)
}

// resizePodHolding resizes in place the holding that a bid is to replace. used is that holding, as if in use.
func (a *Allocator) resizePodHolding(b *bid, used *holding) (*holding, *Refusal) {
	resize := *b
	resize.before = used
	h, refusal := a.decide(&resize)
	if refusal != nil && !b.before.isInUse() {
		return a.decide(b) // nothing runs on it, so it can move to where there is room
	}
	return h, refusal
}

// bidForPod starts from the pod's holding or, if there is none, from the container's.
func (a *Allocator) bidForPod(r *Request) *bid {
	b := &bid{request: r, holder: podHolder(r.PodUID)}
	b.before = a.holding(b.holder)
	own := a.holding(containerHolder(r.Owner))
	if b.before == nil {
		b.before = own
	} else if own.isInUse() {
		b.donor = own
	}
	return b
}

// join makes a container a member, and records the pod's holding as it is to be. That is nil if its budget is spent.
func (a *Allocator) join(r *Request, before, after *holding) {
	joined := a.comesSecond(r.Owner)
	a.dropHolding(containerHolder(r.Owner))
	a.setPodHolding(r.PodUID, before, after)
	a.serve(r, after, joined)
	a.noteFigures(r)
}

// setPodHolding records a pod's holding, or that it has none, and has the members follow it.
func (a *Allocator) setPodHolding(podUID string, before, after *holding) {
	if after == nil {
		a.dropHolding(podHolder(podUID))
	} else {
		a.hold(before, after)
	}
	p := a.pod(podUID)
	if len(p.members) == 0 || p.grants[p.members[0]].shows(after) {
		return
	}
	for _, g := range p.memberGrants() {
		a.follow(g, after)
	}
}

// follow has a member's grant show a change that a sibling has made. On the same nodes its memory stays as it is.
func (a *Allocator) follow(g *Grant, h *holding) {
	if h == nil || !h.nodes.Equal(g.nodes) || !h.set.Equal(g.set) {
		a.serve(&g.request, h, g.joined)
		return
	}
	after := *g
	after.extent = h.extent
	a.putGrant(&after)
}

// shows reports whether a member's grant is up to date with its pod's holding, which may be nil.
func (g *Grant) shows(h *holding) bool {
	if h == nil {
		return g.budgetSpent
	}
	return g.cpus.Equal(h.cpus) && g.idleSiblings.Equal(h.idleSiblings)
}

// serve gives a member its pod's holding or, if that is nil, a shared pool.
func (a *Allocator) serve(r *Request, h *holding, joined bool) {
	if h != nil {
		a.use(r, h, joined)
		return
	}
	g := sharedGrant(r, r.fallbackPool())
	g.budgetSpent = true
	g.joined = joined
	a.putGrant(g)
}

// comesSecond reports whether another container had the pod's holding before this one.
func (a *Allocator) comesSecond(o Owner) bool {
	if g := a.Grant(o); g.isMember() {
		return g.joined
	}
	if a.pod(o.PodUID).otherMember(o.Container) != nil {
		return true
	}
	h := a.holding(podHolder(o.PodUID))
	return h != nil && h.request.Container != o.Container
}

// isSoleUser reports whether a container runs on its pod's holding, and no other does.
func (a *Allocator) isSoleUser(o Owner) bool {
	g := a.Grant(o)
	return g != nil && g.holder.Kind == PodHolder && len(a.pod(o.PodUID).members) == 1
}

// checkMayJoin refuses a newcomer that may not use its pools, and a request
// that one holding could not serve along with its running users.
func (a *Allocator) checkMayJoin(r *Request) *Refusal {
	if !a.Grant(r.Owner).isMember() {
		if _, refusal := a.layout.admitExclusive(r); refusal != nil {
			return refusal
		}
	}
	other := a.pod(r.PodUID).otherMember(r.Container)
	if other == nil {
		return nil
	}
	theirs := other.request.Placement
	theirs.CPUs = r.CPUs
	sameScope := other.request.Scope == r.Scope
	if sameScope && (r.Scope != PodBudgetScope || theirs == r.Placement) {
		return nil
	}
	return refuse(BadRequest, "it would share its pod's CPUs with container %q, which asks for another placement; "+
		"give the containers CPU requests of their own", other.request.Container)
}
