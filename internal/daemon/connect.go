package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/base/wake"
	"github.com/corral-nri/corral/internal/control"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/plugin"
)

const (
	// retryEvery is short, because containers start unpinned until corral is connected.
	retryEvery = 100 * time.Millisecond
	// reviewEvery is for a copy that is connected, and so also reviews its role at each request.
	reviewEvery = time.Second
)

var errAbandoned = errors.New("corral has closed this connection")

// An attempt is one call of the plugin's Serve.
type attempt struct {
	cancel context.CancelFunc
	ended  chan struct{}
	err    error // valid once ended
}

// stayConnected keeps the daemon in the role that is due, and connected whenever that role needs it.
func (d *daemon) stayConnected(ctx context.Context) error {
	var current *attempt
	var retryAt time.Time
	var outageLogged bool
	hangUp := func() {
		if current != nil {
			current.cancel()
			<-current.ended
			current = nil
		}
	}
	defer hangUp()
	for {
		d.reviewWithoutRequest(ctx)
		wanted, closing := d.wantsConnection()
		if closing {
			hangUp()
		}
		if wanted && current == nil && time.Now().After(retryAt) {
			current = d.connect(ctx)
		}
		pause := retryEvery
		if d.connection.Load() != nil {
			pause = reviewEvery
			outageLogged = false
		}
		var ended chan struct{}
		if current != nil {
			ended = current.ended
		}
		select {
		case <-ctx.Done():
			d.announceEnd()
			return nil
		case <-time.After(pause):
		case <-d.wake:
		case <-d.layouts.verdictChanged:
		case interruption := <-d.interruptions:
			hangUp()
			interruption(ctx)
		case <-ended:
			if plugin.Preinstalled() {
				return current.err // the runtime starts a new process when it comes back
			}
			isOutage := current.err != nil && !errors.Is(current.err, plugin.ErrResync)
			if isOutage && !outageLogged && ctx.Err() == nil {
				logrus.WithError(current.err).Warn(
					"waiting for the runtime; if it is running, `corral doctor` says how to enable NRI")
				outageLogged = true
			}
			hangUp()
			retryAt = time.Now().Add(retryEvery)
		}
	}
}

func (d *daemon) wakeUp() {
	wake.Signal(d.wake)
}

// needsRuntime reports whether the daemon's role calls for a connection. One that stands back
// has it because the required-plugins check looks for corral, whatever it does.
func (d *daemon) needsRuntime() bool {
	t := d.term.Load()
	if t.mode == status.Standby {
		return d.understudies()
	}
	return t.decides() || t.mode == status.StandingBack
}

// wantsConnection also reports whether the present one should be closed.
func (d *daemon) wantsConnection() (wanted, closing bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	wanted = d.needsRuntime()
	connection := d.connection.Load()
	stale := connection != nil && connection.Stale() && d.term.Load().mode != status.StandingBack
	// A pre-installed plugin never gets a second connection.
	return wanted, (stale || !wanted) && !plugin.Preinstalled()
}

// connect begins an attempt that outlasts ctx, so that the daemon can announce its end before it hangs up.
func (d *daemon) connect(ctx context.Context) *attempt {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	a := &attempt{cancel: cancel, ended: make(chan struct{})}
	p := &plugin.Plugin{
		Socket:        d.NRISocket,
		Starter:       d.Starter,
		Passive:       d.DryRun,
		Configured:    d.layouts.configure,
		BeforeRequest: d.beforeRequest,
		Synchronizing: func(request context.Context, connection *plugin.Connection) error {
			defer d.trimmer.noteSynchronization()
			d.mu.Lock()
			defer d.mu.Unlock()
			if ctx.Err() != nil {
				return errAbandoned
			}
			return d.synchronize(request, connection)
		},
	}
	if d.DryRun {
		p.Synchronized = func() { go logMoves(d.term.Load().controller) }
	}
	if d.metrics != nil {
		p.Observe = d.metrics.Observe
	}
	go func() {
		defer close(a.ended)
		a.err = p.Serve(ctx)
		cancel()
		d.disconnected()
	}()
	return a
}

// synchronize runs while the runtime holds back every request, so the node can change hands without a gap.
func (d *daemon) synchronize(ctx context.Context, connection *plugin.Connection) error {
	d.reviewLock(ctx, true)
	if !d.lock.held() && d.asksForHandover() {
		d.takeOver(ctx, connection)
	}
	if !d.retired {
		d.assumeRole()
	}
	t := d.term.Load()
	if t.decides() {
		if err := connection.Attach(t.controller); err != nil {
			return err
		}
	}
	d.connection.Store(connection)
	t.controller.Revision.Advance()
	d.wakeUp()
	return nil
}

func (d *daemon) disconnected() {
	d.mu.Lock()
	defer d.mu.Unlock()
	connection := d.connection.Swap(nil)
	if connection != nil {
		connection.Detach(nil)
		d.term.Load().controller.Revision.Advance()
	}
}

func (d *daemon) beforeRequest(ctx context.Context) {
	d.trimmer.noteRequest()
	d.layouts.catchUpWithKubelet()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.review(ctx, true)
}

func (d *daemon) reviewWithoutRequest(ctx context.Context) {
	d.watchSuccessor(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.lock.held() && d.lacksPools() && d.TakeOver {
		d.layouts.recallAgain() // the agent sends them to the copy that acts
	}
	d.review(ctx, false)
	if d.DryRun || d.holdsLock() {
		d.retryServers()
		if !d.retired { // a release removes the stored pools
			d.layouts.retrySaving()
		}
	}
}

// review brings the lock, the role and the connection into line. requestWaits means that the runtime is
// waiting for this copy's answer.
func (d *daemon) review(ctx context.Context, requestWaits bool) {
	if d.retired {
		return
	}
	d.reviewLock(ctx, requestWaits)
	d.assumeRole()
	connection := d.connection.Load()
	t := d.term.Load()
	if connection != nil && t.decides() {
		if err := connection.Attach(t.controller); err != nil {
			d.wakeUp() // the hook has logged it, and the connection is stale
			return
		}
		d.layouts.dealAroundHolders()
	}
}

// logMoves tells what a dry run would do to the containers that run already.
func logMoves(controller *control.Controller) {
	for _, c := range controller.Report().Containers {
		if !c.Current.Empty() && !c.Current.Equal(c.CPUs) {
			fields := logrus.Fields{"container": c.FullName(), "pool": c.Pool, "from": c.Current, "to": c.CPUs}
			logrus.WithFields(fields).Info("would move")
		}
	}
}
