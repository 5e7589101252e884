package report

import (
	"errors"
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/status"
)

// restartRefusal returns nil unless a container runs, and would be refused if it restarted now.
func (d *describer) restartRefusal(s *placed.Sandbox, c *placed.Container) *status.RestartRefusal {
	err := d.tryRestart(s, c)
	if err == nil {
		return nil
	}
	reason := allocator.BadRequest
	if refusal, ok := errors.AsType[*allocator.Refusal](err); ok {
		reason = refusal.Reason
	}
	return &status.RestartRefusal{Reason: string(reason), Message: err.Error()}
}

func (d *describer) tryRestart(s *placed.Sandbox, c *placed.Container) error {
	if !c.Started || c.Grant == nil || c.LeftAlone() {
		return nil
	}
	if !c.Exclusive() && c.Waiting == nil {
		return nil // each new pool file places it afresh, so it has what a restart would give it
	}
	asks, err := request.Resolve(d.InputOf(s.Read, c.LiveContainer))
	switch {
	case err != nil:
		return err
	case asks.Forbidden != nil:
		return asks.Forbidden
	case c.Exclusive():
		return d.restarts.try(asks.Request)
	case c.Wants != nil:
		return d.waiting.tryOnce(*c.Wants)
	default:
		return nil
	}
}

// A rehearsal restarts exclusive containers on a fork of an allocator.
// One fork serves for as long as each container gets back what it had.
type rehearsal struct {
	allocator *allocator.Allocator
	trial     *allocator.Allocator
}

func (r *rehearsal) try(asks allocator.Request) error {
	if r.trial == nil {
		r.trial = r.allocator.Fork()
		r.trial.SetHugepages(nil) // the kernel counts a container's own pages as taken, and its stop would free them
	}
	before := r.trial.Grant(asks.Owner)
	r.trial.Stop(asks.Owner)
	asks.Detail = allocator.FullDetail
	after, err := r.trial.Place(asks)
	if err != nil || !samePlace(before, after) {
		r.trial = nil
	}
	return err
}

func samePlace(a, b *allocator.Grant) bool {
	return a.CPUs().Equal(b.CPUs()) && a.IdleSiblings().Equal(b.IdleSiblings()) && slices.Equal(a.Promises(), b.Promises())
}
