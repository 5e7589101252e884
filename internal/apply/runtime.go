package apply

import (
	"cmp"
	"slices"

	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/node"
)

// Update is what to tell the runtime about a container. Empty fields mean no change.
type Update struct {
	ID         string
	CPUs, Mems bitset.Set
	Quota      int64
}

func (w *Writer) container(id string) *entry {
	return w.entries[node.Key{Kind: node.KindContainer, ID: id}]
}

func (w *Writer) owe(e *entry) {
	if e.Kind == node.KindContainer {
		w.owed[e] = struct{}{}
	}
}

func (e *entry) tell() Update {
	u := Update{ID: e.ID, CPUs: e.CPUs, Mems: e.Mems}
	if e.Unthrottled {
		u.Quota = cgroup.NoQuota
	} else if e.told.Unthrottled {
		u.Quota = e.ownQuota
	}
	e.told, e.lastCPUs = e.Settings, bitset.Set{}
	return u
}

// runtimeKnows reports whether the runtime's copy has all of the settings.
func (e *entry) runtimeKnows() bool {
	return (e.CPUs.Empty() || e.told.CPUs.Equal(e.CPUs)) && (e.Mems.Empty() || e.told.Mems.Equal(e.Mems)) &&
		(e.told.Unthrottled == e.Unthrottled || !e.Unthrottled && e.ownQuota == 0)
}

// Owed returns the updates that only the runtime can make, for a reply to carry.
func (w *Writer) Owed() []Update {
	if len(w.owed) == 0 {
		return nil
	}
	var owed []*entry
	for e := range w.owed {
		if !e.runtimeKnows() {
			owed = append(owed, e)
		}
	}
	w.owed = map[*entry]struct{}{}
	// The runtime applies them in order, and neighbours must leave before a grant moves in.
	slices.SortFunc(owed, func(a, b *entry) int { return cmp.Or(a.Own.Len()-b.Own.Len(), cmp.Compare(a.ID, b.ID)) })
	updates := make([]Update, len(owed))
	for i, e := range owed {
		updates[i] = e.tell()
	}
	return updates
}

// Reported records the runtime's copy of a container's settings.
func (w *Writer) Reported(found *node.Found, settings node.Settings) {
	if e := w.container(found.ID); e != nil {
		e.told, e.lifted = settings, e.lifted || settings.Unthrottled || found.Lifted
	}
}

// Creating returns the target of a container that has no cgroup yet, for the runtime to apply.
func (w *Writer) Creating(id string) node.Target {
	e := w.container(id)
	if e.queued = false; !w.DryRun {
		e.told, e.unitKnows = e.Settings, true // the runtime tells systemd
	}
	return e.Target
}

// Updating returns the settings that must join an update of a container, which
// would otherwise bring back the runtime's stale copy. current reports that this
// copy is right already, as are the container's files.
func (w *Writer) Updating(id string) (u Update, current bool) {
	e := w.container(id)
	if e == nil || w.DryRun {
		return Update{}, false
	}
	current = e.settled && e.runtimeKnows()
	return e.tell(), current
}

// Written notes that the runtime has just written a container's cgroup, perhaps
// with values that have been overtaken since.
func (w *Writer) Written(id string) {
	if e := w.container(id); e != nil {
		e.settled, e.unitKnows, e.lastCPUs = false, e.unitKnows && e.runtimeKnows(), bitset.Set{}
		w.enqueue(e)
	}
}

// Starting is Written, for a container whose cgroup the runtime has just made.
func (w *Writer) Starting(id string) {
	if e := w.container(id); e != nil && !e.unitKnows {
		// Its settings changed after its creation, and the runtime drops an
		// update that crosses a creation or a start without a word.
		e.told.CPUs = bitset.Set{}
	}
	w.Written(id)
}
