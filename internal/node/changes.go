package node

import (
	"maps"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/colocation"
)

// Changes are the targets that differ, or may, since the last call.
type Changes struct {
	Set  []Target
	Gone []Key
}

// A changeLog finds what an event changed without looking at every container.
type changeLog struct {
	touched   map[*container]struct{}
	pauses    map[*pod]struct{}
	gone      []Key
	roomFreed bool

	sharing     map[*container]string // the shared pool of each container that has one
	withPause   map[*pod]struct{}
	pools       map[string]*poolView
	lifted      map[string]map[*container]struct{} // the exclusive containers in each pod cgroup
	liftChanged map[string]*pod
}

type poolView struct {
	cpus, announced bitset.Set
	version         uint64
	members         map[*container]struct{}
}

func newChangeLog() changeLog {
	return changeLog{
		touched: map[*container]struct{}{}, pauses: map[*pod]struct{}{}, sharing: map[*container]string{},
		withPause: map[*pod]struct{}{}, pools: map[string]*poolView{}, lifted: map[string]map[*container]struct{}{}, liftChanged: map[string]*pod{},
	}
}

func (n *Node) pool(name string) *poolView {
	view := n.pools[name]
	if view == nil {
		view = &poolView{members: map[*container]struct{}{}}
		n.pools[name] = view
	}
	if view.cpus.Empty() || view.version != n.allocator.Version() {
		view.cpus, view.version = bitset.From(n.allocator.CPUsOf(name)), n.allocator.Version()
		if n.isReclaimed(name) {
			view.cpus = colocation.Choose(n.Layout().Machine(), view.cpus, n.limits.CPUs)
		}
	}
	return view
}

func (n *Node) poolCPUs(name string) bitset.Set { return n.pool(name).cpus }

func (n *Node) touch(c *container) { n.touched[c] = struct{}{} }

func (n *Node) touchPause(p *pod) {
	if p.Pause.Dir != "" {
		n.pauses[p], n.withPause[p] = struct{}{}, struct{}{}
	}
}

func (n *Node) forget(c *container) {
	delete(n.touched, c)
	n.join(c, "", false)
	n.notePodKnobs(c.pod, c.pod.hasBatch())
	n.gone = append(n.gone, Key{KindContainer, c.ID})
}

func (n *Node) forgetPause(p *pod) {
	delete(n.pauses, p)
	delete(n.withPause, p)
	n.gone = append(n.gone, Key{KindPause, p.ID})
}

// join records which shared pool a container follows, and whether it lifts its pod's quota.
func (n *Node) join(c *container, pool string, lifts bool) {
	if before := n.sharing[c]; before != pool {
		if delete(n.sharing, c); before != "" {
			delete(n.pools[before].members, c)
		}
		if pool != "" {
			n.sharing[c], n.pool(pool).members[c] = pool, struct{}{}
		}
	}
	dir := c.pod.Cgroup.Dir
	if _, did := n.lifted[dir][c]; dir == "" || !lifts && !did && !n.released {
		return
	}
	n.liftChanged[dir] = c.pod
	if !lifts {
		if delete(n.lifted[dir], c); len(n.lifted[dir]) == 0 {
			delete(n.lifted, dir)
		}
	} else if n.lifted[dir] == nil {
		n.lifted[dir] = map[*container]struct{}{c: {}}
	} else {
		n.lifted[dir][c] = struct{}{}
	}
}

// Changes serves the containers that wait, and returns what to apply.
func (n *Node) Changes() Changes {
	if n.roomFreed {
		n.retry()
		n.roomFreed = false
	}
	n.followPools()
	n.followIdleness()
	changes := Changes{Gone: n.gone}
	for _, c := range slices.SortedFunc(maps.Keys(n.touched), byArrival) {
		t := n.target(c)
		n.join(c, c.sharedPool(), t.Unthrottled)
		n.notePodKnobs(c.pod, t.Knobs != nil)
		changes.Set = append(changes.Set, t)
	}
	for p := range n.pauses {
		changes.Set = append(changes.Set, Target{
			Key: Key{KindPause, p.ID}, Cgroup: p.Pause, Started: true, Pool: config.SharedPool,
			Settings: Settings{CPUs: n.sharedCPUs(config.SharedPool, p)},
		})
	}
	ancestors := map[string]Target{}
	for dir, p := range n.liftChanged {
		changes.Set = append(changes.Set, Target{
			Key: Key{KindPod, dir}, Cgroup: p.Cgroup, Started: true, Quota: n.likelyQuota(p), StaleQuota: true,
			Settings: Settings{Unthrottled: n.lifted[dir] != nil}, Knobs: n.knobsOfPod(p, ancestors),
		})
	}
	changes.Set = slices.AppendSeq(changes.Set, maps.Values(ancestors))
	// Fresh maps, because walking one costs as much as its greatest size.
	n.touched, n.pauses, n.liftChanged, n.gone = map[*container]struct{}{}, map[*pod]struct{}{}, map[string]*pod{}, nil
	return changes
}

// followPools touches everything in a shared pool whose CPUs have changed.
func (n *Node) followPools() {
	n.pool(config.SharedPool)
	for name := range n.pools {
		view := n.pool(name)
		if view.cpus.Equal(view.announced) {
			continue
		}
		view.announced = view.cpus
		maps.Copy(n.touched, view.members)
		if name == config.SharedPool {
			for p := range n.withPause {
				n.touchPause(p)
			}
		}
	}
}

// likelyQuota is a release's last resort for a pod whose quota was never seen.
// The kubelet sets one only if every container has a limit.
func (n *Node) likelyQuota(p *pod) (quota int64) {
	lifted := false
	for _, c := range p.containers {
		if !n.released || c.Quota <= 0 {
			return 0
		}
		quota, lifted = quota+c.Quota, lifted || c.exclusive()
	}
	if !lifted {
		return 0
	}
	return max(quota, p.Quota)
}
