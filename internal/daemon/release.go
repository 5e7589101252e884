package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/plugin"
)

const (
	runtimeWait = 10 * time.Second
	releaseWait = 2 * time.Minute
	// Nothing tells a plugin that its reply has arrived.
	replyWait = time.Second
)

// Released is the result of a release.
type Released struct {
	Containers int `json:"containers"`
	// ByDaemon means that a running daemon did it, which now does nothing until it is restarted.
	ByDaemon bool `json:"byDaemon"`
}

// Release gives every container all CPUs and its quota back, and undoes all
// host tuning: through the daemon if one runs, since it would pin them again.
func Release(ctx context.Context, options Options) (released Released, err error) {
	answer, err := status.Client{StateDir: options.StateDir}.Do(ctx, http.MethodPost, "/release", nil)
	if err == nil {
		return released, json.Unmarshal(answer, &released)
	} else if !errors.Is(err, status.ErrNotRunning) {
		return released, err
	}
	d, err := newDaemon(options)
	if err != nil {
		return released, err
	}
	lock := newNodeLock(options.NRISocket)
	if err := lock.try(); errors.Is(err, errLocked) {
		return released, fmt.Errorf("%w, but does not answer in %s; name its --state-dir, or stop it", err, options.StateDir)
	} else if err != nil {
		return released, err
	}
	defer lock.release()
	d.controller.TakeOver(options.StateDir)
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { d.controller.Run(ctx) })
	return d.release(ctx)
}

// release needs a connection of its own: only the reply to a synchronization can reach every container.
func (d *daemon) release(ctx context.Context) (Released, error) {
	d.controller.BeginRelease()
	connection, disconnect := context.WithCancel(ctx)
	defer disconnect()
	giveUp := time.AfterFunc(runtimeWait, disconnect)
	synchronized := make(chan struct{}, 1)
	p := &plugin.Plugin{Controller: d.controller, Socket: d.NRISocket, Passive: true, Synchronized: func() {
		giveUp.Reset(replyWait)
		synchronized <- struct{}{}
	}}
	var unreached error
	if err := p.Serve(connection); len(synchronized) == 0 {
		unreached = errors.Join(fmt.Errorf("the runtime does not answer on %s, so containers may still be pinned; run this again when it does", d.NRISocket), err)
	}
	ctx, cancel := context.WithTimeout(ctx, releaseWait)
	defer cancel()
	err := errors.Join(unreached, d.controller.FinishRelease(ctx), d.layouts.store.remove())
	return Released{Containers: len(d.controller.Report().Containers)}, err
}

// handleRelease asks the connection loop to release the node.
func (d *daemon) handleRelease(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // the release has its own limits
	if mode := d.mode(); mode == status.Waiting {
		_ = json.NewEncoder(w).Encode(Released{}) // it has changed nothing; fails only if the client has gone
		return
	} else if mode != status.Active && mode != status.Released {
		http.Error(w, fmt.Sprintf("this corral is in %s mode, and has changed nothing; name the --state-dir of the one that acts", mode), http.StatusConflict)
		return
	} else if plugin.Preinstalled() {
		http.Error(w, "corral is a pre-installed plugin; take it out of the runtime's plugin folder, restart the runtime, and run this again", http.StatusConflict)
		return
	}
	done := make(chan struct{})
	select {
	case <-r.Context().Done():
	case d.interruptions <- func(ctx context.Context) {
		defer close(done)
		d.setMode(status.Released)
		released, err := d.release(ctx)
		if released.ByDaemon = true; err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			_ = json.NewEncoder(w).Encode(released) // fails only if the client has gone
		}
	}:
		<-done
	}
}
