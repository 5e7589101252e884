package client

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// metadataPatch is a merge patch, in which nil removes a key.
type metadataPatch struct {
	UID         types.UID          `json:"uid"` // so that a namesake is left alone
	Annotations map[string]*string `json:"annotations,omitempty"`
	Labels      map[string]*string `json:"labels,omitempty"`
}

// Annotate sets an annotation, or with "" removes it, unless the object has it so already.
func Annotate[T any, P Object[T]](ctx context.Context, r Resource[T, P], object P, key, value string) error {
	if object.GetAnnotations()[key] == value {
		return nil
	}
	return r.patchMetadata(ctx, object.GetName(), metadataPatch{UID: object.GetUID(), Annotations: entry(key, value)})
}

// Label is Annotate for a label.
func Label[T any, P Object[T]](ctx context.Context, r Resource[T, P], object P, key, value string) error {
	if object.GetLabels()[key] == value {
		return nil
	}
	return r.patchMetadata(ctx, object.GetName(), metadataPatch{UID: object.GetUID(), Labels: entry(key, value)})
}

func entry(key, value string) map[string]*string {
	if value == "" {
		return map[string]*string{key: nil}
	}
	return map[string]*string{key: &value}
}

func (r Resource[T, P]) patchMetadata(ctx context.Context, name string, patch metadataPatch) error {
	data, err := json.Marshal(map[string]metadataPatch{"metadata": patch})
	if err != nil {
		return err
	}
	_, err = r.Patch(ctx, name, types.MergePatchType, data, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
