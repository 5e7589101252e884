package client

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

// Each reads objects once, a page at a time, for listings that are too large to hold whole.
func (r Resource[T, P]) Each(ctx context.Context, s Selector, visit func(P)) error {
	lister := cache.NewFilteredListWatchFromClient(r.GetClient(), r.name, r.GetNamespace(), func(*metav1.ListOptions) {})
	pages := pager.New(lister.ListWithContext)
	pages.PageBufferSize = 1
	options := metav1.ListOptions{FieldSelector: s.Fields, LabelSelector: s.Labels}
	return pages.EachListItemWithAlloc(ctx, options, func(item runtime.Object) error {
		visit(item.(P))
		return nil
	})
}
