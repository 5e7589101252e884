package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/control"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/status/socket"
	"github.com/corral-nri/corral/plugin"
)

const (
	runtimeWait = 10 * time.Second
	releaseWait = 2 * time.Minute
	// Nothing tells a plugin that its reply has arrived.
	replyWait = time.Second
)

var errNotActing = errors.New("this corral has changed nothing; name the --state-dir of the one that acts")

// Released is the result of a release.
type Released struct {
	Containers int `json:"containers"`
	// ByDaemon means that a running daemon did it, which now does nothing until it is restarted.
	ByDaemon bool `json:"byDaemon"`
	// StandingBack says why the containers' cpusets were left as they are.
	StandingBack string `json:"standingBack,omitempty"`
	// Warnings name the containers that keep a real-time policy.
	Warnings []string `json:"warnings,omitempty"`
}

// Release gives every container all CPUs and its quota back, and undoes all
// host tuning: through the daemon if one runs, since it would pin them again.
func Release(ctx context.Context, options Options) (Released, error) {
	answer, err := socket.Client{StateDir: options.StateDir}.Do(ctx, http.MethodPost, "/release", nil)
	if errors.Is(err, socket.ErrNotRunning) {
		return releaseWithoutDaemon(ctx, options)
	}
	if err != nil {
		return Released{}, err
	}
	var released Released
	err = json.Unmarshal(answer, &released)
	return released, err
}

func releaseWithoutDaemon(ctx context.Context, options Options) (Released, error) {
	life, end := context.WithCancel(ctx)
	defer end()
	options.AwaitPools = true // which reads the stored pools
	d, err := newDaemon(life, options)
	if err != nil {
		return Released{}, err
	}
	defer d.close(end)
	err = d.lock.try()
	if errors.Is(err, errLocked) {
		const advice = "name its --state-dir, or stop it"
		return Released{}, fmt.Errorf("%w, but does not answer in %s; %s", err, options.StateDir, advice)
	}
	if err != nil {
		return Released{}, err
	}
	return d.release(ctx)
}

// release must run between two connections.
func (d *daemon) release(ctx context.Context) (Released, error) {
	released := Released{StandingBack: d.otherManager()}
	controller, err := d.retire(released.StandingBack != "")
	if err != nil {
		return released, err
	}
	controller.BeginRelease()
	var unreached error
	if released.StandingBack == "" {
		unreached = d.synchronizeOnce(ctx, controller)
	}
	ctx, cancel := context.WithTimeout(ctx, releaseWait)
	defer cancel()
	unfinished := controller.FinishRelease(ctx)
	unremoved := d.layouts.removeStored()
	released.Containers = len(controller.Report().Containers)
	released.Warnings = controller.RealTimeWarnings()
	for _, warning := range released.Warnings {
		logrus.Warn(warning) // a release that fails has no result to show it in
	}
	return released, errors.Join(unreached, unfinished, unremoved)
}

// retire makes the mode released, for good, and returns the controller that is to release the node.
func (d *daemon) retire(standingBack bool) (*control.Controller, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.holdsLock() {
		return nil, errNotActing
	}
	d.retired = true
	r := role{mode: status.Released}
	if t := d.term.Load(); t.mode == status.Active && !standingBack {
		// It knows the containers even if the runtime does not answer now.
		d.term.Store(t.as(r))
		t.controller.Revision.Advance()
	} else {
		d.beginTerm(r)
	}
	return d.term.Load().controller, nil
}

// synchronizeOnce makes a connection of its own: only the reply to a synchronization can reach every container.
func (d *daemon) synchronizeOnce(ctx context.Context, controller *control.Controller) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	giveUp := time.AfterFunc(runtimeWait, disconnect)
	synchronized := make(chan struct{}, 1)
	p := &plugin.Plugin{
		Controller: controller,
		Socket:     d.NRISocket,
		Passive:    true,
		Synchronized: func() {
			giveUp.Reset(replyWait)
			synchronized <- struct{}{}
		},
	}
	err := p.Serve(ctx)
	if len(synchronized) > 0 {
		return nil
	}
	const advice = "so containers may still be pinned; run this again when it does"
	return errors.Join(fmt.Errorf("the runtime does not answer on %s, %s", d.NRISocket, advice), err)
}

// handleRelease asks the connection loop to release the node.
func (d *daemon) handleRelease(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // the release has its own limits
	if mode := d.term.Load().mode; mode == status.Standby || d.DryRun {
		http.Error(w, fmt.Sprintf("in %s mode, %v", mode, errNotActing), http.StatusConflict)
		return
	}
	if plugin.Preinstalled() {
		http.Error(w, "corral is a pre-installed plugin; take it out of the runtime's plugin folder, "+
			"restart the runtime, and run this again", http.StatusConflict)
		return
	}
	done := make(chan struct{})
	release := func(ctx context.Context) {
		defer close(done)
		released, err := d.release(ctx)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		released.ByDaemon = true
		_ = json.NewEncoder(w).Encode(released) // fails only if the client has gone
	}
	select {
	case <-r.Context().Done():
	case d.interruptions <- release:
		<-done
	}
}
