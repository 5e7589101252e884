// Package server serves the scheduler extender, and watches the cluster for it.
package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/base/scrape"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/extender"
	"github.com/corral-nri/corral/internal/kube/run"
	"github.com/corral-nri/corral/internal/request"
)

// retryKey is changed on a pod to make the scheduler look at it again, since it does not watch the nodes' states.
const retryKey = "extender." + request.Domain + "/room-since"

// Options are the extender's flags of `corral-kube scheduler`.
type Options struct {
	Listen      string
	KeyFile     string
	ProbeListen string
	Power       bool
	PowerArgs   string
}

// Run serves the extender until ctx ends. It listens at once, so that pods which do not need corral
// are scheduled even if the cluster cannot be read.
func Run(ctx context.Context, api *client.Client, resolver request.Resolver, o Options) error {
	secure, err := mutualTLS(o.KeyFile)
	if err != nil {
		return fmt.Errorf("--extender-key: %w", err)
	}
	servers, ctx := errgroup.WithContext(ctx)
	cluster := watch(ctx, api, resolver)
	// A call that had to prepare thousands of nodes itself could outlast the scheduler's timeout.
	var prepared atomic.Bool
	e := &extender.Extender{
		Cluster: cluster.Cluster,
		Ready:   prepared.Load,
		Get:     cluster.podToBind,
		Bind: func(ctx context.Context, b *corev1.Binding) error {
			return api.PostToPod(b.Namespace, b.Name, "binding").Body(b).Do(ctx).Error()
		},
	}
	probes := http.NewServeMux()
	if o.Power {
		scorer, err := addPower(ctx, api, o.PowerArgs, e, cluster.nodes)
		if err != nil {
			return err
		}
		probes.Handle("GET /metrics", scrape.Handler(scorer.AddTo))
	}
	verbs := e.Routes()
	probes.Handle("GET /livez", verbs)
	probes.Handle("GET /readyz", verbs)

	var loops run.Group
	loops.Run(ctx, run.Loop{
		Name:      "wake the pods that now have room",
		Every:     time.Second,
		Reconcile: func(ctx context.Context) error { return wake(ctx, api, e.Unblocked()) },
	})
	loops.Run(ctx, run.Loop{
		Name:  "prepare the nodes",
		Every: time.Second,
		Reconcile: func(context.Context) error {
			if cluster.synced() {
				e.Prepare()
				prepared.Store(true)
			}
			return nil
		},
	})
	servers.Go(func() error { return run.Until(ctx, o.Listen, verbs, secure) })
	if o.ProbeListen != "" {
		servers.Go(func() error { return run.Until(ctx, o.ProbeListen, probes, nil) })
	}
	return servers.Wait()
}

func wake(ctx context.Context, api *client.Client, pods []*corev1.Pod) error {
	now := time.Now().UTC().Format(time.RFC3339Nano)
	var failures []error
	for _, pod := range pods {
		failures = append(failures, client.Annotate(ctx, api.Pods(pod.Namespace), pod, retryKey, now))
	}
	return errors.Join(failures...)
}
