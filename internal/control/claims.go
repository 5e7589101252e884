package control

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/corral-nri/corral/internal/workload"
)

var errUnsynchronized = errors.New("corral has yet to learn from the runtime which CPUs are in use")

// claimBook has the prepared claims by UID. It outlasts the node's state, since no runtime can list them anew.
type claimBook struct {
	prepared map[string]workload.PreparedClaim
	lost     map[string]string // a warning for each whose CPUs could not be kept
}

func newClaimBook() claimBook {
	return claimBook{prepared: map[string]workload.PreparedClaim{}, lost: map[string]string{}}
}

func (b claimBook) noteLost(uid string, why error) {
	delete(b.prepared, uid)
	b.lost[uid] = fmt.Sprintf("the claim with the UID %s has lost its CPUs: %v; delete its pods", uid, why)
	logrus.Warn(b.lost[uid])
}

func (b claimBook) warnings() []string { return slices.Sorted(maps.Values(b.lost)) }

// RecallClaims takes what an earlier corral has prepared, and the records that it left damaged.
// It comes before the first synchronization.
func (c *Controller) RecallClaims(claims []workload.PreparedClaim, damaged map[string]error) {
	c.locked(func() {
		for i := range claims {
			c.claims.prepared[claims[i].UID] = claims[i]
		}
		for uid, why := range damaged {
			c.claims.noteLost(uid, why)
		}
	})
}

// restoreClaims gives the claims their CPUs on an empty node, before any container can take those.
func (c *Controller) restoreClaims() {
	for _, uid := range slices.Sorted(maps.Keys(c.claims.prepared)) {
		claim := c.claims.prepared[uid]
		for _, err := range c.node.RestoreClaims([]workload.PreparedClaim{claim}) {
			c.claims.noteLost(uid, err)
		}
	}
}

// Prepare gives a claim its CPUs, or returns those that it has. Whatever runs on them
// moves in the background, and the start of the claim's container waits for that.
func (c *Controller) Prepare(claim *workload.Claim) (prepared workload.PreparedClaim, isNew bool, err error) {
	err = c.place(time.Time{}, func() error {
		if !c.connected {
			return errUnsynchronized
		}
		_, known := c.claims.prepared[claim.UID]
		isNew = !known
		prepared, err = c.node.Prepare(claim)
		if err != nil {
			return err
		}
		c.claims.prepared[claim.UID] = prepared
		delete(c.claims.lost, claim.UID)
		c.writer.Apply(c.takeChanges(), time.Time{})
		c.Revision.Advance()
		return nil
	})
	return prepared, isNew, err
}

// Unprepare frees a claim's CPUs.
func (c *Controller) Unprepare(uid string) {
	c.change(func() {
		delete(c.claims.prepared, uid)
		delete(c.claims.lost, uid)
		c.node.Unprepare(uid)
		c.Revision.Advance()
	})
}
