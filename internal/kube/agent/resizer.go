package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/agent/resize"
	"github.com/corral-nri/corral/internal/kube/podspec"
)

var errNoResize = errors.New("this cluster has no pods/resize, which Kubernetes serves by default from 1.33; " +
	"upgrade it, or recreate the pod at its new size")

// A resizer keeps pods at the size that their annotations ask for, unless that size is refused.
type resizer struct {
	agent   *agent
	pools   poolFile
	resizes map[types.UID]*podResize
}

// A podResize is one version of a pod's annotations, which is parsed only once.
type podResize struct {
	annotations resize.Annotations
	request     resize.Request
	refused     bool
}

func (r *resizer) reconcile(ctx context.Context) error {
	a := r.agent
	report := a.report.Load()
	if report == nil || a.whyNoResizes(r.pools.read(report.Config.File)) != "" {
		return nil
	}
	return r.resizeAll(ctx, a.pods.All())
}

// whyNoResizes is empty if the agent follows the annotation.
func (a *agent) whyNoResizes(pools *config.Config) string {
	switch {
	case !a.Colocation:
		return "the chart's colocation.enabled is off"
	case !pools.Speaks(config.Katalyst):
		return "the pool file's dialects leave out katalyst"
	default:
		return ""
	}
}

func (r *resizer) resizeAll(ctx context.Context, pods []*corev1.Pod) error {
	current := map[types.UID]*podResize{}
	var failures []error
	for _, pod := range pods {
		annotations := resize.AnnotationsOf(pod)
		if annotations.Resources == "" || podspec.Ended(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		wanted := r.resizes[pod.UID]
		if wanted == nil || wanted.annotations != annotations {
			wanted = r.parse(pod)
		}
		current[pod.UID] = wanted
		if !wanted.refused {
			failures = append(failures, r.resize(ctx, pod, wanted))
		}
	}
	r.resizes = current
	return errors.Join(failures...)
}

func (r *resizer) parse(pod *corev1.Pod) *podResize {
	request, err := resize.Parse(pod)
	wanted := &podResize{annotations: resize.AnnotationsOf(pod), request: request}
	if err != nil {
		r.refuse(pod, wanted, err)
		return wanted
	}
	if ignored := resize.Ignored(pod); ignored != nil {
		r.agent.post(notice{
			about:   aboutPod(pod),
			warning: true,
			reason:  resizeIgnored,
			message: fmt.Sprintf("corral passes over a part of the annotation %v", ignored),
		})
	}
	return wanted
}

// resize returns an error only if another try may succeed.
func (r *resizer) resize(ctx context.Context, pod *corev1.Pod, wanted *podResize) error {
	changes, err := wanted.request.Pending(pod)
	if err != nil {
		r.refuse(pod, wanted, err)
		return nil
	}
	if changes == nil {
		return nil
	}
	patch, err := json.Marshal(map[string]map[string][]resize.Change{"spec": {"containers": changes}})
	if err != nil {
		return err
	}
	pods := r.agent.api.Pods(pod.Namespace)
	_, err = pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "resize")
	switch {
	case isGone(err, pod):
	case apierrors.IsNotFound(err):
		r.refuse(pod, wanted, errNoResize)
	case isRejection(err) || apierrors.IsBadRequest(err):
		r.refuse(pod, wanted, err)
	default:
		return err
	}
	return nil
}

// isGone tells a pod that is not found from a subresource that is not. Only for the pod does the server give a name.
func isGone(err error, pod *corev1.Pod) bool {
	var status *apierrors.StatusError
	if !errors.As(err, &status) || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name == pod.Name
}

func (r *resizer) refuse(pod *corev1.Pod, wanted *podResize, why error) {
	wanted.refused = true
	r.agent.post(notice{
		about:   aboutPod(pod),
		warning: true,
		reason:  resizeRefused,
		message: fmt.Sprintf("Annotation %s: %v", resize.ResourcesKey, why),
	})
}
