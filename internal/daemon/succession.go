package daemon

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/status/socket"
)

const (
	// successorGrace is how long a successor may take to answer, while no request of the runtime waits.
	successorGrace = 10 * time.Second
	// comebackAfter keeps a copy that fails again and again from holding up the runtime with handovers.
	comebackAfter = 5 * time.Second
	// endingPoll is how often the lock is tried while its holder is ending and a request waits.
	endingPoll = time.Millisecond
)

// succession is this copy's dealings with the others on its node.
type succession struct {
	handedOver time.Time // zero again once it has resumed
	ousted     time.Time // when it last lost the lock without having handed over
	lockError  string    // the last that was logged
}

func (s succession) hasSuccessor() bool { return !s.handedOver.IsZero() }

// understudies reports whether this copy, while it stands by, stays connected so as to step in without a gap.
func (d *daemon) understudies() bool {
	couldStepIn := !d.lacksPools() || d.otherManager() != ""
	resting := time.Since(d.succession.ousted) < comebackAfter
	wantsNode := d.TakeOver || d.succession.hasSuccessor()
	return wantsNode && couldStepIn && !resting && !d.DryRun
}

func (d *daemon) asksForHandover() bool {
	return d.TakeOver && !d.DryRun && !d.retired && !d.succession.hasSuccessor() && !d.superseded()
}

// holdsLock is false for a copy that keeps the lock only until its successor has seized it.
func (d *daemon) holdsLock() bool { return d.lock.held() && !d.succession.hasSuccessor() }

// reviewLock takes the lock if it is free, and notices if it has been seized.
func (d *daemon) reviewLock(ctx context.Context, requestWaits bool) {
	if d.DryRun || d.retired {
		return
	}
	hadLock := d.holdsLock()
	// No request comes while the successor synchronizes, so one that does shows that it has failed.
	successorHasTime := d.succession.hasSuccessor() && time.Since(d.succession.handedOver) < successorGrace
	if successorHasTime && !requestWaits && d.lock.inPlace() {
		return
	}
	err := d.lock.try()
	switch {
	case err == nil && !hadLock:
		d.gainedLock("no other corral acts")
	case err == nil:
	case !errors.Is(err, errLocked):
		if err.Error() != d.succession.lockError {
			logrus.WithError(err).Error("cannot take the node's lock")
		}
		d.succession.lockError = err.Error()
	case hadLock:
		logrus.Warn("another corral has taken the node")
		d.succession.ousted = time.Now()
	case requestWaits:
		d.coverForHolder(ctx)
	}
}

// coverForHolder takes the lock if its holder is not going to answer the request that waits.
func (d *daemon) coverForHolder(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, timeLeft(ctx)/4)
	defer cancel()
	err := d.askHolder(ctx)
	if err == nil {
		return
	}
	code := responseCode(err)
	if code == 0 || code == http.StatusGone || d.lock.holderIsEnding() {
		d.awaitLock(ctx)
	}
	if d.lock.held() {
		d.gainedLock("the corral that acted has ended")
	} else if d.succession.hasSuccessor() {
		// Any other holder may be too old to notice that it has lost the lock.
		d.resume(err)
	}
}

// awaitLock is for a holder that is ending: it closes its sockets a moment before it lets go of the lock.
func (d *daemon) awaitLock(ctx context.Context) {
	for {
		err := d.lock.try()
		if err == nil || ctx.Err() != nil {
			return
		}
		time.Sleep(endingPoll)
	}
}

// announceEnd must come before the connection closes, or another copy would leave the next request to this one.
func (d *daemon) announceEnd() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lock.announceEnd()
}

// watchSuccessor resumes in place of a successor that hangs while the runtime is quiet.
func (d *daemon) watchSuccessor(ctx context.Context) {
	d.mu.Lock()
	before := d.succession
	d.mu.Unlock()
	if !before.hasSuccessor() || time.Since(before.handedOver) < successorGrace || d.connection.Load() == nil {
		return
	}
	call, cancel := context.WithTimeout(ctx, successorGrace)
	defer cancel()
	err := d.askHolder(call)
	if !errors.Is(err, context.DeadlineExceeded) {
		return // one that has ended leaves the lock free, and one that is reconnecting may be in time
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.succession == before {
		d.resume(err)
	}
}

func (d *daemon) resume(why error) {
	if err := d.lock.seize(); err != nil {
		logrus.WithError(err).Error("cannot take the node back from a successor that has failed")
		return
	}
	d.gainedLock("the successor has failed: " + why.Error())
}

func (d *daemon) gainedLock(how string) {
	logrus.WithField("reason", how).Info("taking over")
	d.succession = succession{}
	d.layouts.recallAgain()
	d.takeSocket()
}

func (d *daemon) askHolder(ctx context.Context) error {
	_, err := socket.Client{StateDir: d.StateDir}.Do(ctx, http.MethodGet, "/acting", nil)
	return err
}

// handleActing tells another copy whether this one will see to the runtime's next request.
func (d *daemon) handleActing(w http.ResponseWriter, _ *http.Request) {
	connection := d.connection.Load()
	if connection != nil {
		connection.Expect(true) // before the answer, so that the connection cannot close between the two
	}
	refusal := d.whyNotActing()
	if refusal == nil {
		return
	}
	if connection != nil {
		connection.Expect(false)
	}
	http.Error(w, refusal.Message, refusal.Code)
}

func (d *daemon) whyNotActing() *socket.ResponseError {
	t := d.term.Load()
	switch {
	case d.ending():
		return &socket.ResponseError{Code: http.StatusGone, Message: "it is ending"}
	case t.mode == status.Standby:
		return &socket.ResponseError{Code: http.StatusConflict, Message: "it stands by"}
	case t.mode == status.Active && !t.controller.Connected(): // which hangs if hooks would
		return &socket.ResponseError{Code: http.StatusServiceUnavailable, Message: "it is not connected to the runtime"}
	default:
		return nil
	}
}

func (d *daemon) logStandby() {
	log := logrus.WithField("lock", d.lock.path)
	if d.asksForHandover() {
		log.Info("another corral is acting on this node; asking it to hand over")
	} else {
		log.Info("another corral is acting on this node; waiting for it to end")
	}
}
