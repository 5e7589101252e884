package native

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

func converting(pool *config.Pool) bool { return pool != nil && pool.Convert }

// findUnconverted finds a pod that keeps its ordinary requests in a pool that converts.
func findUnconverted(resolver request.Resolver, cfg *config.Config, pod *workload.Pod) []request.Finding {
	if !cfg.Converts() || slices.ContainsFunc(pod.Containers, hasBatchResources) {
		return nil
	}
	pools := resolver.PoolsOf(cfg, pod)
	if !slices.ContainsFunc(pools, converting) || slices.Contains(pools, nil) {
		return nil
	}
	if resolver.Converts([]*config.Config{cfg}, pod) {
		return nil
	}
	why := "without them its rule would no longer match"
	if slices.ContainsFunc(pools, func(pool *config.Pool) bool { return !pool.Convert }) {
		why = "only some of its containers are in a pool that converts"
	}
	message := fmt.Sprintf("the pod keeps its ordinary requests, because %s; name the pool in %s", why, PodKey)
	return []request.Finding{{Kind: request.Unmet, Key: PodKey, Message: message}}
}

func hasBatchResources(c workload.Container) bool {
	return c.Extended[config.BatchCPU] > 0 || c.Extended[config.BatchMemory] > 0
}

// findBatchServices finds a container that would be scheduled as batch work, and then run as a service.
func findBatchServices(resolver request.Resolver, cfg *config.Config, pod *workload.Pod) []request.Finding {
	if !slices.ContainsFunc(pod.Containers, hasBatchResources) {
		return nil
	}
	for i, pool := range resolver.PoolsOf(cfg, pod) {
		if c := pod.Containers[i]; pool != nil && pool.Type != config.Reclaimed && hasBatchResources(c) {
			message := fmt.Sprintf("container %.64q has batch resources, but would run in the %s pool %q; "+
				"name a reclaimed pool in %s, or request cpu and memory", c.Name, pool.Type, pool.Name, PodKey)
			return []request.Finding{{Kind: request.Invalid, Key: config.BatchCPU, Message: message}}
		}
	}
	return nil
}
