package control

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

func newSynchronized(t *testing.T) *Controller {
	t.Helper()
	layout, misfits := allocator.NewLayout(example.Example(), config.Default())
	assert.OK(t, misfits.Err())
	c := New(layout, Options{Resolver: all.Sources, HostRoot: t.TempDir()})
	_, err := c.Sync(status.Runtime{}, nil, nil)
	assert.OK(t, err)
	return c
}

// seenIn returns the only container of a pod in a pool, which requests two CPUs. Both have the ID.
func seenIn(pool, id string) Seen {
	seen := Seen{Pod: &workload.LivePod{ID: id}}
	seen.Pod.UID = id
	seen.Pod.Annotations = map[string]string{"corral.nri.io/pod": pool}
	seen.ID = id
	seen.Name = "app"
	seen.MilliCPU = 2000
	return seen
}

func (c *Controller) create(t *testing.T, seen Seen) Creation {
	t.Helper()
	created, err := c.Create(seen.Pod, seen.LiveContainer)
	assert.OK(t, err)
	return created
}

func (c *Controller) start(seen Seen) error {
	return c.Start(seen.Pod, seen.ID, seen.PID, func() Seen { return seen })
}

func TestHookThatCannotGetTheLockInTimeFailsAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := newSynchronized(t)
	holder := seenIn("exclusive", "holder")
	newcomer := seenIn("exclusive", "newcomer")
	c.create(t, holder)
	before := c.Report().Containers

	c.lock.takeBy(time.Time{})
	var hooks sync.WaitGroup
	hooks.Go(func() {
		_, err := c.Create(newcomer.Pod, newcomer.LiveContainer)
		assert.Equal(t, "a creation", err, errBusy)
	})
	hooks.Go(func() { assert.Equal(t, "a start", c.start(holder), errBusy) })
	hooks.Go(func() {
		_, err := c.Update(holder, Change{Shares: 4 * workload.SharesPerCPU})
		assert.Equal(t, "an update", err, errBusy)
	})
	hooks.Wait()
	c.lock.release()

	assert.Equal(t, "the containers", c.Report().Containers, before)
	assert.OK(t, c.start(holder))
	assert.Equal(t, "the CPUs of the creation's retry", c.create(t, newcomer).Own.Len(), 2)
}

func TestStartThatGetsTheLockLateNeverSucceedsUnplaced(t *testing.T) {
	t.Parallel()
	c := newSynchronized(t)
	late := seenIn("shared", "late")
	late.Cgroup = workload.Cgroup{Dir: "/late"}
	everything := c.create(t, late).CPUs
	granted := c.create(t, seenIn("exclusive", "holder")).Own
	file := filepath.Join(c.options.HostRoot, "sys/fs/cgroup/late/cpuset.cpus")
	assert.OK(t, os.MkdirAll(filepath.Dir(file), 0o755))
	assert.OK(t, os.WriteFile(file, []byte(everything.String()+"\n"), 0o644))

	c.lock.takeBy(time.Time{})
	time.AfterFunc(replyWithin+100*time.Millisecond, c.lock.release)
	err := c.start(late)
	if errors.Is(err, errBusy) {
		return // on a busy machine, the lock is free later still
	}
	assert.OK(t, err)
	text, err := os.ReadFile(file)
	assert.OK(t, err)
	assert.Equal(t, "its cpuset as the hook returns", string(text), everything.Minus(granted).String()+"\n")
}

func TestHooksFailBetweenAPanicAndTheNextSynchronization(t *testing.T) {
	t.Parallel()
	c := newSynchronized(t)
	holder := seenIn("exclusive", "holder")
	c.create(t, holder)
	assert.Mentions(t, c.place(time.Time{}, func() error { panic("trapped") }), "corral failed: trapped")
	assert.Equal(t, "connected", c.Connected(), false)
	assert.Equal(t, "calls for a new connection", len(c.Resync()), 1)

	_, err := c.Create(holder.Pod, holder.LiveContainer)
	assert.Equal(t, "a creation", err, errStateLost)
	assert.Equal(t, "a start", c.start(holder), errStateLost)
	_, err = c.Update(holder, Change{Shares: 4 * workload.SharesPerCPU})
	assert.Equal(t, "an update", err, errStateLost)

	_, err = c.Sync(status.Runtime{}, nil, nil)
	assert.OK(t, err)
	assert.Equal(t, "calls for a new connection after one", len(c.Resync()), 0)
	assert.Equal(t, "its CPUs", c.create(t, holder).Own.Len(), 2)
}
