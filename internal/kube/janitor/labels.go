package janitor

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/mark"
)

// removeLabels keeps pinned pods from the nodes on which nothing would pin them.
func (j *janitor) removeLabels(ctx context.Context) error {
	if !j.nodes.Synced() || !j.pods.Synced() {
		return nil
	}
	var failures []error
	for _, node := range j.roll.call(j.nodes.All(), j.pods.All(), time.Now()) {
		failures = append(failures, client.Label(ctx, j.api.Nodes(), node, mark.ReadyLabel, ""))
	}
	return errors.Join(failures...)
}

// A roll remembers since when each node has been without corral.
type roll struct {
	missedSince map[string]time.Time
}

// call returns the nodes that have been ready, but without their agent, for the whole grace.
func (r *roll) call(nodes []*corev1.Node, pods []*corev1.Pod, now time.Time) (abandoned []*corev1.Node) {
	attended := make(map[string]bool, len(pods))
	for _, pod := range pods {
		if isAlive(pod) {
			attended[pod.Spec.NodeName] = true
		}
	}
	missedSince := map[string]time.Time{}
	for _, node := range nodes {
		if attended[node.Name] || node.Labels[mark.ReadyLabel] == "" || !mark.HasHadAgent(node) || !client.IsReady(node) {
			continue
		}
		since, missedBefore := r.missedSince[node.Name]
		if !missedBefore {
			since = now
		}
		missedSince[node.Name] = since
		if now.Sub(since) >= mark.ReadyGrace {
			abandoned = append(abandoned, node)
		}
	}
	r.missedSince = missedSince
	return abandoned
}

// isAlive takes either container: a ready daemon places containers, and an agent that runs keeps the node itself.
func isAlive(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Ready })
}
