package server

import (
	"context"
	"errors"
	"time"

	"github.com/sirupsen/logrus"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/cpuclaim"
)

// claimsWithin is for all of a review's claims. The API server waits 1 s for a pod that does not name corral.
const claimsWithin = 700 * time.Millisecond

var (
	errNoClaim  = errors.New("it does not exist yet")
	errNoAnswer = errors.New("the API server did not give it")
)

// A claimReader serves one review. It asks the API server, since a watch could lag behind
// a claim that was applied together with its pod.
type claimReader struct {
	api      *client.Client
	deadline time.Time
	answers  map[cpuclaim.Object]claimAnswer
}

type claimAnswer struct {
	claim *cpuclaim.Claim
	err   error
}

func newClaimReader(api *client.Client) *claimReader {
	return &claimReader{api: api, deadline: time.Now().Add(claimsWithin), answers: map[cpuclaim.Object]claimAnswer{}}
}

func (r *claimReader) read(ctx context.Context, object cpuclaim.Object) (*cpuclaim.Claim, error) {
	if answer, known := r.answers[object]; known {
		return answer.claim, answer.err
	}
	ctx, cancel := context.WithDeadline(ctx, r.deadline)
	defer cancel()
	claim, err := r.get(ctx, object)
	switch {
	case apierrors.IsNotFound(err):
		err = errNoClaim
	case err != nil:
		logrus.WithError(err).WithField("namespace", object.Namespace).Warn("cannot read a pod's claim")
		err = errNoAnswer
	}
	r.answers[object] = claimAnswer{claim: claim, err: err}
	return claim, err
}

func (r *claimReader) get(ctx context.Context, object cpuclaim.Object) (*cpuclaim.Claim, error) {
	if object.Template {
		group := resourcev1.SchemeGroupVersion
		templates := client.Of[resourcev1.ResourceClaimTemplate](r.api, group, "resourceclaimtemplates", object.Namespace)
		template, err := templates.Get(ctx, object.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return cpuclaim.ReadTemplate(template), nil
	}
	claim, err := r.api.ResourceClaims(object.Namespace).Get(ctx, object.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return cpuclaim.Read(claim), nil
}
