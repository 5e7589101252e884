// Package dra is the driver dra.cpu of Dynamic Resource Allocation. It publishes a node's pool for claims as a
// ResourceSlice, and passes the claims that the kubelet prepares on to the daemon.
//
// It speaks the kubelet's protocol itself, since Kubernetes' library for drivers links a whole clientset.
// That would add 14 MiB to every agent, with or without claims.
package dra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sirupsen/logrus"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	drav1 "k8s.io/kubelet/pkg/apis/dra/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/cpuclaim"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/status/socket"
)

var errGone = errors.New("it has been deleted")

// Driver answers the kubelet. The daemon keeps the claims.
type Driver struct {
	drav1.UnimplementedDRAPluginServer

	Node   string
	API    *client.Client
	Daemon socket.Client

	// reviewing keeps a review from freeing a claim that is prepared anew after the review has read it.
	reviewing sync.RWMutex
	// open has the UIDs of the claims that the kubelet has tried to prepare, and has yet to unprepare.
	open sync.Map
}

// IsAwaited reports whether a pod's end waits for the driver, as it does even for a claim that has failed.
func (d *Driver) IsAwaited() bool {
	for range d.open.Range {
		return true
	}
	return false
}

// NodePrepareResources fails each claim by itself. The kubelet puts the error in the pod's events, and tries again.
func (d *Driver) NodePrepareResources(
	ctx context.Context, request *drav1.NodePrepareResourcesRequest,
) (*drav1.NodePrepareResourcesResponse, error) {
	d.reviewing.RLock()
	defer d.reviewing.RUnlock()
	answers := map[string]*drav1.NodePrepareResourceResponse{}
	for _, claim := range request.GetClaims() {
		d.open.Store(claim.GetUid(), nil)
		devices, err := d.prepare(ctx, claim)
		answers[claim.GetUid()] = &drav1.NodePrepareResourceResponse{Devices: devices, Error: messageOf(err)}
	}
	return &drav1.NodePrepareResourcesResponse{Claims: answers}, nil
}

// NodeUnprepareResources frees the claims' CPUs.
func (d *Driver) NodeUnprepareResources(
	ctx context.Context, request *drav1.NodeUnprepareResourcesRequest,
) (*drav1.NodeUnprepareResourcesResponse, error) {
	d.reviewing.RLock()
	defer d.reviewing.RUnlock()
	answers := map[string]*drav1.NodeUnprepareResourceResponse{}
	for _, claim := range request.GetClaims() {
		err := d.Daemon.Unprepare(ctx, claim.GetUid())
		if err == nil {
			d.open.Delete(claim.GetUid())
		}
		answers[claim.GetUid()] = &drav1.NodeUnprepareResourceResponse{Error: messageOf(err)}
	}
	return &drav1.NodeUnprepareResourcesResponse{Claims: answers}, nil
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (d *Driver) prepare(ctx context.Context, claim *drav1.Claim) ([]*drav1.Device, error) {
	object, err := d.read(ctx, claim.GetNamespace(), claim.GetName(), claim.GetUid())
	if err != nil {
		return nil, fmt.Errorf("corral cannot read claim %s/%s: %w", claim.GetNamespace(), claim.GetName(), err)
	}
	prepared, err := d.hand(ctx, object)
	if err != nil {
		return nil, err
	}
	var devices []*drav1.Device
	for _, result := range ownResults(object) {
		devices = append(devices, &drav1.Device{
			RequestNames: []string{cpuclaim.MainRequest(result.Request)},
			PoolName:     result.Pool,
			DeviceName:   result.Device,
			ShareId:      (*string)(result.ShareID),
			CdiDeviceIds: []string{prepared.CDIDevice},
		})
	}
	return devices, nil
}

// read returns errGone also if a namesake has replaced the claim.
func (d *Driver) read(ctx context.Context, namespace, name, uid string) (*resourcev1.ResourceClaim, error) {
	object, err := d.API.ResourceClaims(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && string(object.UID) != uid {
		return nil, errGone
	}
	return object, err
}

// hand gives a claim to the daemon.
func (d *Driver) hand(ctx context.Context, object *resourcev1.ResourceClaim) (status.Prepared, error) {
	claim, err := ClaimOf(object, d.Node)
	if err != nil {
		return status.Prepared{}, fmt.Errorf("corral refused claim %s/%s: %w", object.Namespace, object.Name, err)
	}
	claim.Shortfalls, err = d.shortfalls(ctx, object)
	if err != nil {
		return status.Prepared{}, fmt.Errorf("corral cannot check the pods of claim %s: %w", claim.FullName(), err)
	}
	return d.Daemon.Prepare(ctx, claim)
}

// Review is for a prepared claim whose pods have all ended, and does what the kubelet may not. A kubelet that has
// lost its checkpoint never unprepares the claim, and one that passes it to a further pod does not prepare it again.
func (d *Driver) Review(ctx context.Context, claim *status.Claim) error {
	d.reviewing.Lock()
	defer d.reviewing.Unlock()
	object, err := d.read(ctx, claim.Namespace, claim.Name, claim.UID)
	switch {
	case errors.Is(err, errGone) || err == nil && !d.isInUseHere(object):
		logrus.WithField("claim", claim.FullName()).Info("freeing the CPUs of a claim that has ended")
		return d.Daemon.Unprepare(ctx, claim.UID)
	case err != nil || slices.Equal(podsOf(object), claim.PodUIDs):
		return err
	default:
		_, err = d.hand(ctx, object)
		return err
	}
}

func (d *Driver) isInUseHere(object *resourcev1.ResourceClaim) bool {
	isHere := func(r resourcev1.DeviceRequestAllocationResult) bool { return r.Pool == d.Node }
	return object.Status.Allocation != nil && podsOf(object) != nil && slices.ContainsFunc(ownResults(object), isHere)
}
