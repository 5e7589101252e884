package allocator

import (
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
)

// A Claim holds CPUs whether or not a container runs on them. A scheduler has chosen its groups.
type Claim struct {
	UID       string
	Namespace string
	// Placement has its pool and its options, and no count.
	config.Placement
	// Counts has, by the device of a group, all the CPUs that the claim is to hold there, idle or not.
	Counts map[string]int
}

// claimHolder gives a claim an entry of its own in the ledger, so that the end of no pod ends it.
func claimHolder(uid string) Holder { return Holder{Kind: ClaimHolder, PodUID: "claim/" + uid} }

func (c *Claim) request(cpus int) Request {
	r := Request{Namespace: c.Namespace, Placement: c.Placement}
	r.PodUID = claimHolder(c.UID).PodUID
	r.CPUs = cpus
	return r
}

// Claimed returns what a claim holds, as a grant to no container, or nil.
func (a *Allocator) Claimed(uid string) *Grant {
	h := a.holding(claimHolder(uid))
	if h == nil {
		return nil
	}
	return exclusiveGrant(&h.request, h)
}

// PlaceClaim gives a claim its CPUs, unless it has them. The error is a *Refusal, and then nothing has changed.
func (a *Allocator) PlaceClaim(c *Claim) (*Grant, error) {
	if g := a.Claimed(c.UID); g != nil {
		return g, nil
	}
	trial := a.Fork()
	if refusal := trial.takeForClaim(c); refusal != nil {
		return nil, refusal
	}
	*a = *trial
	return a.Claimed(c.UID), nil
}

func (a *Allocator) takeForClaim(c *Claim) *Refusal {
	groups := a.layout.Groups()
	if refusal := checkDevices(c, groups); refusal != nil {
		return refusal
	}
	var all extent
	for _, group := range groups {
		if c.Counts[group.Device] == 0 {
			continue
		}
		part, refusal := a.takeInGroup(c, group)
		if refusal != nil {
			return refusal
		}
		all = a.layout.newExtent(all.cpus.Or(part.cpus), all.idleSiblings.Or(part.idleSiblings), chosen)
		a.holdForClaim(c, all) // so that it counts against its namespace's limit in the next group
	}
	if c.NUMA == config.NUMASingle && all.nodes.Len() > 1 {
		return refuse(NUMA, "numa: single, but the scheduler gave it CPUs of NUMA node %s; "+
			"ask for them in one request, or remove that option", all.nodes)
	}
	return nil
}

// checkDevices refuses a claim whose counts are not all for some of the groups.
func checkDevices(c *Claim, groups []Group) *Refusal {
	var known, unknown []string
	for _, group := range groups {
		known = append(known, group.Device)
	}
	for device := range c.Counts {
		if !slices.Contains(known, device) {
			unknown = append(unknown, device)
		}
	}
	if unknown == nil {
		return nil
	}
	return refuse(BadRequest, "pool %q has no device %.64q, only [%s]; make a new pod, for the scheduler to choose again",
		c.Pool, slices.Min(unknown), strings.Join(known, ", "))
}

// takeInGroup chooses a claim's part of one group. It holds just what the scheduler has counted, in whole cores.
func (a *Allocator) takeInGroup(c *Claim, group Group) (extent, *Refusal) {
	count := c.Counts[group.Device]
	r := c.request(count)
	r.SMT = config.SMTWholeCores
	free := a.FreeIn(group)
	p, refusal := a.layout.admitExclusive(&r)
	switch {
	case refusal != nil:
		return extent{}, refusal
	case count%group.ThreadsPerCore != 0:
		return extent{}, refuse(BadRequest, "asked for %s of %s, whose cores have %d threads each; "+
			"ask for a multiple of %[3]d", counted(count, "CPU"), group.Device, group.ThreadsPerCore)
	case count > free.Len():
		return extent{}, refuse(NoRoom, "asked for %s of %s in pool %q, which has %d free; "+
			"wait for another claim to end, or ask for fewer", counted(count, "CPU"), group.Device, c.Pool, free.Len())
	}
	inGroup := *p
	inGroup.grantable = free
	e, refusal := a.take(&bid{request: &r, holder: claimHolder(c.UID)}, &inGroup)
	if refusal != nil {
		return extent{}, refusal
	}
	held := e.held()
	if held.Len() > count {
		return extent{}, refuse(BadRequest, "l3: exclusive would keep %s of %s from others, but the claim pays for %d; "+
			"ask for whole caches, or remove that option", counted(held.Len(), "CPU"), group.Device, count)
	}
	if c.SMT == config.SMTOnePerCore {
		return a.layout.newExtent(a.layout.hw.firstThreads(held), held, chosen), nil
	}
	return e, nil
}

// firstThreads returns one CPU of each of some whole cores.
func (hw *hardware) firstThreads(cores bitset.Set) bitset.Set {
	var first []int
	for cpu := range cores.All() {
		first = append(first, hw.cores[hw.coreOf[cpu]].threads[0])
	}
	return bitset.Of(first...)
}

func (a *Allocator) holdForClaim(c *Claim, e extent) {
	a.putHolding(&holding{extent: e, holder: claimHolder(c.UID), request: c.request(e.cpus.Len())})
}

// KeepClaim has a claim hold the CPUs that it was given before, whatever the pool file says now. It leaves
// out those that are offline or another holder's. Its containers follow once they are placed again.
func (a *Allocator) KeepClaim(c *Claim, cpus, idleSiblings bitset.Set) {
	a.ForgetClaim(c.UID)
	open := a.layout.hw.online.Minus(a.held.set)
	cpus = cpus.And(open)
	if !cpus.Empty() {
		idle := idleSiblings.Or(a.layout.hw.wholeCores(cpus)).And(open)
		a.holdForClaim(c, a.layout.newExtent(cpus, idle, chosen))
	}
}

// ForgetClaim frees a claim's CPUs. Its containers must have been stopped.
func (a *Allocator) ForgetClaim(uid string) { a.dropHolding(claimHolder(uid)) }

// placeOnClaims gives a container all the CPUs of its claims. That needs no one's leave, even if the pool is gone.
func (a *Allocator) placeOnClaims(r *Request) *Refusal {
	h := a.unionOf(r.Claims)
	if h == nil || h.cpus.Len() < r.CPUs {
		return refuse(NoRoom, "a CPU of its claim is offline or another container's; bring it back, or make a new pod")
	}
	if a.Grant(r.Owner).Claims() == nil {
		if refusal := a.checkMayUse(r, h); refusal != nil {
			return refusal
		}
		a.Forget(r.Owner)
	}
	a.use(r, h, false)
	a.noteFigures(r)
	return nil
}

// checkMayUse refuses a newcomer that could not have the CPUs of its claims for its pod alone.
func (a *Allocator) checkMayUse(r *Request, h *holding) *Refusal {
	if !r.Within.Empty() && !h.cpus.Within(r.Within) {
		return refuse(NoRoom, "its claim has CPU %s, but its pod's cgroup allows only %s; widen that cgroup",
			h.cpus, r.Within)
	}
	isRival := func(g *Grant) bool { return g.request.PodUID != r.PodUID && g.cpus.Intersects(h.cpus) }
	if a.grantsWhere(isRival) != nil {
		return refuse(BadRequest, "another pod runs on the CPUs of its claim; "+
			"give each pod a claim of its own, with a ResourceClaimTemplate")
	}
	return nil
}

// adoptOnClaims returns a grant, which is not yet in the ledger, if a container runs on just the CPUs of its claims.
func (a *Allocator) adoptOnClaims(r *Request, cpus bitset.Set) *Grant {
	h := a.unionOf(r.Claims)
	if h == nil || !h.cpus.Equal(cpus) || a.checkMayUse(r, h) != nil {
		return nil
	}
	a.Forget(r.Owner)
	return exclusiveGrant(r, h)
}

// unionOf returns what some claims hold, as one holding that is not in the ledger. It is nil if that is nothing.
func (a *Allocator) unionOf(claims []string) *holding {
	var cpus, idle bitset.Set
	for _, uid := range claims {
		if h := a.holding(claimHolder(uid)); h != nil {
			cpus = cpus.Or(h.cpus)
			idle = idle.Or(h.idleSiblings)
		}
	}
	if cpus.Empty() {
		return nil
	}
	return &holding{extent: a.layout.newExtent(cpus, idle, chosen), holder: claimHolder(claims[0])}
}

// Claims returns the UIDs of the claims whose CPUs a container runs on. It accepts nil, which is no grant.
func (g *Grant) Claims() []string {
	if g == nil || g.holder.Kind != ClaimHolder {
		return nil
	}
	return g.request.Claims
}
