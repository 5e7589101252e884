// Package daemon is `corral run`: it wires the controller to the runtime, the
// pool file, the hardware and the status socket, and keeps it connected.
package daemon

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/apply"
	"github.com/corral-nri/corral/internal/control"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/plugin"
)

// retryEvery is short, because containers start unpinned until corral is connected.
const retryEvery = 100 * time.Millisecond

// Options are the flags of `corral run`.
type Options struct {
	Config    string
	NRISocket string
	HostRoot  string
	StateDir  string
	ReplyOnly bool
}

type daemon struct {
	Options
	layouts    *layouts
	controller *control.Controller
	standby    atomic.Bool
}

// Run serves the node until ctx ends.
func Run(ctx context.Context, options Options) error {
	layouts, err := loadLayout(options.HostRoot, options.Config)
	if err != nil {
		return err
	}
	d := &daemon{Options: options, layouts: layouts}
	d.controller = control.New(layouts.current, apply.Options{HostRoot: options.HostRoot, ReplyOnly: options.ReplyOnly})
	layouts.apply = d.controller.SetLayout

	lock := newNodeLock(options.NRISocket)
	defer lock.release() // last, so that a successor finds the status socket free
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	// A copy that waits may share its state folder with the one that acts.
	d.standby.Store(true)
	serving := d.serveStatus(ctx, &background)
	if serving != nil && !errors.Is(serving, fs.ErrExist) {
		return serving
	}
	background.Go(func() { layouts.follow(ctx) })
	if err := lock.acquire(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	d.standby.Store(false)
	if serving != nil {
		if err := d.serveStatus(ctx, &background); err != nil {
			return err
		}
	}
	background.Go(func() { d.controller.Run(ctx) })
	return d.stayConnected(ctx, lock)
}

func (d *daemon) stayConnected(ctx context.Context, lock *nodeLock) error {
	p := &plugin.Plugin{Controller: d.controller, Socket: d.NRISocket, Configured: d.layouts.configure}
	if plugin.Preinstalled() {
		return p.Serve(ctx) // the runtime starts a new process when it comes back
	}
	var reported atomic.Bool
	p.Synchronized = func() { reported.Store(false) }
	for {
		if err := lock.confirm(); err != nil {
			return err
		}
		if err := p.Serve(ctx); err != nil && ctx.Err() == nil && !reported.Swap(true) {
			logrus.WithError(err).Warn("waiting for the runtime; if it is running, `corral doctor` says how to enable NRI")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retryEvery):
		}
	}
}

func (d *daemon) report() *status.Report {
	report := d.controller.Report()
	report.Mode, report.Config = status.Active, d.layouts.status()
	if d.standby.Load() {
		report.Mode = status.Standby
	}
	return report
}
