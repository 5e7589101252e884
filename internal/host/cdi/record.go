package cdi

import (
	"encoding/json"
	"fmt"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/workload"
)

// recordKey is the annotation of a CDI file that has its claim.
const recordKey = "corral.nri.io/claim"

// A record is read by other versions of corral, so its keys must not change.
type record struct {
	UID          string                 `json:"uid"`
	Namespace    string                 `json:"namespace"`
	Name         string                 `json:"name"`
	PodUIDs      []string               `json:"pods"`
	Results      []workload.ClaimResult `json:"results"`
	Placement    string                 `json:"placement"` // its pool and options, as an annotation spells them
	CPUs         bitset.Set             `json:"cpus"`
	IdleSiblings bitset.Set             `json:"idleSiblings,omitzero"`
}

func encodeRecord(claim *workload.PreparedClaim) ([]byte, error) {
	placement := claim.Options
	placement.Pool = claim.Pool
	return json.Marshal(record{
		UID:          claim.UID,
		Namespace:    claim.Namespace,
		Name:         claim.Name,
		PodUIDs:      claim.PodUIDs,
		Results:      claim.Results,
		Placement:    placement.String(),
		CPUs:         claim.CPUs,
		IdleSiblings: claim.IdleSiblings,
	})
}

func decodeRecord(text string) (workload.PreparedClaim, error) {
	var r record
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return workload.PreparedClaim{}, err
	}
	placement, err := config.ParsePlacement(r.Placement)
	if err != nil {
		return workload.PreparedClaim{}, fmt.Errorf("its placement: %w", err)
	}
	claim := workload.Claim{
		UID:       r.UID,
		Namespace: r.Namespace,
		Name:      r.Name,
		PodUIDs:   r.PodUIDs,
		Results:   r.Results,
		Options:   placement,
	}
	claim.Options.Pool = ""
	prepared := workload.PreparedClaim{Claim: claim, Pool: placement.Pool, CPUs: r.CPUs, IdleSiblings: r.IdleSiblings}
	return prepared, claim.Check()
}
