// Package apply makes the host match the desired state. It is the one writer
// of cgroup files; repairing drift is the same code, run again.
package apply

import (
	"slices"
	"sync"
	"time"

	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/status"
)

// Options configure a Writer.
type Options struct {
	HostRoot string
	// ReplyOnly sends containers' updates through the runtime wherever there is a reply to carry them.
	ReplyOnly bool
	// DryRun writes nothing, and owes the runtime nothing.
	DryRun bool
}

// Writer tracks each managed cgroup. Its caller holds the lock for every method but Run.
type Writer struct {
	Options
	lock sync.Locker
	fs   cgroup.FS

	entries map[node.Key]*entry
	queue   []*entry            // to be settled
	checks  []*entry            // to be compared with their files, in the background
	owed    map[*entry]struct{} // containers that only the runtime can update
	later   map[*entry]struct{} // to be settled again at their retryAt
	wake    chan struct{}
	sorted  bool // the queue is in Flush's order

	watcher    *watcher
	systemd    systemdQueue
	partitions partitions
	repairs    status.Repairs

	inherited      map[string]int64 // the quotas that an earlier corral lifted, until a target claims them
	inheritedRests map[string]map[cgroup.Knob]int64
	releasing      bool
}

// An entry is a target, and what is known of its cgroup.
type entry struct {
	node.Target
	levels  []string // its folders; nil until they have been seen
	dropped bool

	queued     bool
	checking   bool
	vacating   bool // it gives up exclusive CPUs, so it goes before those that get them
	settled    bool // its files matched when last read, so a difference is drift
	failure    error
	unisolated error // why the partition that it should have is not there

	told          node.Settings // the runtime's copy, as far as corral knows
	unitKnows     bool          // whether systemd's copy matches
	rewritten     bool          // its files have changed since systemd was last told, so asking it first is no use
	lifted        bool          // corral has lifted its quota, and owes it back
	ownQuota      int64         // that quota; 0 if unknown
	quotaReturned bool          // so systemd's copy needs it too
	migrating     bool          // its memory is being moved

	rests      map[cgroup.Knob]int64 // what to leave in each knob that corral has changed
	knobsDue   bool                  // they may differ from their files
	quotaRises bool

	watched   concerns
	lastCPUs  bitset.Set // in its file when last seen; empty if the runtime may have written since
	echoUntil time.Time

	retryAt    time.Time
	lastRepair time.Time
	strikes    int // repairs in a row
}

// New returns a Writer that is guarded by lock.
func New(lock sync.Locker, options Options) *Writer {
	w := &Writer{
		Options: options, lock: lock, fs: cgroup.Open(options.HostRoot),
		entries: map[node.Key]*entry{}, owed: map[*entry]struct{}{}, later: map[*entry]struct{}{},
		wake: make(chan struct{}, 1),
	}
	w.watcher = newWatcher()
	w.partitions = partitions{roots: map[*entry]struct{}{}, claimed: map[string]struct{}{}}
	w.systemd.wake = make(chan struct{}, 1)
	return w
}

// FS returns the host's cgroup mounts.
func (w *Writer) FS() cgroup.FS { return w.fs }

// Reconnect forgets what is known of the host, which may have changed in any way.
func (w *Writer) Reconnect() {
	w.fs = cgroup.Open(w.HostRoot)
	for _, e := range w.entries {
		e.unitKnows, e.lastCPUs = false, bitset.Set{}
		w.enqueue(e)
	}
}

// Set takes new targets. Flush applies them.
func (w *Writer) Set(changes node.Changes) {
	for _, key := range changes.Gone {
		if e := w.entries[key]; e != nil {
			w.drop(e)
		}
	}
	for i := range changes.Set {
		w.sorted = false
		t := &changes.Set[i]
		e := w.entries[t.Key]
		if e == nil {
			e = &entry{Target: *t, knobsDue: true, quotaRises: t.Kind == node.KindPod}
			w.entries[t.Key] = e
			w.inherit(e)
		}
		if t.Quota != 0 && (!t.StaleQuota || e.ownQuota == 0) {
			e.ownQuota = max(0, t.Quota)
		}
		if !e.Equal(t.Settings) || e.Tuning.Isolate != t.Tuning.Isolate {
			e.settled, e.unitKnows, e.vacating = false, false, e.vacating || !e.Own.Within(t.Own)
		}
		e.setKnobs(t.Knobs)
		if e.Target, e.lifted = *t, e.lifted || t.Unthrottled || w.releasing; !e.settled || w.releasing {
			w.enqueue(e)
		}
		w.notePartition(e)
	}
}

func (w *Writer) enqueue(e *entry) {
	if !e.queued {
		e.queued, w.queue, w.sorted = true, append(w.queue, e), false
	}
}

func (w *Writer) drop(e *entry) {
	e.dropped, e.queued = true, false
	w.watcher.forget(e)
	w.notePartition(e)
	delete(w.entries, e.Key)
	delete(w.owed, e)
	delete(w.later, e)
}

// Flush settles the queued cgroups. What is left at the deadline is finished in
// the background. replying says that Owed will be called for a reply.
func (w *Writer) Flush(deadline time.Time, replying bool) {
	// CPUs are vacated before they are handed on, in either direction. A pod's
	// quota rises before its containers' do, and falls after.
	turn := func(e *entry) int {
		switch {
		case e.vacating || e.Kind == node.KindPod && e.quotaRises:
			return 0
		case e.Own.Empty() && e.Kind != node.KindPod:
			return 1
		}
		return 2
	}
	w.shrinkPartitions()
	defer w.growPartitions()
	queue := w.queue
	if !w.sorted {
		slices.SortStableFunc(queue, func(a, b *entry) int { return turn(a) - turn(b) })
	}
	w.queue, w.sorted = nil, true
	for i, e := range queue {
		if !e.queued {
			continue
		}
		late := time.Now().After(deadline)
		// Only a reply needs to know which of the rest have no cgroup to write.
		if late && !replying && !w.DryRun {
			w.queue = append(queue[i:], w.queue...)
			break
		}
		e.queued = false
		switch {
		case w.DryRun:
			w.settle(e)
		case replying && w.ReplyOnly && e.Kind == node.KindContainer:
			w.owe(e)
		case late && w.find(e):
			w.enqueue(e)
		default:
			w.settle(e)
		}
		if w.releasing && !e.told.CPUs.Empty() {
			w.owe(e)
		}
	}
	if len(w.queue) > 0 {
		signal(w.wake)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
