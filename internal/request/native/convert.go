package native

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// Converts reports whether a new pod's requests become batch resources, given the pool files of the nodes that it
// may go to. Each file that takes the pod must convert it, and there must be one.
func Converts(resolver request.Resolver, files []*config.Config, pod *workload.Pod) bool {
	if !slices.ContainsFunc(files, (*config.Config).Converts) {
		return false
	}
	taken := false
	for _, cfg := range files {
		pools := poolsOf(resolver, cfg, pod)
		if slices.Contains(pools, nil) {
			continue
		}
		// A rule may go by the requests, so the pod is tried without them too.
		if !allConvert(pools) || !allConvert(poolsOf(resolver, cfg, Converted(pod))) {
			return false
		}
		taken = true
	}
	return taken
}

// Converted returns a pod as its node sees it once its requests are batch resources. Its limits stay.
func Converted(pod *workload.Pod) *workload.Pod {
	converted := *pod
	converted.RequestedMilliCPU = 0
	converted.Resources.MilliCPU = 0
	converted.QoS = config.BestEffort
	converted.Containers = slices.Clone(pod.Containers)
	for i := range converted.Containers {
		c := &converted.Containers[i]
		c.MilliCPU = 0
		if c.Quota > 0 || c.MemoryLimit > 0 {
			converted.QoS = config.Burstable
		}
	}
	return &converted
}

// poolsOf returns the pool of each container, with nil for one that is refused.
func poolsOf(resolver request.Resolver, cfg *config.Config, pod *workload.Pod) []*config.Pool {
	pools := make([]*config.Pool, len(pod.Containers))
	in := request.Input{Config: cfg, Pod: resolver.Read(cfg, pod)}
	for i := range pod.Containers {
		in.Container = &pod.Containers[i]
		if resolved, err := request.Resolve(in); err == nil {
			pools[i] = cfg.Pool(resolved.Request.Pool)
		}
	}
	return pools
}

func converting(pool *config.Pool) bool { return pool != nil && pool.Convert }

func allConvert(pools []*config.Pool) bool {
	return !slices.ContainsFunc(pools, func(pool *config.Pool) bool { return !converting(pool) })
}

// findUnconverted finds a pod that keeps its ordinary requests in a pool that converts.
func findUnconverted(resolver request.Resolver, cfg *config.Config, pod *workload.Pod) []request.Finding {
	if !cfg.Converts() || slices.ContainsFunc(pod.Containers, hasBatchResources) {
		return nil
	}
	pools := poolsOf(resolver, cfg, pod)
	if !slices.ContainsFunc(pools, converting) || slices.Contains(pools, nil) {
		return nil
	}
	if Converts(resolver, []*config.Config{cfg}, pod) {
		return nil
	}
	why := "only some of its containers are in a pool that converts"
	if allConvert(pools) {
		why = "without them its rule would no longer match"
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
	for i, pool := range poolsOf(resolver, cfg, pod) {
		if c := pod.Containers[i]; pool != nil && pool.Type != config.Reclaimed && hasBatchResources(c) {
			message := fmt.Sprintf("container %.64q has batch resources, but would run in the %s pool %q; "+
				"name a reclaimed pool in %s, or request cpu and memory", c.Name, pool.Type, pool.Name, PodKey)
			return []request.Finding{{Kind: request.Invalid, Key: config.BatchCPU, Message: message}}
		}
	}
	return nil
}
