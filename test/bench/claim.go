package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/lab"
	"github.com/corral-nri/corral/test/probe/report"
)

// route is how a pod asks for its CPUs.
type route string

const (
	byAnnotation route = "annotation"
	byClaim      route = "claim"
)

const (
	podsPath = "/api/v1/namespaces/default/pods"
	// podsPerTurn are enough for their median to hide a first one that waits for the new pool file.
	podsPerTurn = 3
)

// object is any part of a manifest.
type object = map[string]any

// claimBench is a cluster in which one core serves claims and annotations in turn, so that two cores are enough.
type claimBench struct {
	*cluster.Cluster
	core   cpuset.CPUSet
	device string
}

// measureClaim times a pod from its creation to the start of its container, with a claim and with an annotation.
func measureClaim(ctx context.Context, rounds int) (rows []row, err error) {
	fmt.Fprintln(os.Stderr, "Starting Kubernetes, then timing pods with claims and with annotations.")
	opts, err := cluster.OptionsFromEnv()
	if err != nil {
		return nil, err
	}
	c, err := cluster.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	b, err := newClaimBench(ctx, c)
	if err != nil {
		return nil, err
	}

	routes := []route{byClaim, byAnnotation}
	medians := map[route][]time.Duration{}
	for range rounds {
		for _, r := range routes {
			samples, err := b.takeTurn(ctx, r)
			if err != nil {
				return nil, fmt.Errorf("by %s: %w", r, err)
			}
			medians[r] = append(medians[r], median(samples))
		}
		slices.Reverse(routes)
	}
	return []row{timeRow("start of a pod with a claim", medians[byClaim], medians[byAnnotation], "annotated", 1.2)}, nil
}

func newClaimBench(ctx context.Context, c *cluster.Cluster) (*claimBench, error) {
	host, err := lab.ReadHost()
	if err != nil {
		return nil, err
	}
	if err := host.CheckRoom(); err != nil {
		return nil, err
	}
	core := host.Cores[1]
	device, err := cluster.CPUDeviceOf(core.List()[0])
	if err != nil {
		return nil, err
	}
	b := &claimBench{Cluster: c, core: core, device: device}
	if err := c.Install(ctx, fmt.Sprintf("pools: {pools.yaml: %s}", b.poolFile(byClaim))); err != nil {
		return nil, err
	}
	return b, c.CreateClaimTemplate(ctx, "default", cluster.ClaimTemplate{Name: "cores", CPUs: core.Size()})
}

// poolFile gives the annotation the default pools, which no device plugin counts: that is its fastest way.
func (b *claimBench) poolFile(r route) string {
	if r == byAnnotation {
		return "{pools: {exclusive: {type: exclusive}}}"
	}
	return fmt.Sprintf("{pools: {claims: {type: exclusive, cpus: %q, dra: true}}}", b.core)
}

// serve gives the core to a route, and waits until the scheduler and the webhook know.
func (b *claimBench) serve(ctx context.Context, r route) error {
	const pools = "/api/v1/namespaces/" + cluster.Namespace + "/configmaps/corral-pools"
	if err := b.Do(ctx, http.MethodPatch, pools, object{"data": object{"pools.yaml": b.poolFile(r)}}, nil); err != nil {
		return err
	}
	devices := map[string]int{}
	if r == byClaim {
		devices[b.device] = b.core.Size()
	}
	return b.Eventually(ctx, func(ctx context.Context) error {
		return errors.Join(
			b.CheckCPUDevices(ctx, devices),
			b.Do(ctx, http.MethodPost, podsPath+"?dryRun=All", b.manifest(r), nil),
		)
	})
}

func (b *claimBench) takeTurn(ctx context.Context, r route) ([]time.Duration, error) {
	if err := b.serve(ctx, r); err != nil {
		return nil, err
	}
	var samples []time.Duration
	for range podsPerTurn {
		took, err := b.timePod(ctx, r)
		if err != nil {
			return nil, err
		}
		samples = append(samples, took)
	}
	return samples, nil
}

func (b *claimBench) manifest(r route) object {
	amounts := object{"cpu": strconv.Itoa(b.core.Size()), "memory": "64Mi"}
	resources := object{"requests": amounts, "limits": amounts}
	metadata := object{"generateName": "subject-"}
	spec := object{"containers": []object{{"name": "app", "image": lab.Image, "resources": resources}}}
	switch r {
	case byAnnotation:
		metadata["annotations"] = object{"corral.nri.io/container.app": "exclusive"}
	case byClaim:
		resources["claims"] = []object{{"name": "cores"}}
		spec["resourceClaims"] = []object{{"name": "cores", "resourceClaimTemplateName": "cores"}}
	}
	return object{"metadata": metadata, "spec": spec}
}

// timePod takes the start from the runtime, since the kubelet reports it only at its next look, up to a second later.
func (b *claimBench) timePod(ctx context.Context, r route) (time.Duration, error) {
	var pod struct{ Metadata struct{ Name string } }
	created := time.Now()
	if err := b.Do(ctx, http.MethodPost, podsPath, b.manifest(r), &pod); err != nil {
		return 0, err
	}
	path := podsPath + "/" + pod.Metadata.Name
	var first report.Placement
	if err := b.pollGently(ctx, func() error { return b.Get(ctx, path+"/log", &first) }); err != nil {
		return 0, err
	}
	if len(first.CPUs) != b.core.Size() || cpuset.New(first.CPUs...).String() != first.Env["CORRAL_CPUS"] {
		return 0, fmt.Errorf("the pod started on CPUs %v, want %d of its own", first.CPUs, b.core.Size())
	}
	started, err := b.startOf(ctx, pod.Metadata.Name)
	if err != nil {
		return 0, err
	}
	return started.Sub(created), b.remove(ctx, path)
}

func (b *claimBench) startOf(ctx context.Context, pod string) (time.Time, error) {
	list, err := b.CRI.ListContainers(ctx, &cri.ListContainersRequest{
		Filter: &cri.ContainerFilter{LabelSelector: map[string]string{"io.kubernetes.pod.name": pod}},
	})
	if err != nil {
		return time.Time{}, err
	}
	containers := list.GetContainers()
	if len(containers) != 1 {
		return time.Time{}, fmt.Errorf("the pod has had %d containers", len(containers))
	}
	status, err := b.CRI.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: containers[0].GetId()})
	return time.Unix(0, status.GetStatus().GetStartedAt()), err
}

// remove returns once the pod and its claim are gone, so that the next one need not wait for the core.
func (b *claimBench) remove(ctx context.Context, path string) error {
	if err := b.Do(ctx, http.MethodDelete, path, nil, nil); err != nil {
		return err
	}
	return b.pollGently(ctx, func() error {
		var pods, claims struct{ Items []struct{} }
		err := errors.Join(
			b.Get(ctx, podsPath, &pods),
			b.Get(ctx, "/apis/resource.k8s.io/v1/resourceclaims", &claims),
		)
		if err == nil && len(pods.Items)+len(claims.Items) > 0 {
			return errors.New("the pod or its claim is still there")
		}
		return err
	})
}

// pollGently leaves the CPUs to what is being timed.
func (b *claimBench) pollGently(ctx context.Context, check func() error) error {
	return b.Eventually(ctx, func(context.Context) error {
		time.Sleep(200 * time.Millisecond)
		return check()
	})
}
