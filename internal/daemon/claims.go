package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/control"
	"github.com/corral-nri/corral/internal/host/cdi"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

var errGivesWay = errors.New("this corral is giving way to another")

// givesWay reports whether another copy may have read the claims' files, and so would miss a change.
func (d *daemon) givesWay() bool { return d.life.Err() != nil || d.lock.seized() }

// recallClaims tells a new controller of the claims that are prepared.
func (d *daemon) recallClaims(controller *control.Controller) {
	contents, err := cdi.Dir(d.CDIDir).Read()
	if err != nil {
		logrus.WithError(err).Error("cannot list the prepared claims, so they lose their CPUs; check --cdi-dir")
	}
	controller.RecallClaims(contents.Claims, contents.Damaged)
}

func (d *daemon) handlePrepare(w http.ResponseWriter, r *http.Request) {
	claim := new(workload.Claim)
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, largestBody)).Decode(claim); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if err := claim.Check(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	log := logrus.WithField("claim", claim.FullName())
	prepared, err := d.prepare(claim)
	if err != nil {
		log.WithError(err).Warn("cannot prepare a claim")
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	log.WithFields(logrus.Fields{"uid": claim.UID, "cpus": prepared.CPUs}).Info("prepared a claim")
	answer := status.Prepared{CDIDevice: cdi.Device(claim.UID), CPUs: prepared.CPUs}
	_ = json.NewEncoder(w).Encode(answer) // if the client has gone, the kubelet asks again
}

// prepare writes the claim's file under no lock that a hook takes.
func (d *daemon) prepare(claim *workload.Claim) (workload.PreparedClaim, error) {
	d.claims.Lock()
	defer d.claims.Unlock()
	t := d.term.Load()
	switch {
	case t.mode == status.StandingBack:
		return workload.PreparedClaim{}, fmt.Errorf("corral stands back on this node: %s", t.standingBack)
	case t.mode != status.Active:
		return workload.PreparedClaim{}, fmt.Errorf("corral prepares no claim in %s mode", t.mode)
	case d.givesWay():
		return workload.PreparedClaim{}, errGivesWay
	}
	prepared, isNew, err := t.controller.Prepare(claim)
	if err != nil {
		return prepared, err
	}
	if err := cdi.Dir(d.CDIDir).Write(&prepared); err != nil {
		if isNew {
			t.controller.Unprepare(claim.UID)
		}
		return prepared, fmt.Errorf("corral cannot write the claim's CDI file: %w; make --cdi-dir writable", err)
	}
	return prepared, nil
}

func (d *daemon) handleUnprepare(w http.ResponseWriter, r *http.Request) {
	uid := r.PathValue("uid")
	if !workload.IsUID(uid) {
		http.Error(w, fmt.Sprintf("%.64q is not the UID of a claim", uid), http.StatusBadRequest)
		return
	}
	if err := d.unprepare(uid); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	logrus.WithField("uid", uid).Info("unprepared a claim")
}

// unprepare works in every mode of the copy that has the node, since a pod cannot go until it succeeds.
// The file goes first, so that no two files ever name the same CPU.
func (d *daemon) unprepare(uid string) error {
	d.claims.Lock()
	defer d.claims.Unlock()
	t := d.term.Load()
	switch {
	case d.DryRun || t.mode == status.Standby:
		return fmt.Errorf("corral unprepares no claim in %s mode", t.mode)
	case d.givesWay():
		return errGivesWay
	}
	if err := cdi.Dir(d.CDIDir).Remove(uid); err != nil {
		return fmt.Errorf("corral cannot remove the claim's CDI file: %w; make --cdi-dir writable", err)
	}
	t.controller.Unprepare(uid)
	return nil
}
