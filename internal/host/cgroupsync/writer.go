// Package cgroupsync makes the host's cgroups match their targets. It is the
// one writer of cgroup files; repairing drift is the same code, run again.
//
// A cgroup's values stand in three places: its files, the runtime's stored
// spec, and systemd's unit. The last two are copies, which are written back at
// times. Correcting the copy of a container makes systemd apply its whole scope
// again, which takes away the devices that hooks have added, and resets
// memory.oom.group. So the writer gives a container such a copy only where it
// must, never calls systemd for one, and bounds stale copies by the pod's cgroup.
package cgroupsync

import (
	"cmp"
	"slices"
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/wake"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/journal"
	"github.com/corral-nri/corral/internal/target"
)

// Options configure a Writer.
type Options struct {
	HostRoot string
	// ReplyOnly sends containers' updates through the runtime wherever there is a reply to carry them.
	ReplyOnly bool
	// DryRun writes nothing, and owes the runtime nothing.
	DryRun bool
	// Ousted, if set, reports whether another corral has taken the node, as from one that hung.
	Ousted func() bool
	// ContainerWeight turns CPU shares into a weight of cgroup v2, as the node's OCI runtime does.
	ContainerWeight func(shares uint64) uint64
}

type mode uint8

const (
	managing mode = iota
	// releasing also corrects the runtime's copies, since no hook will overrule them later.
	releasing
	// observing only keeps the targets.
	observing
)

type entrySet map[*entry]struct{}

// A Guard runs work under the lock that the writer's caller holds for every method but Run.
type Guard func(work func())

// Writer tracks each managed cgroup.
type Writer struct {
	hostRoot  string
	replyOnly bool
	ousted    func() bool
	mode      mode
	guard     Guard
	fs        cgroup.FS
	online    bitset.Set

	containerWeight func(shares uint64) uint64
	// idleHidesWeight means that an idle cgroup's weight reads 0 on this kernel, so no pod may be idle.
	idleHidesWeight bool

	entries  map[target.Key]*entry
	children map[string]entrySet // by the folder of their parent

	queue       []*entry // to be settled before a holder starts
	queueSorted bool
	checks      entrySet             // to be compared with their files, in the background
	retries     map[*entry]time.Time // likewise, from that time on
	wake        chan struct{}
	restUntil   time.Time // the background does nothing before then

	owed        entrySet // containers that only the runtime can update
	unconfirmed map[string][]*entry

	watcher    *watcher
	units      unitQueue
	partitions partitions
	repairs    Repairs
	inherited  journal.Cgroups // what an earlier corral left to undo, until a target takes it over
}

// New returns a Writer, whose background work goes through guard.
func New(guard Guard, options Options) *Writer {
	w := &Writer{
		hostRoot:    options.HostRoot,
		replyOnly:   options.ReplyOnly,
		ousted:      func() bool { return false },
		mode:        managing,
		guard:       guard,
		fs:          cgroup.Open(options.HostRoot),
		entries:     map[target.Key]*entry{},
		children:    map[string]entrySet{},
		checks:      entrySet{},
		retries:     map[*entry]time.Time{},
		wake:        make(chan struct{}, 1),
		owed:        entrySet{},
		unconfirmed: map[string][]*entry{},
		watcher:     newWatcher(),
		units:       newUnitQueue(),
		partitions:  newPartitions(),

		containerWeight: options.ContainerWeight,
	}
	if options.Ousted != nil {
		w.ousted = options.Ousted
	}
	if options.DryRun {
		w.mode = observing
	}
	return w
}

// FS returns the host's cgroup mounts.
func (w *Writer) FS() cgroup.FS { return w.fs }

// Writes reports whether it changes anything.
func (w *Writer) Writes() bool { return w.mode != observing }

// Reconnect forgets what is known of the host, which may have changed in any way.
func (w *Writer) Reconnect() {
	w.fs = cgroup.Open(w.hostRoot)
	clear(w.unconfirmed)
	for _, e := range w.entries {
		e.unit.state = unknown
		w.reread(e)
	}
}

// Forget drops all targets, and keeps what there is to undo. The cgroups stay as they are.
func (w *Writer) Forget() {
	w.inherited = w.ToUndo()
	for _, e := range w.entries {
		w.drop(e)
	}
	w.queue = nil
	w.partitions = newPartitions()
}

// Apply takes new targets, and writes them. What is left at the deadline is finished in the background.
func (w *Writer) Apply(changes target.Changes, deadline time.Time) {
	w.set(changes)
	w.flush(deadline)
}

func (w *Writer) set(changes target.Changes) {
	w.online = changes.Online
	for _, key := range changes.Gone {
		if e := w.entries[key]; e != nil {
			w.drop(e)
		}
	}
	for i := range changes.Set {
		t := &changes.Set[i]
		e, known := w.entries[t.Key]
		if !known && w.isIdlePod(t) {
			continue
		}
		if !known {
			e = w.add(t)
		}
		due, when := e.retarget(t)
		if w.mode == releasing {
			// The record of a lifted quota may be lost, and only a missing quota is given back.
			e.undo.lifted = true
			e.files.agreement = unread
			due = true
		}
		if due {
			w.enqueue(e, when)
		}
		w.partitions.note(e)
		if w.mode == observing && e.spent() {
			w.drop(e)
		}
	}
}

// isIdlePod reports whether a target is of a pod whose cgroup has nothing to be written, or undone.
func (w *Writer) isIdlePod(t *target.Target) bool {
	if !keepsNothing(t) || t.RestoreCPUs || t.MayHaveRecords || w.mode == releasing {
		return false
	}
	dir := t.Cgroup.Dir
	return w.inherited.Quotas[dir] == 0 && w.inherited.Knobs[dir] == nil
}

func (w *Writer) add(t *target.Target) *entry {
	e := newEntry(t)
	w.entries[t.Key] = e
	if w.children[e.parent] == nil {
		w.children[e.parent] = entrySet{}
	}
	w.children[e.parent][e] = struct{}{}
	w.inherit(e, t)
	return e
}

func (w *Writer) drop(e *entry) {
	e.dropped = true
	e.queued = false
	w.watcher.forget(e)
	w.partitions.note(e)
	delete(w.entries, e.want.Key)
	delete(w.children[e.parent], e)
	if len(w.children[e.parent]) == 0 {
		delete(w.children, e.parent)
	}
	delete(w.checks, e)
	delete(w.retries, e)
	delete(w.owed, e)
	if e.want.Kind == target.KindContainer {
		w.replyLost(e.want.ID)
	}
}

func (w *Writer) enqueue(e *entry, when turn) {
	if w.mode == observing {
		return
	}
	w.queueSorted = false
	if e.queued && e.turn == vacateTurn {
		return
	}
	if !e.queued {
		w.queue = append(w.queue, e)
	}
	e.turn = when
	e.queued = true
}

// reread queues an entry whose files another may have written.
func (w *Writer) reread(e *entry) {
	e.files.agreement = unread
	w.enqueue(e, turnOf(&e.want, &e.want))
}

// flush settles the queued cgroups in their turns, until the deadline.
func (w *Writer) flush(deadline time.Time) {
	if w.mode == observing {
		return
	}
	w.shrinkPartitions()
	for len(w.queue) > 0 {
		if !w.queue[0].queued { // it was settled out of turn
			w.queue = w.queue[1:]
			continue
		}
		if time.Now().After(deadline) {
			wake.Signal(w.wake)
			return
		}
		if !w.queueSorted {
			slices.SortStableFunc(w.queue, byTurn)
			w.queueSorted = true
		}
		e := w.queue[0]
		w.queue = w.queue[1:]
		if e.queued {
			w.settle(e)
		}
	}
	w.queue = nil
	w.growPartitions()
}

func byTurn(a, b *entry) int { return cmp.Compare(a.turn, b.turn) }

// flushPod settles what is queued of one pod, whatever the time.
func (w *Writer) flushPod(dir string) {
	w.shrinkPartitions()
	var family []*entry
	if pod := w.pod(dir); pod != nil {
		family = append(family, pod)
	}
	for member := range w.children[dir] {
		if member.queued {
			family = append(family, member)
		}
	}
	slices.SortFunc(family, byTurn)
	for _, e := range family {
		if e.queued {
			w.settle(e)
		}
	}
}
