package cgroupsync

import (
	"errors"
	"fmt"
	"path"

	"github.com/corral-nri/corral/internal/base/wake"
	"github.com/corral-nri/corral/internal/host/partition"
)

var errNotYet = errors.New("its partition has yet to be made")

// PartitionProblem returns why a container lacks the partition that it should have, or that of its idle siblings.
// While the writer is still at it, there is also a channel to wait on, without the lock, before asking again.
func (w *Writer) PartitionProblem(id string) (retried <-chan struct{}, problem error) {
	e := w.container(id)
	if e == nil || w.mode == observing {
		return nil, nil
	}
	root := w.rootOf(e)
	if root == nil && !e.want.Tuning.Isolate {
		return nil, nil
	}
	if err := w.whyNoRoot(e, root); err != nil {
		return nil, noPartition(err)
	}
	again, problem := w.shortfall(root)
	if !again {
		return nil, problem
	}
	p := &w.partitions
	if p.grown == nil {
		p.grown = make(chan struct{})
	}
	if p.growDue {
		wake.Signal(w.wake)
	}
	return p.grown, problem
}

// partitionWarning is for the status. It leaves out what the pool file and the host show by themselves.
func (w *Writer) partitionWarning(e *entry) string {
	root := w.rootOf(e)
	if root == nil || !w.fs.V2 {
		return ""
	}
	_, problem := w.shortfall(root)
	if problem == nil || errors.Is(problem, errNotYet) {
		return ""
	}
	return problem.Error()
}

// rootOf returns the root of the partition that should hold a container: itself, its pod, or nil.
func (w *Writer) rootOf(e *entry) *entry {
	for _, root := range []*entry{e, w.pod(e.parent)} {
		if _, wanted := w.partitions.roots[root]; wanted {
			return root
		}
	}
	return nil
}

// whyNoRoot returns why no partition is even tried for a container, or nil.
func (w *Writer) whyNoRoot(e, root *entry) error {
	switch {
	case !w.fs.V2:
		return errors.New("that takes cgroup v2")
	case root == nil && !e.want.Started:
		return errors.New("it has not started")
	case root == nil:
		return errors.New("it shares some of its CPUs, by the option `shared` or by a claim")
	case root.files.levels == nil && !root.queued:
		return errors.New("corral sees no cgroup that it runs in, as with Kata or gVisor")
	}
	return nil
}

// shortfall returns what a root's grant lacks of its isolation, and whether the writer is still at it.
func (w *Writer) shortfall(root *entry) (again bool, problem error) {
	if rival := w.rival(root); rival != nil {
		return false, noPartition(fmt.Errorf("the cgroup %s beside it runs on them too", path.Base(rival.want.Cgroup.Dir)))
	}
	p := &w.partitions
	t := &root.want
	own := p.keeper.Outcome(t.Cgroup.Dir)
	idle := p.keeper.Outcome(partition.Idle)
	siblings := w.idleSiblings(root)
	switch {
	case own.Covers(t.Own, t.Partition):
	case own.Problem == nil:
		return true, errNotYet
	default:
		return p.growDue || own.Retried || errors.Is(own.Problem, errAskingSystemd), noPartition(own.Problem)
	}
	switch {
	case siblings.Empty() || idle.Covers(siblings, partition.IdleKind):
		return false, nil
	case idle.Problem == nil:
		return true, errNotYet
	}
	problem = fmt.Errorf("host processes can run on its idle siblings, since they have no partition: %w", idle.Problem)
	return p.growDue || idle.Retried, problem
}

func noPartition(why error) error {
	return fmt.Errorf("host processes can run on its CPUs, since it has no partition: %w", why)
}
