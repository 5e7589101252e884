package publish

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/corral-nri/corral/internal/kube/client"
)

const fieldManager = "corral-agent"

// A keeper writes one object by server-side apply, and remembers what it wrote.
type keeper struct {
	written []byte
	version string    // of the object, once that was written
	checked time.Time // when the object was last written, or compared with that
	noCRD   bool

	// The object is watched from its first write on. Without its CRD, a watch would only fill the log.
	watched      *client.Mirror[*metav1.PartialObjectMetadata]
	stopWatching context.CancelFunc
}

// forget makes the keeper as new.
func (k *keeper) forget() {
	if k.watched != nil {
		k.stopWatching()
	}
	*k = keeper{}
}

// watch lasts until forget, or until the publisher is done.
func (k *keeper) watch(object remote) {
	if k.watched != nil {
		return
	}
	ctx, stop := context.WithCancel(wait.ContextForChannel(object.done))
	k.stopWatching = stop
	k.watched = object.api.MirrorMetadata(ctx, object.kind, object.name)
}

// disturbed reports whether another has changed or deleted the object.
func (k *keeper) disturbed(name string) bool {
	if !k.watched.Synced() {
		return false
	}
	current := k.watched.Get("", name)
	return current == nil || current.ResourceVersion != k.version
}

func (p *Publisher) keep(ctx context.Context, k *keeper, kind schema.GroupVersionResource, want metav1.Object) error {
	object := remote{api: p.Client, kind: kind, name: want.GetName(), done: p.Done}
	if err := k.update(ctx, object, want); err != nil {
		k.written = nil
		k.noCRD = false
		return fmt.Errorf("%s: %w", kind.Resource, err)
	}
	return nil
}

func (k *keeper) update(ctx context.Context, object remote, want metav1.Object) error {
	body, err := json.Marshal(want)
	if err != nil {
		return err
	}
	same := bytes.Equal(body, k.written)
	due := time.Since(k.checked) >= Recheck
	if !due && (same || k.noCRD) {
		return nil
	}
	k.checked = time.Now()
	if same && !k.disturbed(object.name) {
		return nil
	}

	stored, err := object.apply(ctx, body)
	// An apply creates a missing object, so what is missing is its kind.
	if apierrors.IsNotFound(err) {
		k.forget()
		k.checked = time.Now()
		k.noCRD = true
		return nil
	}
	if err != nil {
		return err
	}
	if slices.ContainsFunc(stored.ManagedFields, isForeign) {
		stored, err = object.takeOver(ctx, want, stored)
		if err != nil {
			return err
		}
	}
	k.written = body
	k.version = stored.ResourceVersion
	k.noCRD = false
	k.watch(object)
	return nil
}

// isForeign reports whether an entry is of any writer but this apply, as of an agent that wrote by update.
func isForeign(entry metav1.ManagedFieldsEntry) bool {
	ours := entry.Manager == fieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
	return !ours && entry.Subresource == ""
}

// remote is one object at the API server. Its methods return the object's metadata.
type remote struct {
	api  *client.Client
	kind schema.GroupVersionResource
	name string
	done <-chan struct{}
}

func (r remote) apply(ctx context.Context, body []byte) (metav1.ObjectMeta, error) {
	request := r.api.REST(r.kind.GroupVersion()).Patch(types.ApplyYAMLPatchType).
		Param("fieldManager", fieldManager).
		Param("force", "true").
		Body(body)
	return r.do(ctx, request)
}

// takeOver replaces an object that was just applied, and leaves the apply as its only manager.
// An apply removes no field that another has written, so a freed CPU could stay listed as taken.
func (r remote) takeOver(ctx context.Context, want metav1.Object, stored metav1.ObjectMeta) (metav1.ObjectMeta, error) {
	want.SetResourceVersion(stored.ResourceVersion)
	want.SetManagedFields(slices.DeleteFunc(stored.ManagedFields, isForeign))
	body, err := json.Marshal(want)
	if err != nil {
		return metav1.ObjectMeta{}, err
	}
	request := r.api.REST(r.kind.GroupVersion()).Put().
		SetHeader("Content-Type", "application/json").
		Body(body)
	return r.do(ctx, request)
}

func (r remote) do(ctx context.Context, request *rest.Request) (metav1.ObjectMeta, error) {
	result := request.Resource(r.kind.Resource).Name(r.name).Do(ctx)
	if err := result.Error(); err != nil {
		return metav1.ObjectMeta{}, err
	}
	reply, _ := result.Raw() // its error is the one above, without the server's message
	var object metav1.PartialObjectMetadata
	err := json.Unmarshal(reply, &object)
	return object.ObjectMeta, err
}
