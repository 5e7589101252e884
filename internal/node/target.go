package node

import (
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/cgroup"
)

// Kind is what a cgroup holds.
type Kind uint8

// The kinds of cgroup that corral manages.
const (
	KindContainer Kind = iota
	KindPause
	KindPod
)

// Key names a target: by container id, by sandbox id or, since sandboxes may
// share one, by the pod cgroup's folder.
type Key struct {
	Kind Kind
	ID   string
}

// Settings are the values that corral keeps in a cgroup's files. An empty set
// means that the file is not corral's concern.
type Settings struct {
	CPUs, Mems  bitset.Set
	Unthrottled bool
}

// Equal reports whether both would leave the files the same.
func (s Settings) Equal(o Settings) bool {
	return s.CPUs.Equal(o.CPUs) && s.Mems.Equal(o.Mems) && s.Unthrottled == o.Unthrottled
}

// Target is the desired state of one cgroup.
type Target struct {
	Key
	Cgroup   cgroup.Path
	Subgroup string
	Settings
	Knobs cgroup.Settings

	// Quota is what to give back when it is throttled again. If stale, a value
	// that was seen in its file is better.
	Quota      int64
	StaleQuota bool

	Started bool
	Trimmed bool // a parent cgroup is narrower than CPUs
	Opaque  bool // it runs in a sandboxed runtime, where a host cgroup proves nothing

	Pool             string
	Own, Idle, Nodes bitset.Set // of an exclusive grant
	Tuning           config.Tuning
}

func (c *container) sharedPool() string {
	if c.grant == nil {
		return config.SharedPool
	}
	return c.grant.SharedPool()
}

// sharedCPUs returns a pool's CPUs, within what a pod's cgroup allows: cgroup v1 refuses more.
func (n *Node) sharedCPUs(name string, p *pod) bitset.Set {
	cpus := n.poolCPUs(name)
	if n.released {
		cpus = n.online
	} else if n.leavesAlone(name) {
		return bitset.Set{}
	}
	if !cpus.Within(p.Allowed) && cpus.Intersects(p.Allowed) {
		return cpus.And(p.Allowed)
	}
	return cpus
}

// Target returns the desired state of a container.
func (n *Node) Target(id string) (Target, bool) {
	if c := n.containers[id]; c != nil {
		return n.target(c), true
	}
	return Target{}, false
}

func (n *Node) target(c *container) Target {
	t := Target{
		Key: Key{KindContainer, c.ID}, Cgroup: c.Cgroup, Subgroup: c.Subgroup, Pool: config.SharedPool,
		Quota: c.Quota, StaleQuota: c.staleQuota, Started: c.started, Opaque: c.pod.opaque(), Knobs: n.knobs(c),
	}
	if c.grant != nil {
		t.Pool = c.grant.Request().Pool
	}
	if pool := c.sharedPool(); pool != "" || n.released {
		t.CPUs = n.sharedCPUs(pool, c.pod)
	}
	if c.exclusive() && !n.released {
		t.Own, t.Idle, t.Nodes = bitset.From(c.grant.CPUs()), bitset.From(c.grant.Idle()), bitset.From(c.grant.Nodes())
		t.CPUs, t.Mems, t.Unthrottled = t.CPUs.Or(t.Own), bitset.From(c.grant.Mems()), true
		if p := n.Layout().Config().Pool(t.Pool); p != nil {
			t.Tuning = p.Tuning
		}
	}
	if c.grant != nil && !c.exclusive() && !n.released && c.grant.Bound() {
		if part := t.CPUs.And(bitset.From(n.Layout().CPUsOn(c.grant.Nodes()))); !part.Empty() {
			t.CPUs = part
		}
		t.Mems = bitset.From(c.grant.Mems())
	}
	t.Trimmed = !c.pod.Allowed.Empty() && !t.CPUs.Within(c.pod.Allowed)
	if c.wasBound && t.Mems.Empty() {
		t.Mems = bitset.From(n.Layout().MemoryNodes())
	}
	return t
}

func (p *pod) opaque() bool {
	return slices.ContainsFunc([]string{"kata", "runsc", "gvisor"}, func(name string) bool { return strings.Contains(p.RuntimeHandler, name) })
}

// Release makes every target all CPUs, with its quota back.
func (n *Node) Release() {
	n.released = true
	for _, p := range n.pods {
		n.touchPause(p)
		n.touchAll(p)
	}
}

// Grants returns the targets of the containers that have CPUs of their own.
func (n *Node) Grants() (targets []Target) {
	for _, c := range n.containers {
		if c.exclusive() && !n.released {
			targets = append(targets, n.target(c))
		}
	}
	return targets
}
