package server

import (
	"context"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/extender"
	"github.com/corral-nri/corral/internal/kube/podspec"
)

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

func watchStates(ctx context.Context, api *client.Client, cluster *extender.Cluster) *client.Mirror[*client.NodeState] {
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
		},
	})
}

func watchPods(ctx context.Context, api *client.Client, cluster *extender.Cluster) *client.Mirror[*corev1.Pod] {
	return api.Pods("").Mirror(ctx, client.Watch[*corev1.Pod]{
		Fields: "status.phase!=Succeeded,status.phase!=Failed",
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
