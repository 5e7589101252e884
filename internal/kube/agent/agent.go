// Package agent is `corral-kube agent`: it stands between one node's daemon and
// Kubernetes. Placement goes on without it.
package agent

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/base/scrape"
	"github.com/corral-nri/corral/internal/kube/agent/deviceplugin"
	"github.com/corral-nri/corral/internal/kube/agent/dra"
	"github.com/corral-nri/corral/internal/kube/agent/publish"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/run"
	"github.com/corral-nri/corral/internal/simulate/curve"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/status/socket"
)

// Options are the flags of `corral-kube agent`.
type Options struct {
	Node            string
	Instance        string
	StateDir        string
	Pools           client.Ref
	DevicePluginDir string
	PodResourcesDir string
	KubeletDir      string
	DryRun          bool
	Pooler          bool
	Colocation      bool
	Koordinator     client.Ref
	Listen          string

	PublishVolcano bool
	PublishNRT     bool
	TopologyPolicy string
	PowerRoot      string // the host's root, for learning its power curve; empty means not to
}

type agent struct {
	Options
	api     *client.Client
	daemon  socket.Client
	loops   run.Group
	started time.Time

	// report is the latest of the agent's own daemon. It is nil until there is one, and while another acts.
	report atomic.Pointer[status.Report]
	// superseded is whether another pod's daemon acts. Its agent has the node then.
	superseded atomic.Bool
	// term advances whenever the daemon may have lost what it was sent.
	term atomic.Uint64
	// heard is whether the daemon answers.
	heard atomic.Bool

	nodes  *client.Mirror[*corev1.Node]
	pods   *client.Mirror[*corev1.Pod]
	pools  *client.Mirror[*corev1.ConfigMap] // nil without --pools
	sloMap *client.Mirror[*corev1.ConfigMap] // nil without --koordinator

	slo    slo
	spared spared
	curve  atomic.Pointer[curve.Curve]
	outbox chan notice
	events scrape.Counters // of those recorded
}

// Run serves the node until ctx ends.
func Run(ctx context.Context, api *client.Client, options Options) error {
	a := &agent{
		Options: options,
		api:     api,
		daemon:  socket.Client{StateDir: options.StateDir},
		started: time.Now(),
		outbox:  make(chan notice, mostPosted),
	}
	plugins := &deviceplugin.Plugins{Dir: a.DevicePluginDir}
	defer plugins.Withdraw()
	driver := &dra.Plugin{
		Driver:     &dra.Driver{Node: a.Node, API: api, Daemon: a.daemon},
		KubeletDir: a.KubeletDir,
		Instance:   a.Instance,
	}
	defer driver.Stop()
	defer a.loops.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	a.watch(ctx)
	a.startInforming(ctx)
	if !a.DryRun {
		a.startActing(ctx, plugins)
		a.serveClaims(ctx, driver)
	}
	a.loops.Go(func() { a.follow(ctx) })
	if a.Listen == "" {
		<-ctx.Done()
		return nil
	}
	routes := http.NewServeMux()
	routes.Handle("GET /healthz", run.Probe(func() error { return nil }))
	routes.Handle("GET /metrics", a.metrics())
	return run.Until(ctx, a.Listen, routes, nil)
}

// watch mirrors the objects that the loops read, and wakes the loops at each change.
func (a *agent) watch(ctx context.Context) {
	a.nodes = a.api.Nodes().Mirror(ctx, client.Watch[*corev1.Node]{
		Fields:  client.Named(a.Node),
		Trim:    func(n *corev1.Node) { n.Status.Images = nil },
		Changed: func(_, _ *corev1.Node) { a.loops.Wake() },
	})
	a.pods = a.api.Pods("").Mirror(ctx, client.Watch[*corev1.Pod]{
		Fields:  client.OnNode(a.Node),
		Trim:    trimPod,
		Changed: func(_, _ *corev1.Pod) { a.loops.Wake() },
	})
	if a.Pools.Name != "" {
		a.pools = a.mirrorConfigMap(ctx, a.Pools)
	}
	if a.Koordinator.Name != "" {
		a.sloMap = a.mirrorConfigMap(ctx, a.Koordinator)
	}
}

func (a *agent) mirrorConfigMap(ctx context.Context, ref client.Ref) *client.Mirror[*corev1.ConfigMap] {
	return a.api.ConfigMaps(ref.Namespace).Mirror(ctx, client.Watch[*corev1.ConfigMap]{
		Fields:  client.Named(ref.Name),
		Changed: func(_, _ *corev1.ConfigMap) { a.loops.Wake() },
	})
}

// startInforming starts the loops that run in a dry run too.
func (a *agent) startInforming(ctx context.Context) {
	if a.pools != nil {
		a.loops.Run(ctx, run.Loop{
			Name:      "hand the daemon its pool files",
			Reconcile: newPoolSender(a).reconcile,
		})
	}
	a.loops.Run(ctx, run.Loop{
		Name:  "tell the daemon of the pods",
		Pause: 50 * time.Millisecond,
		// A listing that finds nothing changes nothing, so only the clock tells that it is in.
		Every:     5 * time.Second,
		Reconcile: newFactSender(a).reconcile,
	})
	a.loops.Run(ctx, run.Loop{
		Name:      "record events",
		Every:     10 * time.Second,
		Reconcile: newRecorder(a).reconcile,
	})
}

// startActing starts the loops that change the node or its pods.
func (a *agent) startActing(ctx context.Context, plugins *deviceplugin.Plugins) {
	pools := &advertiser{agent: a, plugins: plugins}
	a.loops.Run(ctx, run.Loop{
		Name:      "advertise the pools",
		Pause:     100 * time.Millisecond,
		Every:     10 * time.Second,
		Reconcile: pools.reconcile,
	})
	a.loops.Run(ctx, run.Loop{
		Name:      "annotate the node",
		Pause:     time.Second,
		Reconcile: a.annotateNode,
	})
	label := &labeller{agent: a}
	a.loops.Run(ctx, run.Loop{
		Name:      "label the node",
		Pause:     100 * time.Millisecond,
		Every:     5 * time.Second,
		Reconcile: label.reconcile,
	})
	pins := &pinKeeper{agent: a}
	a.loops.Run(ctx, run.Loop{
		Name:      "show pods their CPUs",
		Pause:     500 * time.Millisecond,
		Every:     5 * time.Second,
		Reconcile: pins.reconcile,
	})
	if a.Pooler {
		a.loops.Run(ctx, run.Loop{
			Name:      "mark pods as configured",
			Pause:     100 * time.Millisecond,
			Reconcile: a.markConfigured,
		})
	}
	if a.Colocation {
		a.startColocation(ctx)
	}
	a.loops.Run(ctx, run.Loop{
		Name:      "publish the node",
		Pause:     publish.Pause,
		Every:     5 * time.Second,
		Reconcile: newPublisher(ctx, a).reconcile,
	})
	if a.PowerRoot != "" {
		a.loops.Go(func() { a.learnPower(ctx) })
	}
}

func (a *agent) startColocation(ctx context.Context) {
	a.loops.Run(ctx, run.Loop{
		Name:      "advertise batch resources",
		Pause:     time.Second,
		Every:     5 * time.Second,
		Reconcile: newOfferer(a).reconcile,
	})
	a.loops.Run(ctx, run.Loop{
		Name:      "evict batch pods",
		Pause:     500 * time.Millisecond,
		Reconcile: a.evictAll,
	})
	pods := &resizer{agent: a}
	a.loops.Run(ctx, run.Loop{
		Name:      "resize pods",
		Pause:     time.Second,
		Reconcile: pods.reconcile,
	})
}

// node is nil until the API server has answered.
func (a *agent) node() *corev1.Node { return a.nodes.Get("", a.Node) }

// pod returns nil if the pod has gone, or a namesake has replaced it.
func (a *agent) pod(namespace, name, uid string) *corev1.Pod {
	pod := a.pods.Get(namespace, name)
	if pod == nil || string(pod.UID) != uid {
		return nil
	}
	return pod
}
