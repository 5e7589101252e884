package server

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/units"
	"github.com/corral-nri/corral/internal/kube/webhook"
)

// anyResource stands for all nodes, whatever their resources.
const anyResource = ""

// cluster is what the webhook knows of the cluster.
type cluster struct {
	nodes   *client.Mirror[*corev1.Node]
	classes client.RuntimeHandlers
	pools   *client.Mirror[*corev1.ConfigMap]
	quotas  *quotas

	files      atomic.Pointer[[]*config.Config] // the last good ones
	poolsValid atomic.Bool                      // as the ConfigMap is now

	mu sync.Mutex
	// cores counts nodes by resource, and then by their threads a core.
	cores map[string]map[int]int
}

func watchCluster(ctx context.Context, api *client.Client, pools client.Ref) *cluster {
	c := &cluster{cores: map[string]map[int]int{}}
	c.files.Store(new([]*config.Config))
	c.quotas = watchQuotas(ctx, api)
	c.classes = api.WatchRuntimeHandlers(ctx)
	c.nodes = api.Nodes().Mirror(ctx, client.Watch[*corev1.Node]{
		Trim: client.TrimNode,
		Changed: func(before, after *corev1.Node) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.countCores(before, -1)
			c.countCores(after, 1)
		},
	})
	c.pools = api.ConfigMaps(pools.Namespace).Mirror(ctx, client.Watch[*corev1.ConfigMap]{
		Fields:  client.Named(pools.Name),
		Changed: c.readPools,
	})
	return c
}

func (c *cluster) synced() bool {
	return c.nodes.Synced() && c.classes.Synced() && c.pools.Synced() && c.quotas.mirror.Synced()
}

func (c *cluster) node(name string) *corev1.Node { return c.nodes.Get("", name) }

func (c *cluster) readPools(_, files *corev1.ConfigMap) {
	if files == nil {
		c.poolsValid.Store(false)
		return
	}
	_, err := webhook.CheckPools(files.Data)
	c.poolsValid.Store(err == nil)
	parsed, _ := config.ParseData(files.Data)
	hasGoodFiles := *c.files.Load() != nil
	switch {
	case err != nil && hasGoodFiles:
		logrus.WithError(err).Error("the pool files are bad; the last good ones stay, as on the nodes")
	case parsed == nil:
		logrus.WithError(err).Error("the pool files are bad; the webhook acts as if it were down")
	default: // a first file that is empty stands for the defaults, as on the nodes
		c.files.Store(new(webhook.Candidates(parsed)))
	}
}

func (c *cluster) countCores(node *corev1.Node, delta int) {
	if node == nil {
		return
	}
	threads, err := strconv.Atoi(node.Annotations[units.ThreadsAnnotation])
	if err != nil {
		return
	}
	count := func(resource string) {
		if c.cores[resource] == nil {
			c.cores[resource] = map[int]int{}
		}
		c.cores[resource][threads] += delta
		if c.cores[resource][threads] == 0 {
			delete(c.cores[resource], threads)
		}
	}
	count(anyResource)
	for name, amount := range node.Status.Capacity {
		if strings.Contains(string(name), "/") && !amount.IsZero() {
			count(string(name))
		}
	}
}

// threads returns the most threads that a core has, on the nodes with a resource, or on all while none has it.
func (c *cluster) threads(resource string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.cores[resource]) == 0 {
		resource = anyResource
	}
	most := 1
	for threads := range c.cores[resource] {
		most = max(most, threads)
	}
	return most
}
