package wao

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/corral-nri/corral/internal/kube/client"
)

var metricsAPI = schema.GroupVersion{Group: "metrics.k8s.io", Version: "v1beta1"}

// usage is a node's CPU use, over a window that began at some time.
type usage struct {
	milliCPU int64
	begun    time.Time
}

// usages are by node. They are nil in a cluster that has no metrics API.
type usages map[string]usage

// of returns, without a metrics API, a measurement so old that every pod counts by its demand.
func (all usages) of(node string) (usage, bool) {
	u, listed := all[node]
	return u, listed || all == nil
}

// nodeMetrics is the parts of the metrics API's NodeMetrics that matter here.
type nodeMetrics struct {
	Metadata  struct{ Name string }
	Timestamp time.Time
	Window    metav1.Duration
	Usage     corev1.ResourceList
}

func listUsages(ctx context.Context, metrics rest.Interface) (usages, error) {
	items, err := client.ListForeign[nodeMetrics](ctx, metrics.Get().Resource("nodes"))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	all := make(usages, len(items))
	for _, item := range items {
		cpu, set := item.Usage[corev1.ResourceCPU]
		if set && cpu.Sign() >= 0 {
			begun := item.Timestamp.Add(-item.Window.Duration)
			all[item.Metadata.Name] = usage{milliCPU: cpu.MilliValue(), begun: begun}
		}
	}
	return all, nil
}
