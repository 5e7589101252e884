// Package control joins the desired state to the host, under one lock. Each method is one
// event: it reads what the host knows, tells the node, and has the writer apply what follows.
package control

import (
	"context"
	"sync"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/base/wake"
	"github.com/corral-nri/corral/internal/host/cgroupsync"
	"github.com/corral-nri/corral/internal/host/devices"
	"github.com/corral-nri/corral/internal/host/tuning"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/node/adopt"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/policy/colocation"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/target"
)

const (
	// placeWithin is most of the runtime's default deadline. A container that is not placed by then fails.
	placeWithin = 1500 * time.Millisecond
	// replyWithin is half of that deadline. Writes that are not done by then finish behind the reply.
	replyWithin = time.Second
	// syncWithin is shorter: the runtime holds back every request during a
	// synchronization, and no container is about to start on the strength of it.
	syncWithin = 300 * time.Millisecond
)

// Options configure a Controller.
type Options struct {
	Resolver request.Resolver
	HostRoot string
	// ReplyOnly sends containers' updates through the runtime wherever there is a reply to carry them.
	ReplyOnly bool
	// DryRun writes nothing, and owes the runtime nothing.
	DryRun bool
	// Ousted, if set, reports whether another corral has taken the node, as from one that hung.
	Ousted func() bool
}

// Controller is safe for concurrent use.
type Controller struct {
	// Revision advances with all that a report shows of containers and pools.
	Revision Revision

	options    Options
	checkpoint *devices.Checkpoint
	resync     chan struct{}
	tuning     hostTuning
	engine     engine
	locality   localityEngine

	lock   lock // guards the rest
	node   *node.Node
	claims claimBook
	policy colocation.Policy
	writer *cgroupsync.Writer

	runtime   status.Runtime
	connected bool
	knowsNode bool // it has been synchronized, and has not lost its state since
	stateLost bool
	released  bool

	votes adopt.Votes
	// resizes holds, for each resize that the runtime has yet to confirm, what the container had before.
	resizes    map[string]resize
	shrunkPods map[string]shrink // by the sandbox's ID
}

// New returns a controller of a node without containers.
func New(layout *allocator.Layout, options Options) *Controller {
	c := &Controller{
		options:    options,
		checkpoint: devices.NewCheckpoint(options.HostRoot),
		resync:     make(chan struct{}, 1),
		tuning:     newHostTuning(),
		engine:     newEngine(options.HostRoot),
		locality:   newLocalityEngine(options.HostRoot),
		lock:       newLock(),
		claims:     newClaimBook(),
	}
	c.writer = cgroupsync.New(c.locked, cgroupsync.Options{
		HostRoot:  options.HostRoot,
		ReplyOnly: options.ReplyOnly,
		DryRun:    options.DryRun,
		Ousted:    options.Ousted,

		ContainerWeight: c.votes.Weight,
	})
	c.policy.SetsTimeSlices = c.writer.FS().HasTimeSlices() && tuning.MayReschedule(options.HostRoot)
	c.resetNode(layout)
	return c
}

func (c *Controller) resetNode(layout *allocator.Layout) {
	c.node = node.New(layout, node.Options{Resolver: c.options.Resolver, ContainersOnly: c.options.ReplyOnly})
	c.resizes = map[string]resize{}
	c.shrunkPods = map[string]shrink{}
	c.resetPolicy()
	c.locality.tracker.Reset(layout)
}

// Run does the background work until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var workers sync.WaitGroup
	workers.Go(func() { c.writer.Run(ctx) })
	workers.Go(func() { c.runTuning(ctx) })
	workers.Go(func() { c.runEngine(ctx) })
	workers.Go(func() { c.runLocality(ctx) })
	c.runSweeps(ctx)
	workers.Wait()
}

// settle serves the containers that wait.
func (c *Controller) settle() {
	if c.node.SettlesHugepages() {
		c.inspectHugepages()
	}
	c.node.Settle()
}

// takeChanges settles the node, and returns the targets that may have changed.
func (c *Controller) takeChanges() target.Changes {
	c.settle()
	dirty := c.node.TakeDirty()
	overlay := c.overlay(&dirty)
	changes := dirty.Changes(&overlay)
	if len(changes.Set)+len(changes.Gone) > 0 {
		c.Revision.Advance()
	}
	wake.Signal(c.tuning.due)
	return changes
}

// applyOverlay writes what an engine has changed. It leaves the revision alone: that
// happens too often to wake its watchers, who have no use for it.
func (c *Controller) applyOverlay() {
	dirty := c.node.TakeDirty()
	if len(dirty.Pods)+len(dirty.Gone) == 0 {
		return
	}
	overlay := c.overlay(&dirty)
	c.writer.Apply(dirty.Changes(&overlay), time.Now().Add(time.Millisecond))
	wake.Signal(c.tuning.due) // which stores what there is to undo
}

// SetLayout applies a new pool file, or a changed machine.
func (c *Controller) SetLayout(layout *allocator.Layout) {
	c.change(func() {
		c.inspectHugepages()
		c.node.SetLayout(layout)
		c.inspectWaiting()
		c.policyLayoutChanged()
		c.localityLayoutChanged()
	})
}

// View returns the node as it is now, to be read without the lock.
func (c *Controller) View() (view *placed.Node) {
	c.locked(func() { view = c.node.View() })
	return view
}

// Resync gets a value when the controller has lost its state. Its connection must then
// be made anew, since only a new one lists the runtime's containers.
func (c *Controller) Resync() <-chan struct{} { return c.resync }

// Disconnected notes that the runtime has gone. Drift is still repaired.
func (c *Controller) Disconnected() {
	c.locked(func() {
		if c.connected {
			c.connected = false
			c.Revision.Advance()
		}
	})
}

// Connected reports whether the controller is connected and synchronized.
func (c *Controller) Connected() (connected bool) {
	c.locked(func() { connected = c.connected })
	return connected
}
