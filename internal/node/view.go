package node

import (
	"cmp"
	"maps"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/target"
)

// Dirty is the pods whose targets may have changed, and the targets that have ended.
type Dirty struct {
	Machine *placed.Machine
	Pods    []*placed.Pod
	Gone    []target.Key
}

// changed notes that something in a pod is no longer as its view shows it.
func (n *Node) changed(p *pod) {
	p.view = nil
	n.markDirty(p)
}

func (n *Node) markDirty(p *pod) {
	if !p.dirty {
		p.dirty = true
		n.dirty = append(n.dirty, p)
	}
}

// Invalidate makes the pods dirty whose overlay may have changed.
func (n *Node) Invalidate(affected func(*placed.Pod) bool) {
	for _, p := range n.pods {
		if !p.dirty && affected(n.viewOf(p)) {
			n.markDirty(p)
		}
	}
}

// TakeDirty returns what has become dirty since the last call.
func (n *Node) TakeDirty() Dirty {
	n.followPools()
	dirty := Dirty{Machine: n.machine, Gone: n.gone, Pods: make([]*placed.Pod, len(n.dirty))}
	slices.SortFunc(n.dirty, byArrival)
	for i, p := range n.dirty {
		dirty.Pods[i] = n.viewOf(p)
		p.dirty = false
		if len(p.sandboxes) == 0 {
			delete(n.pods, p.key)
		}
	}
	clear(n.dirty)
	n.dirty = n.dirty[:0]
	n.gone = nil
	return dirty
}

func byArrival(a, b *pod) int { return cmp.Compare(a.arrival, b.arrival) }

// followPools makes the pods dirty that run on a pool whose CPUs have changed.
func (n *Node) followPools() {
	if n.poolsVersion == n.allocator.Version() {
		return
	}
	before := n.machine.Pools
	n.readPools()
	var moved []string
	for name, cpus := range n.machine.Pools {
		if !cpus.Equal(before[name]) {
			moved = append(moved, name)
		}
	}
	if moved != nil {
		n.Invalidate(func(p *placed.Pod) bool { return movesWith(p, n.machine, moved) })
	}
}

func (n *Node) readPools() {
	machine := *n.machine
	machine.Layout = n.Layout()
	machine.Pools = map[string]bitset.Set{}
	pools := n.Layout().Config().Pools
	for i := range pools {
		if pool := &pools[i]; pool.Type != config.Exclusive {
			machine.Pools[pool.Name] = n.allocator.CPUsOf(pool.Name)
		}
	}
	n.machine = &machine
	n.poolsVersion = n.allocator.Version()
}

// View returns the whole node as it is now.
func (n *Node) View() *placed.Node {
	n.followPools()
	view := &placed.Node{
		Machine:    n.machine,
		Pods:       make([]*placed.Pod, 0, len(n.pods)),
		Claims:     n.viewOfClaims(),
		Allocator:  n.allocator.Fork(),
		Refusals:   slices.Clone(n.refusals),
		Placements: slices.Clone(n.placements),
	}
	for _, p := range slices.SortedFunc(maps.Values(n.pods), byArrival) {
		view.Pods = append(view.Pods, n.viewOf(p))
	}
	return view
}

// ViewOfPod returns the pod of a known sandbox as it is now, and the machine that it runs on.
func (n *Node) ViewOfPod(podID string) (*placed.Machine, *placed.Pod) {
	n.followPools()
	return n.machine, n.viewOf(n.sandboxes[podID].pod)
}

func (n *Node) viewOf(p *pod) *placed.Pod {
	if p.view != nil {
		return p.view
	}
	view := &placed.Pod{Cgroup: p.cgroup, Sandboxes: make([]placed.Sandbox, len(p.sandboxes))}
	for i, s := range p.sandboxes {
		view.Sandboxes[i] = n.viewOfSandbox(s)
	}
	shareTuning(view)
	p.mayHaveRecords = p.mayHaveRecords || len(lastingRecords(view)) > 0
	view.MayHaveRecords = p.mayHaveRecords
	p.view = view
	return view
}

func (n *Node) viewOfSandbox(s *sandbox) placed.Sandbox {
	view := placed.Sandbox{
		LivePod:    s.LivePod,
		Read:       s.read,
		Containers: make([]placed.Container, len(s.containers)),
		Native:     s.native,
		LastPool:   s.lastPool,
	}
	for i, c := range s.containers {
		view.Containers[i] = n.viewOfContainer(c)
	}
	for _, grant := range n.allocator.Held(s.UID) {
		o := n.owners[grant.Request().Owner]
		// A pod's grant outlasts the sandbox that it was made in, if a newer one is there.
		if o == nil || o.sandbox == s {
			view.Kept = append(view.Kept, grant)
		}
	}
	return view
}

func (n *Node) viewOfContainer(c *container) placed.Container {
	grant := n.grantOf(c)
	if grant != nil {
		c.noteTraces(grant) // a sibling's event may have changed it
	}
	view := placed.Container{
		LiveContainer:  c.LiveContainer,
		QoS:            &c.asks.QoS,
		Grant:          grant,
		Origin:         c.origin,
		Tuning:         n.tuningOf(c, grant),
		Waiting:        c.waiting,
		RuntimeCPUs:    c.runtimeCPUs,
		Started:        c.started,
		RealTime:       c.realTime,
		ResetMems:      c.resetMems,
		StaleQuota:     c.staleQuota,
		MayHaveRecords: c.mayHaveRecords,
	}
	if view.Exclusive() {
		view.Outlives = n.allocator.Outlives(view.Grant)
	} else if pool := n.Layout().Config().Pool(view.Pool()); pool != nil {
		view.Reclaimed = pool.Type == config.Reclaimed
	}
	if c.waiting != nil && c.unresolved == nil && c.asks.Forbidden == nil {
		view.Wants = new(n.requestOf(c))
	}
	return view
}
