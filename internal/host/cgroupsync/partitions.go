package cgroupsync

import (
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/wake"
	"github.com/corral-nri/corral/internal/host/partition"
	"github.com/corral-nri/corral/internal/host/systemd"
	"github.com/corral-nri/corral/internal/target"
)

// partitions follows which entries should be the root of a cpuset partition.
type partitions struct {
	keeper *partition.Keeper
	roots  entrySet
	// parents are those of the roots. A change to any cgroup in one of them can matter.
	parents            map[string]struct{}
	shrinkDue, growDue bool
	retryAt            time.Time
	grown              chan struct{} // closed after the next Grow; nil while nobody waits
}

func newPartitions() partitions {
	return partitions{keeper: partition.NewKeeper(), roots: entrySet{}, parents: map[string]struct{}{}}
}

// note is called whenever an entry's target, files or copies may have changed.
func (p *partitions) note(e *entry) {
	if e.want.Partition != "" && e.want.Started && !e.dropped {
		p.roots[e] = struct{}{}
		p.parents[e.parent] = struct{}{}
	} else {
		delete(p.roots, e)
	}
	if _, matters := p.parents[e.parent]; matters {
		p.shrinkDue = true
		p.growDue = true
	}
}

// wantedPartitions leaves out those that a sibling is about to void.
func (w *Writer) wantedPartitions() partition.Wants {
	p := &w.partitions
	wants := partition.Wants{}
	var idle bitset.Set
	clear(p.parents)
	for e := range p.roots {
		p.parents[e.parent] = struct{}{}
		if w.fs.V2 && w.find(e) && w.rival(e) == nil {
			wants[e.want.Cgroup.Dir] = partition.Want{CPUs: e.want.Own, Kind: e.want.Partition}
			idle = idle.Or(w.idleSiblings(e))
		}
	}
	if !idle.Empty() {
		wants[partition.Idle] = partition.Want{CPUs: idle, Kind: partition.IdleKind}
	}
	return wants
}

// idleSiblings returns those of a root's grant. A pod's are in its containers' targets.
func (w *Writer) idleSiblings(root *entry) bitset.Set {
	idle := root.want.IdleSiblings
	for member := range w.children[root.want.Cgroup.Dir] {
		idle = idle.Or(member.want.IdleSiblings)
	}
	return idle.Minus(root.want.Own)
}

// rival returns a sibling that is to list some of a root's CPUs, or nil.
func (w *Writer) rival(root *entry) *entry {
	for sibling := range w.children[root.parent] {
		unpins := sibling.want.RestoreCPUs && sibling.undo.limit != nil
		if sibling != root && (unpins || sibling.want.CPUs.Intersects(root.want.Own)) {
			return sibling
		}
	}
	return nil
}

// shrinkPartitions goes before any other cgroup gets their CPUs.
func (w *Writer) shrinkPartitions() {
	p := &w.partitions
	if !p.shrinkDue || w.mode == observing {
		return
	}
	p.shrinkDue = false
	if err := p.keeper.Shrink(w.fs, w.wantedPartitions()); err != nil {
		logrus.WithError(err).Warn("cannot shrink a cpuset partition")
	}
}

// growPartitions goes after all other cgroups have left their CPUs.
func (w *Writer) growPartitions() {
	p := &w.partitions
	if !p.growDue || w.mode == observing {
		return
	}
	p.growDue = false
	wants := w.wantedPartitions()
	for e := range p.roots {
		if want, wanted := wants[e.want.Cgroup.Dir]; wanted {
			want.Hazard = w.hazard(e)
			wants[e.want.Cgroup.Dir] = want
		}
	}
	p.retryAt = p.keeper.Grow(w.fs, wants, time.Now())
	if !p.retryAt.IsZero() {
		wake.Signal(w.wake)
	}
	if p.grown != nil {
		close(p.grown)
		p.grown = nil
	}
}

var errAskingSystemd = errors.New("systemd has yet to answer for the cgroups beside it")

// hazard returns why a sibling could be given a root's CPUs behind corral's back, or nil.
func (w *Writer) hazard(root *entry) (hazard error) {
	for sibling := range w.children[root.parent] {
		if sibling == root || !sibling.want.Started && sibling.runtime.CPUs.Empty() {
			continue
		}
		stored, err := w.storedCPUs(sibling)
		if overlap := stored.And(root.want.Own); !overlap.Empty() {
			return fmt.Errorf("the runtime or systemd could give CPU %s back to the cgroup %s beside it; recreate the pod",
				overlap, path.Base(sibling.want.Cgroup.Dir))
		}
		if err != nil {
			hazard = err
		}
	}
	return hazard
}

// storedCPUs returns all that the runtime and systemd might write to a cgroup.
// Where systemd's part is unknown, it returns an error, and has systemd asked.
func (w *Writer) storedCPUs(e *entry) (bitset.Set, error) {
	u := &e.unit
	stored := e.runtime.CPUs
	switch {
	case e.want.Cgroup.Unit == "" || !w.find(e):
		return stored, nil
	case e.want.Kind == target.KindPod && (u.state == current || e.undo.limit == nil):
		return stored, nil
	case e.want.Kind != target.KindPod && u.scopeCPUs != nil:
		return stored.Or(*u.scopeCPUs), nil
	case u.askFailed != nil:
		return stored, u.askFailed
	case systemd.Denied(w.units.failure):
		return stored, w.units.failure
	case w.units.sending != e:
		w.units.add(e)
	}
	return stored, errAskingSystemd
}
