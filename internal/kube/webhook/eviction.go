package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// nodeNameKey is where the API server tells to which node a service account's token is bound.
const nodeNameKey = "authentication.kubernetes.io/node-name"

// A PodGetter reads a pod from the API server.
type PodGetter func(ctx context.Context, namespace, name string) (*corev1.Pod, error)

// ReviewEvictions adds the route that keeps an agent's evictions to its own node. An admission policy
// cannot, since an Eviction does not show its pod's node.
func (r *Routes) ReviewEvictions(get PodGetter) {
	reviews := r.serve("evict", func(ctx context.Context, request *question) (*response, error) {
		var eviction policyv1.Eviction
		if err := json.Unmarshal(request.Object.Raw, &eviction); err != nil {
			return nil, fmt.Errorf("the Eviction: %w", err)
		}
		pod, err := get(ctx, request.Namespace, request.Name)
		if err == nil {
			err = checkEviction(request.UserInfo.Extra[nodeNameKey], &eviction, pod)
		}
		answer := &response{UID: request.UID, Allowed: err == nil}
		if apierrors.IsNotFound(err) {
			answer.Result = failure(http.StatusNotFound, metav1.StatusReasonNotFound, err)
		} else if err != nil {
			answer.Result = failure(http.StatusForbidden, metav1.StatusReasonForbidden, err)
		}
		return answer, nil
	})
	r.Handle("POST /evict", reviews)
}

func checkEviction(ownNodes []string, eviction *policyv1.Eviction, pod *corev1.Pod) error {
	if !slices.Contains(ownNodes, pod.Spec.NodeName) {
		return errors.New("corral's agent may evict only the pods of its own node")
	}
	// Without the UID, a namesake on another node could take the pod's place after this check.
	options := eviction.DeleteOptions
	if options == nil || options.Preconditions == nil || options.Preconditions.UID == nil ||
		*options.Preconditions.UID != pod.UID {
		return errors.New("corral's agent must name the UID of the pod that it evicts")
	}
	return nil
}
