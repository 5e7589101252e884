package agent

import (
	"context"
	"reflect"

	"github.com/corral-nri/corral/internal/status"
)

// A sender hands a value to the daemon once in each term, and again when it changes.
type sender[T any] struct {
	agent *agent
	send  func(context.Context, T) error
	sent  T
	term  uint64 // in which it was sent
}

func (s *sender[T]) sendIfNew(ctx context.Context, value T) error {
	term := s.agent.term.Load()
	report := s.agent.report.Load()
	// A daemon that has released would store its pools again, for the next one to find.
	if report == nil || report.Mode == status.Released {
		return nil
	}
	if term == s.term && reflect.DeepEqual(value, s.sent) {
		return nil
	}
	if err := s.send(ctx, value); err != nil {
		return err
	}
	s.sent = value
	s.term = term
	return nil
}
