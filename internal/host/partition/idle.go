package partition

import (
	"errors"
	"fmt"
	"path"

	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/target"
)

const (
	// Idle is corral's own cgroup, in which nothing runs. As a partition, it keeps everything off the idle siblings
	// of all the others. It lies outside the pods, so it is never in the way of their removal. It is an only child,
	// so no sibling can void it.
	Idle = "/corral-idle/siblings"
	// IdleKind is the quieter kind, since there is no load to balance.
	IdleKind = target.PartitionIsolated
)

// AdoptIdle takes over the cgroup Idle, and reports whether an earlier corral has left any of it.
// It goes by the name, since a crash can come before the journal is written.
func (k *Keeper) AdoptIdle(fs cgroup.FS) (found bool) {
	if !fs.V2 || !fs.Exists(path.Dir(Idle)) {
		return false
	}
	k.hasIdle = true
	for _, dir := range lineage(Idle) {
		k.Inherit(fs, dir)
	}
	return true
}

func (k *Keeper) makeIdle(fs cgroup.FS) error {
	if !fs.CanPartition() {
		return errNoExclusiveList
	}
	k.hasIdle = true
	if err := fs.Make(Idle); err != nil {
		return fmt.Errorf("corral cannot make a cgroup for them: %w", err)
	}
	return nil
}

func (k *Keeper) removeIdle(fs cgroup.FS) error {
	err := errors.Join(fs.Remove(Idle), fs.Remove(path.Dir(Idle)))
	k.hasIdle = err != nil
	return err
}
