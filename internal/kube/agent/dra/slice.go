package dra

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/workload"
)

// An Obstacle is why a node's devices cannot be published, with what to do about it.
type Obstacle string

// The obstacles.
const (
	NoAPI Obstacle = "the cluster has no resource.k8s.io/v1; " +
		"upgrade it to Kubernetes 1.34 or later, or remove dra: true"
	GateOff Obstacle = "the API server drops the fields by which claims share a device; " +
		"turn on the feature gate DRAConsumableCapacity for it, the scheduler and the kubelet"
	OtherDriver Obstacle = "another program, such as dra-driver-cpu, publishes the driver dra.cpu for this node; " +
		"take it off the node, or remove dra: true"
)

func (o Obstacle) Error() string { return string(o) }

// SliceName returns the name of corral's ResourceSlice for a node.
func SliceName(node string) string { return node + "-" + workload.ClaimDriver }

// Slice keeps a node's ResourceSlice. It is not safe for concurrent use.
type Slice struct {
	API  *client.Client
	Node string
	// Changed is called when any slice of the driver changes on the node, as when a kubelet that starts deletes them.
	Changed func()
	// IsServed reports whether the kubelet knows the driver. A pod that comes sooner waits a minute for its next try.
	IsServed func() bool
	Done     <-chan struct{} // ends the watch

	// The slices are watched from the first use on, so that a node without claims costs the API server nothing.
	watched *client.Mirror[*resourcev1.ResourceSlice]
}

// Publish writes only if the devices differ from those published, by this agent or an earlier one.
// It makes no new slice until the driver is served.
// With an Obstacle, corral has no slice for the node. Without devices, it has none either.
func (s *Slice) Publish(ctx context.Context, node *corev1.Node, devices []resourcev1.Device) error {
	if err := s.watch(ctx); err != nil {
		return err
	}
	current := s.watched.Get("", SliceName(s.Node))
	contested := slices.ContainsFunc(s.watched.All(), func(slice *resourcev1.ResourceSlice) bool {
		return slice.Name != SliceName(s.Node)
	})
	switch {
	case devices == nil:
		return s.remove(ctx, current)
	case contested:
		err := s.remove(ctx, current)
		return cmp.Or[error](err, OtherDriver)
	case current == nil:
		return s.create(ctx, sliceOf(node, devices))
	case equality.Semantic.DeepEqual(current.Spec.Devices, devices):
		return nil
	default:
		return s.update(ctx, current, devices)
	}
}

func (s *Slice) remove(ctx context.Context, current *resourcev1.ResourceSlice) error {
	if current == nil {
		return nil
	}
	return Withdraw(ctx, s.API, s.Node)
}

// Withdraw deletes corral's slice for a node, if there is one.
func Withdraw(ctx context.Context, api *client.Client, node string) error {
	err := api.ResourceSlices().Delete(ctx, SliceName(node), metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (s *Slice) watch(ctx context.Context) error {
	if s.watched == nil {
		fields := "spec.driver=" + workload.ClaimDriver + "," + client.OnNode(s.Node)
		// A watch of a kind that the cluster lacks would only fill the log.
		_, err := s.API.ResourceSlices().List(ctx, client.Selector{Fields: fields})
		if apierrors.IsNotFound(err) {
			return NoAPI
		}
		if err != nil {
			return err
		}
		s.watched = s.API.ResourceSlices().Mirror(wait.ContextForChannel(s.Done), client.Watch[*resourcev1.ResourceSlice]{
			Fields:  fields,
			Changed: func(_, _ *resourcev1.ResourceSlice) { s.Changed() },
		})
	}
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		return s.watched.Synced(), nil
	})
}

func sliceOf(node *corev1.Node, devices []resourcev1.Device) *resourcev1.ResourceSlice {
	return &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{
			Name:            SliceName(node.Name),
			OwnerReferences: client.ControlledBy(node),
		},
		Spec: resourcev1.ResourceSliceSpec{
			Driver:   workload.ClaimDriver,
			NodeName: new(node.Name),
			Pool:     resourcev1.ResourcePool{Name: node.Name, Generation: 1, ResourceSliceCount: 1},
			Devices:  devices,
		},
	}
}

// create makes a dry run first. A device that has lost its fields would draw claims that no node can prepare.
func (s *Slice) create(ctx context.Context, slice *resourcev1.ResourceSlice) error {
	tried, err := s.API.ResourceSlices().Create(ctx, slice, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return unlessOvertaken(err)
	}
	isUnshared := func(device resourcev1.Device) bool { return device.AllowMultipleAllocations == nil }
	if slices.ContainsFunc(tried.Spec.Devices, isUnshared) {
		return GateOff
	}
	if !s.IsServed() {
		return nil
	}
	_, err = s.API.ResourceSlices().Create(ctx, slice, metav1.CreateOptions{})
	return unlessOvertaken(err)
}

// update needs no dry run, since the API server keeps the fields that an object already has.
func (s *Slice) update(ctx context.Context, current *resourcev1.ResourceSlice, devices []resourcev1.Device) error {
	next := current.DeepCopy()
	next.Spec.Devices = devices
	next.Spec.Pool.Generation++
	_, err := s.API.ResourceSlices().Update(ctx, next, metav1.UpdateOptions{})
	return unlessOvertaken(err)
}

// unlessOvertaken drops the error of a write whose watch was behind. That brings another round when it catches up.
func unlessOvertaken(err error) error {
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
