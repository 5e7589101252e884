package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/kube/run"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/native"
)

// MaxRequestBytes fits an object of the API server's largest size, old and new.
const MaxRequestBytes = 7 << 20

// A decision fills in a response. Its error denies the request.
type decision func(p *Policy, before, object *subject, response *admissionv1.AdmissionResponse) error

type (
	question = admissionv1.AdmissionRequest
	response = admissionv1.AdmissionResponse
)

// RecheckKey is the annotation that sends a pod to the validating webhook although it does not name corral.
// Were all pods sent there, each would wait for a webhook that is down once more.
const RecheckKey = "webhook." + request.Domain + "/recheck"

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

func review(p *Policy, request *question, decide decision) (*response, error) {
	object, err := decode(request, request.Object.Raw)
	before, beforeErr := decode(request, request.OldObject.Raw)
	if err := errors.Join(err, beforeErr); err != nil {
		return nil, fmt.Errorf("the %.40s: %w", request.Kind.Kind, err)
	}
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	if _, mirror := object.Annotations[corev1.MirrorPodAnnotationKey]; mirror && !object.template {
		return response, nil // it only shows a pod that runs already
	}
	err = decide(p, before, object, response)
	switch {
	case err == nil:
	case p.DryRun:
		response.Warnings = append(response.Warnings, "corral would deny this: "+err.Error())
	default:
		response.Allowed = false
		response.Result = failure(http.StatusBadRequest, metav1.StatusReasonBadRequest, err)
	}
	return response, nil
}

func mutate(p *Policy, before, object *subject, response *admissionv1.AdmissionResponse) error {
	if object.template || p.DryRun {
		return nil
	}
	// Both sides are encoded here, so that fields which this build does not know are in neither.
	from, err := json.Marshal(object)
	if err != nil {
		return err
	}
	if before == nil {
		if err := p.Mutate(&object.Pod); err != nil {
			return err
		}
		response.Warnings = p.precheck(&object.Pod)
	} else {
		keepConverted(&before.Pod, &object.Pod)
	}
	to, err := json.Marshal(object)
	if err != nil {
		return err
	}
	patch, err := jsonpatch.CreatePatch(from, to)
	if err != nil || len(patch) == 0 {
		return err
	}
	response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	response.Patch, err = json.Marshal(patch)
	return err
}

// precheck marks a pod that does not name corral and has a mistake. A later webhook may yet mend that.
func (p *Policy) precheck(pod *corev1.Pod) (warnings []string) {
	delete(pod.Annotations, RecheckKey)
	if len(native.Own(pod.Annotations)) > 0 {
		return nil
	}
	warnings, err := p.Validate(pod, false)
	if err != nil {
		podspec.Set(&pod.Annotations, RecheckKey, "true")
	}
	return warnings
}

func validate(p *Policy, before, object *subject, response *admissionv1.AdmissionResponse) (err error) {
	switch {
	case before != nil && !object.template:
		return p.ValidateUpdate(&before.Pod, &object.Pod)
	case reflect.DeepEqual(before, object):
		return nil // a workload whose pool has gone can still be scaled or deleted
	}
	response.Warnings, err = p.Validate(&object.Pod, object.template)
	if object.misplaced != "" {
		response.Warnings = append(response.Warnings, object.misplaced)
	}
	return err
}
