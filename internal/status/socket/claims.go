package socket

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// Prepare gives a claim its CPUs. Asked again, it answers with the same ones.
// A ResponseError has a message for the pod's events.
func (c Client) Prepare(ctx context.Context, claim *workload.Claim) (prepared status.Prepared, err error) {
	body, err := json.Marshal(claim)
	if err != nil {
		return prepared, err
	}
	answer, err := c.Do(ctx, http.MethodPost, "/claims", bytes.NewReader(body))
	if err != nil {
		return prepared, err
	}
	err = json.Unmarshal(answer, &prepared)
	return prepared, err
}

// Unprepare frees a claim's CPUs. It succeeds for a claim that is not prepared.
func (c Client) Unprepare(ctx context.Context, uid string) error {
	_, err := c.Do(ctx, http.MethodDelete, "/claims/"+url.PathEscape(uid), nil)
	return err
}
