package agent

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/internal/cpupooler"
	"github.com/corral-nri/corral/internal/kube/api"
	"github.com/corral-nri/corral/internal/kube/tickets"
	"github.com/corral-nri/corral/internal/status"
)

// annotate sets an annotation, or with "" removes it, unless the object has it so already.
func annotate[T any, P api.Object[T]](ctx context.Context, r api.Resource[T, P], object P, key, value string) error {
	if object.GetAnnotations()[key] == value {
		return nil
	}
	var patch struct {
		Metadata struct {
			UID         types.UID          `json:"uid"` // so that a namesake is left alone
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Annotations = object.GetUID(), map[string]*string{key: &value}
	if value == "" {
		patch.Metadata.Annotations[key] = nil
	}
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = r.Patch(ctx, object.GetName(), types.MergePatchType, data, metav1.PatchOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (a *agent) annotateNode(ctx context.Context) error {
	node, report := a.node(), a.report.Load()
	if node == nil || report == nil {
		return nil
	}
	threads := 1
	for _, core := range report.Machine.Cores {
		threads = max(threads, core.Size())
	}
	value := strconv.Itoa(threads)
	if report.Mode == status.Released {
		value = ""
	}
	return annotate(ctx, a.client.Nodes(), node, tickets.ThreadsAnnotation, value)
}

// markConfigured serves the workloads that wait for CPU-Pooler's mark. One
// container is proof enough, since each is placed before it starts.
func (a *agent) markConfigured(ctx context.Context) (err error) {
	report := a.placing()
	if report == nil {
		return nil
	}
	marked := map[string]bool{}
	for _, c := range report.Containers {
		if pod := a.pods.Get(c.Namespace, c.Pod); pod != nil && string(pod.UID) == c.PodUID && !marked[c.PodUID] {
			marked[c.PodUID] = true
			err = errors.Join(err, annotate(ctx, a.client.Pods(c.Namespace), pod, cpupooler.ConfiguredAnnotation, "true"))
		}
	}
	return err
}
