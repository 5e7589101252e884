package agent

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/internal/status"
)

const sparedFor = time.Minute

// evictAll carries out the daemon's evictions.
func (a *agent) evictAll(ctx context.Context) error {
	report := a.placing()
	if report == nil || report.Colocation == nil || !a.heard.Load() {
		return nil
	}
	var failures []error
	for _, order := range report.Colocation.Evicting {
		pod := a.pod(order.Namespace, order.Pod, order.PodUID)
		if pod != nil && pod.DeletionTimestamp == nil && !a.spared.has(pod.UID) {
			failures = append(failures, a.evict(ctx, pod, order))
		}
	}
	return errors.Join(failures...)
}

// evict returns an error only if another try may succeed at once.
func (a *agent) evict(ctx context.Context, pod *corev1.Pod, order status.Eviction) error {
	err := a.requestEviction(ctx, pod, order.GraceSeconds)
	switch {
	case err == nil:
		a.post(notice{
			about:   aboutPod(pod),
			warning: true,
			reason:  evicted,
			message: "corral evicted this batch pod: " + order.Message,
		})
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		// It has gone already.
	case apierrors.IsTooManyRequests(err), apierrors.IsForbidden(err), apierrors.IsInternalError(err):
		a.spared.add(pod.UID, a.loops.Wake)
		a.post(notice{
			about:   aboutPod(pod),
			warning: true,
			reason:  evictionRefused,
			message: "corral goes on to other batch pods: " + err.Error(),
		})
	default:
		return err
	}
	return nil
}

func (a *agent) requestEviction(ctx context.Context, pod *corev1.Pod, graceSeconds int64) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	}
	eviction.DeleteOptions.GracePeriodSeconds = shorterGrace(pod, graceSeconds)
	eviction.SetGroupVersionKind(policyv1.SchemeGroupVersion.WithKind("Eviction"))
	body, err := json.Marshal(eviction)
	if err != nil {
		return err
	}
	return a.api.PostToPod(pod.Namespace, pod.Name, "eviction").
		SetHeader("Content-Type", "application/json").
		Body(body).
		MaxRetries(0).
		Do(ctx).
		Error()
}

// shorterGrace returns a cap on a pod's grace period, or nil if there is none or the pod's own is within it.
func shorterGrace(pod *corev1.Pod, mostSeconds int64) *int64 {
	own := pod.Spec.TerminationGracePeriodSeconds
	if mostSeconds == 0 || own != nil && *own <= mostSeconds {
		return nil
	}
	return &mostSeconds
}

// spared are the pods whose eviction was refused a moment ago, as by a disruption budget.
type spared struct{ pods sync.Map }

// add calls wake now, and again when the pod is no longer spared.
func (s *spared) add(uid types.UID, wake func()) {
	s.pods.Store(uid, nil)
	wake()
	time.AfterFunc(sparedFor, func() {
		s.pods.Delete(uid)
		wake()
	})
}

func (s *spared) has(uid types.UID) bool {
	_, has := s.pods.Load(uid)
	return has
}
