package client

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
)

// Watch says which objects to mirror. Every field is optional.
type Watch[P any] struct {
	Fields, Labels string // selectors
	// Trim drops from an object what is not worth its memory.
	Trim func(P)
	// Changed is called after each change, with nil for an object that is new or gone.
	Changed func(before, after P)
}

// Mirror is a live copy of some objects. Callers must not change them.
type Mirror[P any] struct {
	store      cache.Store
	controller cache.Controller
}

// Mirror watches until ctx ends, through any outage of the API server.
func (r Resource[T, P]) Mirror(ctx context.Context, w Watch[P]) *Mirror[P] {
	narrow := func(o *metav1.ListOptions) {
		o.FieldSelector = w.Fields
		o.LabelSelector = w.Labels
	}
	return mirror(ctx, cache.NewFilteredListWatchFromClient(r.GetClient(), r.name, r.GetNamespace(), narrow), w)
}

// MirrorMetadata follows the metadata of one cluster-wide object, whose type need not be among the Kinds.
func (c *Client) MirrorMetadata(
	ctx context.Context, kind schema.GroupVersionResource, name string,
) *Mirror[*metav1.PartialObjectMetadata] {
	all, err := metadata.NewForConfigAndClient(c.config, c.http)
	utilruntime.Must(err) // New has checked all that varies
	objects := all.Resource(kind)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			o.FieldSelector = Named(name)
			return objects.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.FieldSelector = Named(name)
			return objects.Watch(ctx, o)
		},
	}
	return mirror(ctx, source, Watch[*metav1.PartialObjectMetadata]{})
}

func mirror[T any, P Object[T]](ctx context.Context, source cache.ListerWatcher, w Watch[P]) *Mirror[P] {
	trim := func(item any) (any, error) {
		if object, ok := item.(P); ok {
			object.SetManagedFields(nil)
			if w.Trim != nil {
				w.Trim(object)
			}
		}
		return item, nil
	}
	store, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source,
		ObjectType:    P(new(T)),
		Transform:     trim,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(added any) { w.notify(nil, added) },
			UpdateFunc: w.notify,
			DeleteFunc: func(gone any) { w.notify(gone, nil) },
		},
	})
	go controller.RunWithContext(ctx)
	return &Mirror[P]{store: store, controller: controller}
}

// notify calls Changed with the informer's untyped objects.
func (w Watch[P]) notify(before, after any) {
	if w.Changed == nil {
		return
	}
	if unseen, ok := before.(cache.DeletedFinalStateUnknown); ok {
		before = unseen.Obj
	}
	from, _ := before.(P)
	to, _ := after.(P)
	w.Changed(from, to)
}

// Synced reports whether the first listing is in.
func (m *Mirror[P]) Synced() bool { return m.controller.HasSynced() }

// Get returns an object, or nil. A cluster-wide one has the namespace "".
func (m *Mirror[P]) Get(namespace, name string) P {
	item, _, _ := m.store.GetByKey(cache.NewObjectName(namespace, name).String())
	object, _ := item.(P)
	return object
}

// All returns the objects, in no order.
func (m *Mirror[P]) All() []P {
	items := m.store.List()
	objects := make([]P, len(items))
	for i, item := range items {
		objects[i] = item.(P)
	}
	return objects
}
