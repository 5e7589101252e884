package server

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/extender"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
)

// A watched cluster follows the API server.
type watched struct {
	*extender.Cluster
	api    *client.Client
	nodes  *client.Mirror[*corev1.Node]
	states *client.Mirror[*client.NodeState]
	pods   atomic.Pointer[client.Mirror[*corev1.Pod]] // nil at first
}

// watch returns at once, and follows until ctx ends.
func watch(ctx context.Context, api *client.Client, resolver request.Resolver) *watched {
	classes := api.WatchRuntimeHandlers(ctx)
	w := &watched{Cluster: extender.NewCluster(resolver, classes.Handler), api: api}
	w.nodes = watchNodes(ctx, api, w.Cluster)
	// A cluster in which no node serves claims may not have their API.
	needClaims := sync.OnceFunc(func() { watchClaims(ctx, api, w.Cluster) })
	w.states = watchStates(ctx, api, w.Cluster, needClaims)
	go func() {
		// A pod is read with its runtime class and its node.
		if cache.WaitForCacheSync(ctx.Done(), classes.Synced, w.nodes.Synced) {
			w.pods.Store(watchPods(ctx, api, w.Cluster))
		}
	}()
	return w
}

func (w *watched) synced() bool {
	pods := w.pods.Load()
	return pods != nil && pods.Synced() && w.states.Synced()
}

// podToBind asks the API server only for a pod that the watch has yet to bring.
func (w *watched) podToBind(ctx context.Context, args *extenderv1.ExtenderBindingArgs) (*corev1.Pod, error) {
	if pods := w.pods.Load(); pods != nil {
		pod := pods.Get(args.PodNamespace, args.PodName)
		if pod != nil && pod.UID == args.PodUID {
			return pod, nil
		}
	}
	return w.api.Pods(args.PodNamespace).Get(ctx, args.PodName, metav1.GetOptions{})
}

func watchNodes(ctx context.Context, api *client.Client, cluster *extender.Cluster) *client.Mirror[*corev1.Node] {
	return api.Nodes().Mirror(ctx, client.Watch[*corev1.Node]{
		Trim: client.TrimNode,
		Changed: func(before, after *corev1.Node) {
			if after == nil {
				cluster.SetKubelet(before.Name, extender.Kubelet{})
				return
			}
			cluster.SetKubelet(after.Name, extender.KubeletOf(after))
		},
	})
}

func watchStates(
	ctx context.Context, api *client.Client, cluster *extender.Cluster, needClaims func(),
) *client.Mirror[*client.NodeState] {
	return api.NodeStates().Mirror(ctx, client.Watch[*client.NodeState]{
		Trim: func(s *client.NodeState) { s.Status = nil },
		Changed: func(before, after *client.NodeState) {
			if after == nil {
				cluster.SetState(before.Name, nil)
				return
			}
			state, err := after.State()
			if err != nil {
				logrus.WithError(err).WithField("node", after.Name).Error("cannot read a node's state")
				cluster.SetState(after.Name, nil)
				return
			}
			cluster.SetState(after.Name, state)
			if cluster.ServesClaims(after.Name) {
				needClaims()
			}
		},
	})
}

func watchClaims(ctx context.Context, api *client.Client, cluster *extender.Cluster) {
	api.ResourceClaims("").Mirror(ctx, client.Watch[*resourcev1.ResourceClaim]{
		Trim: func(claim *resourcev1.ResourceClaim) {
			claim.Annotations = nil
			claim.Spec.Devices.Config = nil
			claim.Status.Devices = nil
		},
		Changed: func(before, after *resourcev1.ResourceClaim) {
			if after == nil {
				cluster.RemoveClaim(before)
				return
			}
			cluster.SetClaim(after)
		},
	})
}

func watchPods(ctx context.Context, api *client.Client, cluster *extender.Cluster) *client.Mirror[*corev1.Pod] {
	return api.Pods("").Mirror(ctx, client.Watch[*corev1.Pod]{
		Fields: client.NotEnded,
		Trim:   podspec.Trim,
		Changed: func(before, after *corev1.Pod) {
			if before != nil && (after == nil || after.UID != before.UID) {
				cluster.RemovePod(before.UID)
			}
			if after != nil {
				cluster.SetPod(after)
			}
		},
	})
}
