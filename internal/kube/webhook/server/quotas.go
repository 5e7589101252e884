package server

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/webhook"
)

// quotas knows which namespaces have a ResourceQuota on which pools.
type quotas struct {
	mirror *client.Mirror[*corev1.ResourceQuota]

	mu sync.Mutex
	// counts has the number of quotas by namespace, and then by resource.
	counts map[string]map[string]int
	// missingBatch has the number of quotas that would not count a converted pod, by namespace.
	missingBatch map[string]int
}

func watchQuotas(ctx context.Context, api *client.Client) *quotas {
	q := &quotas{counts: map[string]map[string]int{}, missingBatch: map[string]int{}}
	all := client.Of[corev1.ResourceQuota](api, corev1.SchemeGroupVersion, "resourcequotas", "")
	q.mirror = all.Mirror(ctx, client.Watch[*corev1.ResourceQuota]{
		Trim: func(quota *corev1.ResourceQuota) {
			quota.Annotations = nil
			quota.Status = corev1.ResourceQuotaStatus{}
		},
		Changed: func(before, after *corev1.ResourceQuota) {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.count(before, -1)
			q.count(after, 1)
		},
	})
	return q
}

func (q *quotas) count(quota *corev1.ResourceQuota, delta int) {
	if quota == nil {
		return
	}
	if webhook.MissesBatch(quota) {
		q.missingBatch[quota.Namespace] += delta
		if q.missingBatch[quota.Namespace] == 0 {
			delete(q.missingBatch, quota.Namespace)
		}
	}
	counts := q.counts[quota.Namespace]
	if counts == nil {
		counts = map[string]int{}
		q.counts[quota.Namespace] = counts
	}
	for _, resource := range webhook.LimitedBy(quota) {
		counts[resource] += delta
		if counts[resource] == 0 {
			delete(counts, resource)
		}
	}
	if len(counts) == 0 {
		delete(q.counts, quota.Namespace)
	}
}

func (q *quotas) resources(namespace string) []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Sorted(maps.Keys(q.counts[namespace]))
}

func (q *quotas) missBatch(namespace string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.missingBatch[namespace] > 0
}
