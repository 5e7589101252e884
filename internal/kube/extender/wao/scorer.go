// Package wao scores nodes by the watts that a pod would add, and by its predicted response time, as WAO does.
package wao

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/extender/wao/nodeconfig"
	"github.com/corral-nri/corral/internal/kube/extender/wao/source"
	"github.com/corral-nri/corral/internal/kube/run"
	"github.com/corral-nri/corral/internal/simulate/curve"
)

const (
	metricsTimeout = 10 * time.Second
	relistEvery    = 10 * time.Second
	followEvery    = time.Second
)

// Cluster is what the extender knows. Each function is cheap and safe for concurrent use.
type Cluster struct {
	Node  func(name string) *corev1.Node // nil if unknown
	Nodes func() []*corev1.Node
	Pods  func(node string) []*corev1.Pod // bound or being bound, and not ended
	Curve func(node string) *curve.Curve  // what the node's agent has learnt, or nil
}

// Scorer reads its inputs and samples its models in the background, so that scheduling waits for neither.
type Scorer struct {
	running context.Context
	api     *client.Client
	args    Args
	cluster Cluster
	keys    *keyring

	usages  reading[usages]
	sites   atomic.Pointer[map[string]*site]
	tallies tallies
	// Each kind of model has its own sampler, so that pods which name many applications cannot hold up the watts.
	watts, times *sampler

	ledger                  ledger
	guessNoted, weightNoted sync.Once

	// Only the NodeConfigs' loop touches these.
	lister *nodeconfig.Lister
	logged sets.Set[string]
}

// New works in the background until ctx ends.
func New(ctx context.Context, api *client.Client, args Args, cluster Cluster) (*Scorer, error) {
	if err := args.validate(); err != nil {
		return nil, err
	}
	transport, err := source.Transport(args.CAFile, args.InsecureSkipTLSVerify)
	if err != nil {
		return nil, err
	}
	s := newScorer(ctx, api, transport, args, cluster)
	s.start()
	return s, nil
}

func newScorer(ctx context.Context, api *client.Client, web http.RoundTripper, args Args, cluster Cluster) *Scorer {
	keys := &keyring{
		api:       api,
		namespace: args.Namespace,
		anonymous: source.New(web, args.CredentialHosts),
		byName:    map[string]*secret{},
	}
	s := &Scorer{
		running: ctx,
		api:     api,
		args:    args,
		cluster: cluster,
		keys:    keys,
		tallies: tallies{byNode: map[string]tally{}},
		watts:   newSampler(ctx, source.PowerConsumptionModel, args.PredictorCacheTTL, keys),
		times:   newSampler(ctx, source.ResponseTimeModel, args.PredictorCacheTTL, keys),
		ledger:  ledger{counts: map[gap]uint64{}, lastSeen: map[miss]time.Time{}},
		lister:  nodeconfig.NewLister(api, args.Namespace),
	}
	s.sites.Store(new(map[string]*site))
	return s
}

func (s *Scorer) start() {
	metrics := s.api.REST(metricsAPI)
	when := schedule{what: "the nodes' CPU use", every: s.args.MetricsCacheTTL, timeout: metricsTimeout}
	go s.usages.poll(s.running, when, func(ctx context.Context) (usages, error) { return listUsages(ctx, metrics) })

	// Listing, unlike a watch, is quiet about a CRD that is not there, and the nodes' labels change anyway.
	var loops run.Group
	loops.Run(s.running, run.Loop{Name: "read the NodeConfigs", Every: relistEvery, Reconcile: s.readNodeConfigs})
	loops.Run(s.running, run.Loop{Name: "sample the models", Every: followEvery, Reconcile: s.followModels})
}

func (s *Scorer) readNodeConfigs(ctx context.Context) error {
	nodes := s.cluster.Nodes()
	for len(nodes) == 0 && ctx.Err() == nil { // their watch has only just begun
		run.Sleep(ctx, followEvery)
		nodes = s.cluster.Nodes()
	}
	s.tallies.prune(s.cluster.Node)
	s.ledger.prune(time.Now())
	objects, unlisted, err := s.lister.List(ctx)
	if err != nil {
		return err
	}
	configs, ignored := nodeconfig.Resolve(objects, nodes)
	problems := sets.New(slices.Concat(unlisted, ignored)...)
	for _, problem := range sets.List(problems.Difference(s.logged)) {
		logrus.Warn(problem)
	}
	s.logged = problems
	s.configure(configs)
	return nil
}

// Refuse says why no node may take a pod.
func (s *Scorer) Refuse(pod *corev1.Pod) error {
	if s.args.RequireCPURequest && request(pod) == 0 {
		return errors.New("the pod needs a CPU request or limit, because requireCPURequest is set")
	}
	return nil
}

func (s *Scorer) capacity(name string) int64 {
	if node := s.cluster.Node(name); node != nil {
		return milliCPU(node.Status.Capacity)
	}
	return 0
}
