package client

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// List reads objects once.
func (r Resource[T, P]) List(ctx context.Context, s Selector) (objects []P, err error) {
	options := &metav1.ListOptions{FieldSelector: s.Fields, LabelSelector: s.Labels}
	list, err := r.GetClient().Get().
		NamespaceIfScoped(r.GetNamespace(), r.GetNamespace() != "").
		Resource(r.name).
		VersionedParams(options, metav1.ParameterCodec).
		Do(ctx).Get()
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(P))
		return nil
	})
	return objects, err
}
