package webhook

import (
	"context"
	"errors"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/kube/run"
)

// MaxRequestBytes fits an object of the API server's largest size, old and new.
const MaxRequestBytes = 7 << 20

type (
	question = admissionv1.AdmissionRequest
	response = admissionv1.AdmissionResponse
)

const noPools = "corral's webhook has no valid pool file; its log says what is wrong with the pools' ConfigMap"

// Routes are those of the webhook.
type Routes struct {
	http.ServeMux
	Metrics Metrics
}

// ReviewPods adds the routes for pods and workloads. Without pool files they fail, so that the API
// server treats each pod as it does while the webhook is down.
func (r *Routes) ReviewPods(policy func() *Policy) {
	add := func(route string, decide decision) {
		reviews := r.serve(route, func(_ context.Context, request *question) (*response, error) {
			return review(policy(), request, decide)
		})
		r.HandleFunc("POST /"+route, func(w http.ResponseWriter, request *http.Request) {
			if len(policy().Files) == 0 {
				r.Metrics.count(route, failed)
				http.Error(w, noPools, http.StatusInternalServerError) // of a 503, the API server drops the text
				return
			}
			reviews.ServeHTTP(w, request)
		})
	}
	add("mutate", mutate)
	add("validate", validate)
}

// serve answers and measures a route's reviews. An error means a malformed request.
func (r *Routes) serve(route string, answer func(context.Context, *question) (*response, error)) http.Handler {
	type envelope = admissionv1.AdmissionReview
	r.Metrics.start(route)
	return run.JSON(MaxRequestBytes, func(ctx context.Context, in *envelope) (*envelope, error) {
		if in.Request == nil || in.Request.Object.Raw == nil {
			r.Metrics.count(route, failed)
			return nil, errors.New("send an AdmissionReview whose request has an object")
		}
		began := time.Now()
		response, err := answer(ctx, in.Request)
		r.Metrics.seconds.Observe(time.Since(began))
		r.Metrics.count(route, resultOf(response))
		return &envelope{TypeMeta: in.TypeMeta, Response: response}, err
	})
}

func failure(code int32, reason metav1.StatusReason, err error) *metav1.Status {
	return &metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: err.Error()}
}
