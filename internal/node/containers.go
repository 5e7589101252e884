package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/starter"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// CreateTimeout is how long a grant waits for its container to appear. CRI-O says nothing when a creation fails.
const CreateTimeout = time.Minute

// Launch is how a new container differs from its spec, beyond its cgroup.
type Launch struct {
	Variables []request.Variable
	Processes []starter.Process // that replace its command, if any
}

// Create places a new container, or refuses it and changes nothing.
func (n *Node) Create(pod *workload.LivePod, spec workload.LiveContainer, now time.Time) (Launch, error) {
	launch, err := n.TryCreate(pod, spec, now)
	if err != nil {
		return Launch{}, n.RefuseCreation(pod.ID, spec, err, now)
	}
	return launch, nil
}

// RefuseCreation records the error of TryCreate as a refusal, and returns that.
func (n *Node) RefuseCreation(podID string, spec workload.LiveContainer, why error, now time.Time) error {
	return n.refuse(n.newContainer(n.sandboxes[podID], spec, false), why, now)
}

// TryCreate is Create for a caller that may yet make room: it records no refusal.
func (n *Node) TryCreate(pod *workload.LivePod, spec workload.LiveContainer, now time.Time) (Launch, error) {
	n.RunPod(pod)
	c := n.newContainer(n.sandboxes[pod.ID], spec, false)
	c.createdAt = now.UnixNano()
	c.expires = now.Add(CreateTimeout)
	launch, err := n.admit(c, &pod.Pod)
	if err != nil {
		return Launch{}, err
	}
	r := n.requestOf(c)
	if err := n.checkRealTimeStays(c.sandbox, &r); err != nil {
		return Launch{}, err
	}
	grant, err := n.allocator.Place(r)
	if err != nil {
		return Launch{}, err
	}
	c.pinsCPUs = pinsCPUs(&launch)
	c.realTime = n.tuningOf(c, grant).Scheduler.Policy.RealTime()
	n.add(c)
	n.assign(c, grant, c.asks.Origin)
	if c.origin.Kind != request.ByDefault {
		n.notePlacement(c, grant)
	}
	return n.launchOn(grant, &launch), nil
}

// launchOn fills a launch in with the CPUs that its container has got.
func (n *Node) launchOn(grant *allocator.Grant, launch *request.Launch) Launch {
	var shared bitset.Set
	if pool := grant.Request().Shared; pool != "" {
		shared = n.allocator.CPUsOf(pool)
	}
	machine := n.Layout().Machine()
	return Launch{
		Variables: launch.Environment(grant.CPUs(), shared, machine),
		Processes: launch.Pin(grant.CPUs(), machine),
	}
}

// newContainer returns a container that the node has yet to list.
func (n *Node) newContainer(s *sandbox, spec workload.LiveContainer, started bool) *container {
	n.resolver.Trim(&spec.Container)
	c := &container{LiveContainer: &spec, sandbox: s, started: started}
	c.runtimeCPUs = c.placedByCRIO()
	n.resolve(c)
	return c
}

// admit checks all that could refuse a new container, other than a lack of room.
func (n *Node) admit(c *container, pod *workload.Pod) (request.Launch, error) {
	if c.unresolved != nil {
		return request.Launch{}, c.unresolved
	}
	if c.asks.Forbidden != nil {
		return request.Launch{}, c.asks.Forbidden
	}
	if err := n.checkAllowed(c); err != nil {
		return request.Launch{}, err
	}
	launch, err := n.launchOf(c, pod)
	if err == nil && launch.Processes != nil && c.NoStarter != nil {
		err = fmt.Errorf("its processes cannot be pinned: %w", c.NoStarter)
	}
	return launch, err
}

// launchOf needs the pod as the runtime sends it, since the node keeps no annotations.
func (n *Node) launchOf(c *container, pod *workload.Pod) (request.Launch, error) {
	launches := n.resolver.ReadLaunches(n.Layout().Config(), pod)
	return launches.Of(n.inputOf(c.sandbox, c.LiveContainer), c.asks)
}

func pinsCPUs(launch *request.Launch) bool {
	return slices.ContainsFunc(launch.Processes, func(p request.Process) bool { return p.Count > 0 })
}

// checkAllowed refuses a shared container that the kernel would put outside its pool.
func (n *Node) checkAllowed(c *container) error {
	s := c.sandbox
	pool := c.asks.Request.Pool
	if s.Allowed.Empty() || c.asks.Exclusive() || c.leftAlone() {
		return nil
	}
	cpus := n.allocator.CPUsOf(pool)
	if cpus.Intersects(s.Allowed) {
		return nil
	}
	return &allocator.Refusal{Reason: allocator.NoRoom, Message: fmt.Sprintf(
		"pool %q has CPU %s, but the pod's cgroup %s allows only %s; widen that cgroup, or its ancestors",
		pool, cpus, s.Cgroup.Dir, s.Allowed)}
}

// Created notes that the runtime has finished creating a container.
func (n *Node) Created(id string) {
	if c := n.containers[id]; c != nil {
		c.expires = time.Time{}
	}
}

// Start notes that a container is about to run. The error refuses one that was
// created without corral, and cannot have what it asks for.
func (n *Node) Start(id string, now time.Time) error {
	c := n.containers[id]
	if c == nil {
		return nil
	}
	wasStarted := c.started
	c.started = true
	c.expires = time.Time{}
	n.changed(c.sandbox.pod)
	if c.waiting == nil || wasStarted {
		return nil
	}
	if err := n.place(c, allocator.FullDetail); err != nil {
		return n.refuse(c, err, now)
	}
	return nil
}

// Stop frees a container's CPUs, unless a successor has them.
func (n *Node) Stop(id string) {
	c := n.containers[id]
	if c == nil {
		return
	}
	n.drop(c)
	if c.sandbox.ended == nil {
		c.sandbox.ended = map[string]struct{}{}
	}
	c.sandbox.ended[id] = struct{}{}
	n.refillBudget(c.sandbox)
}

// Remove forgets a container.
func (n *Node) Remove(podID, id string) {
	n.Stop(id)
	if s := n.sandboxes[podID]; s != nil {
		delete(s.ended, id)
	}
}

// Expire drops the containers that were never created after all, and forgets the sets of pods that have ended.
func (n *Node) Expire(now time.Time) {
	n.expireSets(now)
	for _, c := range n.containers {
		if !c.expires.IsZero() && now.After(c.expires) {
			n.drop(c)
			n.refillBudget(c.sandbox)
		}
	}
}

// add makes a container the one that uses its owner's grant.
func (n *Node) add(c *container) {
	if twice := n.containers[c.ID]; twice != nil {
		n.unlist(twice)
	}
	if before := n.owners[c.owner()]; before != nil && before.current != nil && before.current.ID != c.ID {
		n.replace(before.current)
	}
	n.list(c)
	n.own(c.sandbox, c.owner(), c)
}

// replace takes a container's grant away for its successor. One that ran has nearly always exited,
// with its stop event on the way. In case it has not, it moves to the shared pool.
func (n *Node) replace(old *container) {
	old.replaced = true
	n.stopWaiting(old)
	n.changed(old.sandbox.pod)
	n.roomFreed = true
	if !old.expires.IsZero() { // its creation has failed, and no event will say so
		n.unlist(old)
	}
}

func (n *Node) list(c *container) {
	n.arrivals++
	c.arrival = n.arrivals
	n.containers[c.ID] = c
	c.sandbox.containers = append(c.sandbox.containers, c)
	if c.leftAlone() {
		n.leftAlone[c] = struct{}{}
	}
	n.changed(c.sandbox.pod)
}

// drop ends a container.
func (n *Node) drop(c *container) {
	n.unlist(c)
	if o := n.owners[c.owner()]; o != nil && o.current == c {
		n.allocator.Stop(c.owner())
		o.current = nil
		n.roomFreed = true
	}
}

func (n *Node) unlist(c *container) {
	delete(n.containers, c.ID)
	delete(n.waiting, c)
	delete(n.leftAlone, c)
	c.sandbox.containers = without(c.sandbox.containers, c)
	n.gone = append(n.gone, target.ContainerKey(c.ID))
	if c.Monitor.Dir != "" {
		n.gone = append(n.gone, target.HelperKey(c.ID))
	}
	n.changed(c.sandbox.pod)
}
