// Package server serves the admission webhook, and watches the cluster for it.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/base/scrape"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/cpuclaim"
	"github.com/corral-nri/corral/internal/kube/janitor"
	"github.com/corral-nri/corral/internal/kube/run"
	"github.com/corral-nri/corral/internal/kube/webhook"
	"github.com/corral-nri/corral/internal/kube/webhook/certs"
	"github.com/corral-nri/corral/internal/request"
)

// Options are the webhook's flags of `corral-kube scheduler`.
type Options struct {
	Listen          string
	MetricsListen   string
	Pools           client.Ref
	Secret, Service client.Ref
	Webhooks        string
	ExternalCert    bool
	DryRun          bool
	Colocation      bool
	Steering        webhook.Steering
	Pooler          webhook.Pooler
}

// drainTime lets the API server hear that this replica is leaving, before its port closes.
const drainTime = 3 * time.Second

// Run serves the webhook until ctx ends.
func Run(ctx context.Context, api *client.Client, resolver request.Resolver, o Options) error {
	var loops run.Group
	defer loops.Wait()
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(drainTime, stop) })

	cluster := watchCluster(running, api, o.Pools)
	keeper := &certs.Keeper{
		Client:   api,
		Secret:   o.Secret,
		Service:  o.Service,
		Webhooks: o.Webhooks,
		External: o.ExternalCert,
	}
	loops.Run(running, run.Loop{
		Name:      "keep the certificate",
		Every:     10 * time.Second,
		Reconcile: keeper.Reconcile,
	})

	if !o.DryRun {
		loops.Go(func() { janitor.Run(running, api, o.Service.Namespace) })
	}

	routes := routesOf(running, api, resolver, cluster, o)
	secure := &tls.Config{GetCertificate: keeper.Certificate, MinVersion: tls.VersionTLS12}
	servers, serving := errgroup.WithContext(running)
	servers.Go(func() error { return run.Until(serving, o.Listen, routes, secure) })
	if o.MetricsListen != "" {
		servers.Go(func() error { return run.Until(serving, o.MetricsListen, metrics(routes, cluster, keeper), nil) })
	}
	return servers.Wait()
}

// routesOf returns what the API server and the kubelet's probe call.
func routesOf(
	ctx context.Context, api *client.Client, resolver request.Resolver, cluster *cluster, o Options,
) *webhook.Routes {
	routes := &webhook.Routes{}
	routes.ReviewPools()
	routes.ReviewPods(func() *webhook.Policy {
		claims := newClaimReader(api)
		return &webhook.Policy{
			Resolver: resolver,
			Files:    *cluster.files.Load(),
			Threads:  cluster.threads,
			Handler:  cluster.classes.Handler,
			Quotas:   cluster.quotas.resources,
			Node:     cluster.node,
			Claim:    func(object cpuclaim.Object) (*cpuclaim.Claim, error) { return claims.read(ctx, object) },
			Steering: o.Steering,
			Pooler:   o.Pooler,
			DryRun:   o.DryRun,

			Colocation:       o.Colocation,
			QuotaMissesBatch: cluster.quotas.missBatch,
		}
	})
	routes.ReviewEvictions(func(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
		return api.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	})
	routes.Handle("GET /readyz", run.Probe(func() error {
		if !cluster.synced() {
			return errors.New("still reading the cluster")
		}
		return nil
	}))
	return routes
}

func metrics(reviews *webhook.Routes, cluster *cluster, keeper *certs.Keeper) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", scrape.Handler(func(page scrape.Page) {
		reviews.Metrics.AddTo(page)
		page.Flag("corral_webhook_pools_valid", "Whether the pools' ConfigMap exists and is valid.",
			cluster.poolsValid.Load())
		if expiry, known := keeper.Expiry(); known {
			page.Gauge("corral_webhook_certificate_expiry_timestamp_seconds", "When the certificate in use ends.",
				float64(expiry.Unix()))
		}
	}))
	return routes
}
