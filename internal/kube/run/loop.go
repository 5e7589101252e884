// Package run runs what corral-kube's commands are made of: loops that reconcile, and HTTP servers.
package run

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/corral-nri/corral/internal/base/wake"
)

const reconcileTimeout = 20 * time.Second

var retries = wait.Backoff{
	Duration: 250 * time.Millisecond,
	Factor:   2,
	Jitter:   1, // or all nodes would come back at once after an outage
	Cap:      10 * time.Second,
	Steps:    math.MaxInt,
}

// A Loop keeps one thing in line with the rest.
type Loop struct {
	Name      string        // completes "cannot ..." in the log
	Pause     time.Duration // the least time between two rounds
	Every     time.Duration // the most time between two rounds, if set
	Reconcile func(context.Context) error
}

// A Group is loops that are all woken by any change. None waits for another,
// so an API server that hangs stops only those that need it.
type Group struct {
	sync.WaitGroup
	mu      sync.Mutex
	wakeups []chan struct{}
}

// Wake gives every loop another round.
func (g *Group) Wake() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, wakeup := range g.wakeups {
		wake.Signal(wakeup)
	}
}

// Run starts a loop, which lasts until ctx ends. A round that fails is repeated.
func (g *Group) Run(ctx context.Context, loop Loop) {
	wakeup := make(chan struct{}, 1)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.wakeups = append(g.wakeups, wakeup)
	g.Go(func() { loop.run(ctx, wakeup) })
}

func (l Loop) run(ctx context.Context, wakeup <-chan struct{}) {
	ticks := time.Tick(l.Every)
	for ctx.Err() == nil {
		l.reconcileUntilDone(ctx)
		Sleep(ctx, l.Pause)
		select {
		case <-ctx.Done():
		case <-wakeup:
		case <-ticks:
		}
	}
}

// reconcileUntilDone logs only the first of a series of failures.
func (l Loop) reconcileUntilDone(ctx context.Context) {
	backoff := retries.DelayFunc()
	delay := wait.DelayFunc(func() time.Duration { return max(backoff(), wait.Jitter(l.Pause, 1)) })
	warned := false
	// Its only error is the end of ctx.
	_ = delay.Until(ctx, true, true, func(ctx context.Context) (done bool, _ error) {
		round, cancel := context.WithTimeout(ctx, reconcileTimeout)
		defer cancel()
		err := l.Reconcile(round)
		if err != nil && !warned && ctx.Err() == nil {
			logrus.WithError(err).Warnf("cannot %s; trying again", l.Name)
			warned = true
		}
		return err == nil, nil
	})
}

// Sleep ends early with ctx.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
