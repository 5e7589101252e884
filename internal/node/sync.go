package node

import (
	"cmp"
	"slices"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/node/adopt"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// Found is a container that exists already, and where it runs.
type Found struct {
	workload.LiveContainer
	adopt.Observed
	Pod       *workload.LivePod // with its annotations
	CreatedAt int64
	Started   bool
	// RunsOn is its cpuset within that of its pod. It is empty if neither limits it.
	RunsOn bitset.Set
	// InOwnCgroup means that its processes were seen in its cgroup.
	InOwnCgroup bool
	// ReportsNoRequest means that its MilliCPU comes from its cgroup's weight alone.
	ReportsNoRequest bool
}

// FoundPod is a sandbox that exists already.
type FoundPod struct {
	*workload.LivePod
	PauseCPUs bitset.Set      // where its pause container runs, which is no one's own place
	Records   []target.Record // on its cgroup
}

// SyncPods makes the node's sandboxes those that the runtime lists. It goes before Sync.
func (n *Node) SyncPods(pods []FoundPod) {
	live := make(map[string]bool, len(pods))
	for _, p := range pods {
		live[p.ID] = true
		n.RunPod(p.LivePod)
		pod := n.sandboxes[p.ID].pod
		pod.mayHaveRecords = pod.mayHaveRecords || len(p.Records) > 0
		n.changed(pod)
	}
	for id := range n.sandboxes {
		if !live[id] {
			n.StopPod(id)
		}
	}
}

// Sync makes the node's containers those that the runtime lists.
func (n *Node) Sync(pods []FoundPod, found []Found) {
	live := make(map[string]bool, len(found))
	for i := range found {
		live[found[i].ID] = true
	}
	for id, c := range n.containers {
		if !live[id] {
			n.drop(c)
			n.refillBudget(c.sandbox)
		}
	}
	n.Discover(pods, found)
}

// An adoptee is a container whose creation corral did not see.
type adoptee struct {
	*container
	found    *Found
	evidence adopt.Evidence
	verdict  adopt.Verdict
}

// Discover takes in such containers, of known sandboxes. It adopts each placement
// that is valid, and leaves the rest waiting for theirs.
func (n *Node) Discover(pods []FoundPod, found []Found) {
	adoptees := n.takeIn(found)
	shared := adopt.NewSharedSets(n.Layout().Reserved(), n.plannedSets())
	for _, p := range pods {
		shared.NoteHelper(p.PauseCPUs)
	}
	for _, a := range adoptees {
		a.evidence = n.evidenceOf(a)
		shared.Learn(&a.evidence)
	}
	for _, a := range adoptees {
		switch {
		case a.leftAlone():
		case a.asks.Request.Claims != nil && a.unresolved == nil:
			a.verdict = adopt.Verdict{Standing: adopt.Valid, CPUs: a.found.CPUs} // its claims tell if that is right
		default:
			a.verdict = adopt.Judge(&a.evidence, shared)
		}
	}
	slices.SortStableFunc(adoptees, byStanding)
	for _, a := range adoptees {
		if !n.adopt(a) {
			n.park(a)
		}
	}
	// What was kept for stopped containers comes after all that runs, and before all that waits.
	for _, p := range pods {
		n.restoreKept(p)
	}
	n.roomFreed = true
}

// byStanding puts the best right first.
func byStanding(a, b *adoptee) int { return cmp.Compare(b.verdict.Standing, a.verdict.Standing) }

// takeIn lists the containers, and returns those that are new and need a place, the oldest first.
func (n *Node) takeIn(found []Found) []*adoptee {
	oldestFirst := make([]*Found, len(found))
	for i := range found {
		oldestFirst[i] = &found[i]
	}
	slices.SortStableFunc(oldestFirst, func(a, b *Found) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	var adoptees []*adoptee
	for _, f := range oldestFirst {
		if f.InOwnCgroup {
			n.SetRunsNatively(f.Pod.ID)
		}
		if n.hasBatchWeight(f) {
			f.MilliCPU = 0
		}
		if c := n.containers[f.ID]; c != nil {
			n.refresh(c, f)
			continue
		}
		s := n.sandboxes[f.Pod.ID]
		if s == nil {
			continue
		}
		c := n.newContainer(s, f.LiveContainer, f.Started)
		c.createdAt = f.CreatedAt
		c.staleQuota = true
		c.mayHaveRecords = f.Record != nil
		c.realTime = f.SpecRealTime && f.OnceGranted() // corral gives that policy only with a grant
		if n.hasSuccessor(c) {
			c.replaced = true
			n.list(c)
			continue
		}
		n.add(c)
		n.allocator.Stop(c.owner()) // a predecessor's grant becomes a memory
		adoptees = append(adoptees, &adoptee{container: c, found: f})
	}
	return slices.DeleteFunc(adoptees, func(a *adoptee) bool { return a.replaced })
}

// hasBatchWeight reports whether a container's weight is what corral made of its batch resources, and so no request.
func (n *Node) hasBatchWeight(f *Found) bool {
	s := n.sandboxes[f.Pod.ID]
	if s == nil || !f.ReportsNoRequest || f.MilliCPU == 0 {
		return false
	}
	spec := f.LiveContainer
	spec.MilliCPU = 0
	asks, err := request.Resolve(n.inputOf(s, &spec))
	if err != nil {
		return false
	}
	return n.Layout().Config().IsReclaimed(asks.Request.Pool)
}

func (n *Node) hasSuccessor(c *container) bool {
	o := n.owners[c.owner()]
	return o != nil && o.current != nil && 0 < c.createdAt && c.createdAt < o.current.createdAt
}

// refresh catches a known container up with what happened while corral was away.
func (n *Node) refresh(c *container, f *Found) {
	c.started = c.started || f.Started
	c.expires = time.Time{}
	n.changed(c.sandbox.pod)
	to := c.Resources
	to.MilliCPU = f.MilliCPU
	to.MemoryLimit = f.MemoryLimit
	if to == c.Resources {
		return
	}
	c.staleQuota = true
	if err := n.resize(c, to, f.Host); err != nil {
		n.wait(c, err)
	}
}

func (n *Node) plannedSets() map[string]bitset.Set {
	n.followPools()
	return n.machine.Pools
}

func (n *Node) evidenceOf(a *adoptee) adopt.Evidence {
	e := adopt.Evidence{
		Observed: a.found.Observed,
		Allowed:  a.sandbox.Allowed,
		Asks:     a.asks.Request,
		Written:  a.asks.Written,
		Refused:  a.unresolved != nil,

		MayHaveSpan: n.hasLocality() && (a.found.Reported.Empty() || a.PlacedByCorral),
	}
	if e.Refused {
		e.Asks = bareRequest(&e.Asks)
	}
	if pool, milliCPU := e.FirstGrant(); milliCPU > 0 && !e.Refused && e.Asks.CPUs == 0 {
		e.ResizedOut = n.wouldGrant(a.container, pool, milliCPU)
	}
	return e
}

func (n *Node) hasLocality() bool {
	pools := n.Layout().Config().Pools
	return slices.ContainsFunc(pools, func(p config.Pool) bool { return p.Locality != config.LocalityNone })
}

// wouldGrant reports whether the pool file would give a container CPUs of a pool, if it requested so much.
func (n *Node) wouldGrant(c *container, pool string, milliCPU int64) bool {
	spec := *c.LiveContainer
	spec.MilliCPU = milliCPU
	asks, err := request.Resolve(n.inputOf(c.sandbox, &spec))
	return err == nil && asks.Exclusive() && asks.Request.Pool == pool
}

var changedPoolFile = request.Origin{Kind: request.ByRule, Text: "a pool file that has changed since"}

// adopt makes a grant of the CPUs that a container runs on, if its verdict and the other grants allow that.
func (n *Node) adopt(a *adoptee) bool {
	v := &a.verdict
	if v.Standing == adopt.None {
		return false
	}
	r := n.requestOf(a.container)
	origin := a.asks.Origin
	if v.Former != nil {
		r = bareRequest(&r)
		r.Placement = *v.Former
		r.Scope = scopeOf(v.Holder)
		origin = changedPoolFile
	}
	if r.Scope == allocator.PodSetScope {
		r.Slice = v.Slice
	}
	grant := n.allocator.Adopt(r, allocator.Observed{
		Set:          v.Set,
		CPUs:         v.CPUs,
		Mems:         a.found.Mems,
		IdleSiblings: v.IdleSiblings,
		Doubtful:     v.Standing < adopt.Valid,
	})
	if grant == nil {
		return false
	}
	n.assign(a.container, grant, origin)
	if mems := a.found.Mems; !mems.Empty() && !n.Layout().MemoryNodes().Within(mems) {
		a.resetMems = true // in case those nodes cannot hold it, and the grant is not bound
	}
	a.pinsCPUs = n.wasPinned(a, grant)
	if v.Resized {
		n.wait(a.container, errUnplaced)
	}
	return true
}

// wasPinned reports whether a holder's processes were pinned when it was created, at the size of its grant.
func (n *Node) wasPinned(a *adoptee, grant *allocator.Grant) bool {
	then := *a.container
	then.asks = &request.Resolved{Request: grant.Request(), Origin: a.origin}
	then.asks.Request.CPUs = grant.CPUs().Len()      // which counts for one that has no slice
	launch, _ := n.launchOf(&then, &a.found.Pod.Pod) // a list that is refused has pinned nothing
	return pinsCPUs(&launch)
}

// park has a container that keeps nothing wait for its place.
func (n *Node) park(a *adoptee) {
	f := a.found
	a.resetMems = f.OnceGranted() && !f.Mems.Empty()
	a.origin = a.asks.Origin
	if a.asks.Request.Confined() {
		a.home = n.Layout().NodesOf(f.RunsOn)
	}
	if a.asks.Request.OneNode && f.Mems.Len() == 1 {
		a.home = f.Mems
	}
	hints := []bitset.Set{f.EnvCPUs, f.Reported} // the weakest first
	if f.Record != nil {
		hints = append(hints, f.Record.CPUs, f.Record.Set)
	}
	for _, earlier := range hints {
		if earlier.Len() == a.asks.Request.CPUs {
			a.earlier = earlier
		}
	}
	n.wait(a.container, errUnplaced)
}

// restoreKept takes up the grants that an earlier corral kept for a pod's stopped containers.
func (n *Node) restoreKept(p FoundPod) {
	s := n.sandboxes[p.ID]
	if s == nil {
		return
	}
	for _, record := range p.Records {
		r := allocator.Request{
			Owner:     allocator.Owner{PodUID: record.PodUID, Container: record.Container},
			Namespace: s.Namespace,
			Placement: record.Placement,
			Traits:    allocator.Traits{Scope: scopeOf(record.Holder)},
			MilliCPU:  record.MilliCPU,
		}
		if r.PodUID != s.UID || !n.allocator.Keep(r, record.CPUs, record.IdleSiblings) {
			continue
		}
		if n.owners[r.Owner] == nil {
			n.own(s, r.Owner, nil)
		}
		n.changed(s.pod)
	}
}

func scopeOf(holder target.Holder) allocator.Scope {
	for scope, name := range holders {
		if name == holder {
			return scope
		}
	}
	return allocator.ContainerScope
}
