package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/native"
)

// A decision fills in a response. Its error denies the request.
type decision func(p *Policy, before, object *subject, answer *response) error

// RecheckKey is the annotation that sends a pod to the validating webhook although it does not name corral.
// Were all pods sent there, each would wait for a webhook that is down once more.
const RecheckKey = "webhook." + request.Domain + "/recheck"

func review(p *Policy, request *question, decide decision) (*response, error) {
	object, err := decode(request, request.Object.Raw)
	before, beforeErr := decode(request, request.OldObject.Raw)
	if err := errors.Join(err, beforeErr); err != nil {
		return nil, fmt.Errorf("the %.40s: %w", request.Kind.Kind, err)
	}
	answer := &response{UID: request.UID, Allowed: true}
	if _, mirror := object.Annotations[corev1.MirrorPodAnnotationKey]; mirror && !object.template {
		return answer, nil // it only shows a pod that runs already
	}
	err = decide(p, before, object, answer)
	switch {
	case err == nil:
	case p.DryRun:
		answer.Warnings = append(answer.Warnings, "corral would deny this: "+err.Error())
	default:
		answer.Allowed = false
		answer.Result = failure(http.StatusBadRequest, metav1.StatusReasonBadRequest, err)
	}
	return answer, nil
}

func mutate(p *Policy, before, object *subject, answer *response) error {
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
		answer.Warnings = p.precheck(&object.Pod)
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
	answer.PatchType = new(admissionv1.PatchTypeJSONPatch)
	answer.Patch, err = json.Marshal(patch)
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

func validate(p *Policy, before, object *subject, answer *response) (err error) {
	switch {
	case before != nil && !object.template:
		return p.ValidateUpdate(&before.Pod, &object.Pod)
	case reflect.DeepEqual(before, object):
		return nil // a workload whose pool has gone can still be scaled or deleted
	}
	answer.Warnings, err = p.Validate(&object.Pod, object.template)
	if object.misplaced != "" {
		answer.Warnings = append(answer.Warnings, object.misplaced)
	}
	return err
}
