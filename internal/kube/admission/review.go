package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/kube/serve"
)

// MaxRequestBytes fits an object of the API server's largest size, old and new.
const MaxRequestBytes = 7 << 20

// A decision fills in a response. Its error denies the request.
type decision func(p *Policy, before, object *subject, response *admissionv1.AdmissionResponse) error

// Routes adds the webhook's routes.
func Routes(routes *http.ServeMux, policy func() *Policy) {
	for route, decide := range map[string]decision{"POST /mutate": mutate, "POST /validate": validate} {
		routes.Handle(route, serve.JSON(MaxRequestBytes, func(_ context.Context, in *admissionv1.AdmissionReview) (*admissionv1.AdmissionReview, error) {
			response, err := review(policy(), in.Request, decide)
			return &admissionv1.AdmissionReview{TypeMeta: in.TypeMeta, Response: response}, err
		}))
	}
}

func review(p *Policy, request *admissionv1.AdmissionRequest, decide decision) (*admissionv1.AdmissionResponse, error) {
	if request == nil || request.Object.Raw == nil {
		return nil, errors.New("send an AdmissionReview whose request has an object")
	}
	object, err := decode(request, request.Object.Raw)
	before, beforeErr := decode(request, request.OldObject.Raw)
	if err := errors.Join(err, beforeErr); err != nil {
		return nil, fmt.Errorf("the %.40s: %w", request.Kind.Kind, err)
	}
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	if _, mirror := object.Annotations[corev1.MirrorPodAnnotationKey]; mirror && !object.template {
		return response, nil // it only shows a pod that runs already
	}
	if err := decide(p, before, object, response); err != nil {
		response.Allowed = false
		response.Result = &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest, Message: err.Error()}
	}
	return response, nil
}

// A subject is a pod, or a workload's template as one.
type subject struct {
	corev1.Pod
	template bool
}

func decode(request *admissionv1.AdmissionRequest, raw []byte) (*subject, error) {
	if raw == nil {
		return nil, nil
	}
	s := &subject{template: request.Kind.Kind != "Pod"}
	var workload struct {
		Spec struct {
			Template    *corev1.Pod
			JobTemplate struct {
				Spec struct{ Template *corev1.Pod }
			}
		}
	}
	workload.Spec.Template, workload.Spec.JobTemplate.Spec.Template = &s.Pod, &s.Pod
	var err error
	if s.template {
		err = json.Unmarshal(raw, &workload)
	} else {
		err = json.Unmarshal(raw, &s.Pod)
	}
	s.Namespace = request.Namespace
	return s, err
}

func mutate(p *Policy, before, object *subject, response *admissionv1.AdmissionResponse) error {
	if before != nil || object.template {
		return nil
	}
	// Both sides are encoded here, so that fields which this build does not know are in neither.
	from, err := json.Marshal(object)
	if err := errors.Join(err, p.Mutate(&object.Pod)); err != nil {
		return err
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

func validate(p *Policy, before, object *subject, response *admissionv1.AdmissionResponse) (err error) {
	switch {
	case before != nil && !object.template:
		return p.ValidateUpdate(&before.Pod, &object.Pod)
	case reflect.DeepEqual(before, object):
		return nil // a workload whose pool has gone can still be scaled or deleted
	}
	response.Warnings, err = p.Validate(&object.Pod, object.template)
	return err
}
