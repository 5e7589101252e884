package wao

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/kube/extender/wao/source"
	"github.com/corral-nri/corral/internal/kube/run"
)

const (
	readingLife  = time.Minute
	slowestRetry = 15 * time.Second
)

// A reading is the latest value of something that is polled.
type reading[V any] struct{ latest atomic.Pointer[dated[V]] }

type dated[V any] struct {
	value   V
	expires time.Time
}

// A schedule is how a reading is polled.
type schedule struct {
	what    string // for the log
	every   time.Duration
	timeout time.Duration // of one fetch
}

func (r *reading[V]) set(value V, life time.Duration) {
	r.latest.Store(&dated[V]{value: value, expires: time.Now().Add(life)})
}

func (r *reading[V]) get(now time.Time) (value V, fresh bool) {
	latest := r.latest.Load()
	if latest == nil || !now.Before(latest.expires) {
		return value, false
	}
	return latest.value, true
}

// poll keeps a reading fresh until ctx ends. It logs an outage once, and also a refused login within one.
func (r *reading[V]) poll(ctx context.Context, s schedule, fetch func(context.Context) (V, error)) {
	failing := false
	refused := false
	for ctx.Err() == nil {
		begun := time.Now()
		err := r.refresh(ctx, s, fetch)
		nowRefused := errors.Is(err, source.ErrRefused)
		news := err != nil && !failing || nowRefused && !refused
		if news && ctx.Err() == nil {
			logrus.WithError(err).Warnf("cannot read %s", s.what)
		}
		failing = err != nil
		refused = nowRefused
		pause := max(s.every, time.Second)
		if failing {
			pause = min(pause, slowestRetry)
		}
		run.Sleep(ctx, pause-time.Since(begun))
	}
}

func (r *reading[V]) refresh(ctx context.Context, s schedule, fetch func(context.Context) (V, error)) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	value, err := fetch(ctx)
	if err != nil {
		return err
	}
	r.set(value, max(readingLife, s.every+readingLife/2))
	return nil
}
