package apply

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/bitset"
	"github.com/corral-nri/corral/internal/cgroup"
	"github.com/corral-nri/corral/internal/kfile"
)

// A cpuset partition makes the kernel keep every other process off a
// container's CPUs. The container's cgroup is its root, and that cgroup and each
// ancestor must list the CPUs in cpuset.cpus.exclusive.
type partitions struct {
	roots   map[*entry]struct{}
	claimed map[string]struct{} // the folders whose exclusive list is corral's
	stale   bool
}

// notePartition is called whenever an entry's target or files may have changed.
func (w *Writer) notePartition(e *entry) {
	p := &w.partitions
	_, was := p.roots[e]
	is := e.Tuning.Isolate && e.Started && !e.dropped && w.fs.V2 && !w.DryRun && w.find(e)
	if delete(p.roots, e); is {
		p.roots[e] = struct{}{}
	} else {
		e.unisolated = nil
	}
	p.stale = p.stale || was || is
}

// inheritPartition takes over one that an earlier corral made, even if no record of it is left.
func (w *Writer) inheritPartition(e *entry) {
	if !w.fs.V2 || w.DryRun || e.Cgroup.Dir == "" {
		return
	}
	if state, _ := w.fs.Partition(e.Cgroup.Dir); strings.HasPrefix(state, cgroup.PartitionRoot) {
		for dir := e.Cgroup.Dir; dir != "/"; dir = path.Dir(dir) {
			w.partitions.claimed[dir], w.partitions.stale = struct{}{}, true
		}
	}
}

func (p *partitions) wanted() map[string]bitset.Set {
	lists := map[string]bitset.Set{}
	for e := range p.roots {
		for dir := e.Cgroup.Dir; dir != "/"; dir = path.Dir(dir) {
			lists[dir] = lists[dir].Or(e.Own)
		}
	}
	return lists
}

// shrinkPartitions goes before neighbours get CPUs back, or the kernel would void the partition.
func (w *Writer) shrinkPartitions() {
	p := &w.partitions
	if !p.stale {
		return
	}
	wanted := p.wanted()
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(p.claimed))) { // children first
		have, err := w.fs.List(dir, cgroup.Exclusive)
		keep := have.And(wanted[dir])
		if state, _ := w.fs.Partition(dir); err == nil && keep.Empty() && state != cgroup.PartitionMember {
			err = w.fs.SetPartition(dir, cgroup.PartitionMember)
		}
		if err == nil && !keep.Equal(have) {
			err = w.fs.SetList(dir, cgroup.Exclusive, keep)
		}
		if wanted[dir].Empty() && (err == nil || kfile.Gone(err)) {
			delete(p.claimed, dir)
		}
	}
}

// growPartitions goes after neighbours have left, for the same reason.
func (w *Writer) growPartitions() {
	p := &w.partitions
	if !p.stale || len(w.queue) > 0 {
		return
	}
	p.stale = false
	wanted, failures := p.wanted(), map[string]error{}
	for _, dir := range slices.Sorted(maps.Keys(wanted)) { // parents first
		p.claimed[dir] = struct{}{}
		if failures[dir] = failures[path.Dir(dir)]; failures[dir] == nil {
			failures[dir] = w.claimCPUs(dir, wanted[dir])
		}
	}
	for e := range p.roots {
		if e.unisolated = failures[e.Cgroup.Dir]; e.unisolated == nil {
			e.unisolated = w.makeRoot(e.Cgroup.Dir)
		}
		if kfile.Gone(e.unisolated) {
			e.unisolated = errors.New("this kernel has no cpuset.cpus.exclusive, which came with Linux 6.7")
		} else if e.unisolated != nil {
			w.retry(e, slowestRepair)
		}
	}
}

func (w *Writer) claimCPUs(dir string, cpus bitset.Set) error {
	if have, err := w.fs.List(dir, cgroup.Exclusive); err != nil || have.Equal(cpus) {
		return err
	}
	if w.fs.SetList(dir, cgroup.Exclusive, cpus) == nil {
		return nil
	}
	// A sibling may still list them, from a grant that ended while corral was down.
	siblings, _ := os.ReadDir(w.fs.CpusetDir(path.Dir(dir)))
	for _, entry := range siblings {
		sibling := path.Join(path.Dir(dir), entry.Name())
		if have, _ := w.fs.List(sibling, cgroup.Exclusive); sibling != dir && have.Intersects(cpus) {
			_ = w.fs.SetList(sibling, cgroup.Exclusive, have.Minus(cpus)) // the write below reports a failure
		}
	}
	return w.fs.SetList(dir, cgroup.Exclusive, cpus)
}

// makeRoot reads the result back, because the write succeeds even when the partition is void.
func (w *Writer) makeRoot(dir string) error {
	state, err := w.fs.Partition(dir)
	if err != nil || state == cgroup.PartitionRoot {
		return err
	}
	if state != cgroup.PartitionMember { // the kernel tries again only on a change
		err = w.fs.SetPartition(dir, cgroup.PartitionMember)
	}
	if err = errors.Join(err, w.fs.SetPartition(dir, cgroup.PartitionRoot)); err != nil {
		return err
	}
	if state, err = w.fs.Partition(dir); err == nil && state != cgroup.PartitionRoot {
		return fmt.Errorf("the kernel says %q", state)
	}
	return err
}
