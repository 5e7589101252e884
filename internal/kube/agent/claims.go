package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/corral-nri/corral/internal/kube/agent/dra"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/kube/run"
	"github.com/corral-nri/corral/internal/status"
)

// askClusterEvery is how long it takes to notice that a cluster has gained the API or the gate for claims.
const askClusterEvery = time.Minute

// serveClaims starts the driver's loops. They do nothing until the node has a pool for claims, or a claim.
func (a *agent) serveClaims(ctx context.Context, plugin *dra.Plugin) {
	plugin.Registered = a.loops.Wake
	keeper := &driverKeeper{
		agent:  a,
		plugin: plugin,
		slice: dra.Slice{
			API:      a.api,
			Node:     a.Node,
			Changed:  a.loops.Wake,
			IsServed: plugin.IsRegistered,
			Done:     ctx.Done(),
		},
	}
	a.loops.Run(ctx, run.Loop{
		Name:      "offer CPUs to claims",
		Pause:     100 * time.Millisecond,
		Every:     5 * time.Second,
		Reconcile: keeper.reconcile,
	})
	a.loops.Run(ctx, run.Loop{
		Name:      "review the claims whose pods have ended",
		Pause:     5 * time.Second,
		Every:     10 * time.Second,
		Reconcile: func(ctx context.Context) error { return a.reviewClaims(ctx, plugin.Driver) },
	})
}

// A driverKeeper runs the kubelet's plugin and publishes the node's slice, for as long as each is needed.
type driverKeeper struct {
	agent   *agent
	plugin  *dra.Plugin
	slice   dra.Slice
	lookout lookout

	used     bool // the node has had devices or claims, so it may have a slice
	obstacle dra.Obstacle
	told     time.Time // when the obstacle was last made an event
	askAgain time.Time // about an obstacle that no watch would see go
}

func (k *driverKeeper) reconcile(ctx context.Context) error {
	seen := k.agent.sighting()
	corral := k.lookout.judge(seen)
	if seen.report == nil {
		// The agent whose daemon acts has the slice. A plugin that runs reaches that daemon too.
		return nil
	}
	hasClaims := len(seen.report.Claims) > 0 || k.plugin.Driver.IsAwaited()
	if hasClaims {
		// Their pods cannot end without the plugin, whatever becomes of the slice.
		if err := k.plugin.Start(ctx); err != nil {
			return err
		}
	}
	var devices []resourcev1.Device
	if corral == present {
		devices = dra.Devices(seen.report.Pools)
	}
	k.used = k.used || hasClaims || devices != nil
	node := k.agent.node()
	if !k.used || node == nil || corral == undecided {
		return nil
	}
	if err := k.publish(ctx, node, devices); err != nil {
		return err
	}
	if hasClaims || devices != nil && k.obstacle == "" {
		return k.plugin.Start(ctx)
	}
	// The kubelet clears away another program's slices only while no plugin has the driver's name.
	k.plugin.Stop()
	return nil
}

// publish turns an obstacle into an event.
func (k *driverKeeper) publish(ctx context.Context, node *corev1.Node, devices []resourcev1.Device) error {
	now := time.Now()
	if now.Before(k.askAgain) {
		return nil
	}
	err := k.slice.Publish(ctx, node, devices)
	obstacle, blocked := errors.AsType[dra.Obstacle](err)
	isNews := obstacle != k.obstacle || now.Sub(k.told) >= repeatAfter
	k.obstacle = obstacle
	if !blocked {
		return err
	}
	if obstacle != dra.OtherDriver {
		k.askAgain = now.Add(askClusterEvery)
	}
	if isNews && devices != nil {
		k.told = now
		k.agent.post(notice{
			about:    client.AboutNode(node),
			warning:  true,
			reason:   claimsNotServed,
			message:  "corral offers no CPUs to claims: " + obstacle.Error(),
			occasion: now.String(),
		})
	}
	return nil
}

func (a *agent) reviewClaims(ctx context.Context, driver *dra.Driver) error {
	report := a.report.Load()
	if report == nil || len(report.Claims) == 0 || !a.heard.Load() || !a.pods.Synced() {
		return nil
	}
	var failures []error
	for _, claim := range unusedClaims(report.Claims, a.pods.All()) {
		failures = append(failures, driver.Review(ctx, &claim))
	}
	return errors.Join(failures...)
}

// unusedClaims returns those that have neither a container nor a pod that may start one.
func unusedClaims(claims []status.Claim, pods []*corev1.Pod) []status.Claim {
	alive := make(map[string]bool, len(pods))
	for _, pod := range pods {
		alive[string(pod.UID)] = !podspec.Ended(pod)
	}
	return slices.DeleteFunc(slices.Clone(claims), func(claim status.Claim) bool {
		return len(claim.Containers) > 0 || slices.ContainsFunc(claim.PodUIDs, func(uid string) bool { return alive[uid] })
	})
}
