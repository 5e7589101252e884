package extender

import (
	"context"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/corral-nri/corral/internal/request"
)

// doubtfulFor is how long a pod still counts after a binding whose outcome is unknown.
const doubtfulFor = time.Minute

func (e *Extender) bind(
	ctx context.Context, args *extenderv1.ExtenderBindingArgs,
) (extenderv1.ExtenderBindingResult, error) {
	var result extenderv1.ExtenderBindingResult
	if args.PodName == "" || args.PodNamespace == "" || args.PodUID == "" || args.Node == "" {
		return result, errors.New("it needs PodName, PodNamespace, PodUID and Node")
	}
	err := e.assumeAndBind(ctx, args)
	if err != nil {
		result.Error = "corral: " + err.Error() // the scheduler then tries the pod again
	}
	return result, nil
}

func (e *Extender) assumeAndBind(ctx context.Context, args *extenderv1.ExtenderBindingArgs) error {
	pod, err := e.Get(ctx, args)
	if err != nil {
		return err
	}
	assumption, err := e.assume(pod, args.Node)
	if err != nil {
		return err
	}
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: args.PodUID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: args.Node},
	}
	// The API server copies a binding's annotations to its pod, in the same write. It cannot remove one.
	if assumption.Plan != "" {
		binding.Annotations = map[string]string{request.PlanKey: assumption.Plan}
	} else if pod.Annotations[request.PlanKey] != "" {
		binding.Annotations = map[string]string{request.PlanKey: "{}"}
	}
	err = e.Bind(ctx, binding)
	switch {
	case err == nil:
	case surelyFailed(err):
		e.Unassume(assumption)
	default:
		time.AfterFunc(doubtfulFor, func() { e.Unassume(assumption) })
	}
	return err
}

func (e *Extender) assume(pod *corev1.Pod, node string) (Assumption, error) {
	starting := e.ready()
	switch {
	case starting == nil:
		return e.Assume(pod, node)
	case e.needsCorral(pod):
		return Assumption{}, starting
	}
	return Assumption{}, nil // the watch will bring it
}

// surelyFailed reports whether the API server has refused a write, which therefore did not happen.
func surelyFailed(err error) bool {
	refused, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && refused.Status().Code < http.StatusInternalServerError
}
