package request

import (
	"maps"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/workload"
)

// Converts reports whether a new pod's requests become batch resources, given the pool files of the nodes that it
// may go to. Each file that takes the pod must convert it, and there must be one.
func (r Resolver) Converts(files []*config.Config, pod *workload.Pod) bool {
	if !slices.ContainsFunc(files, (*config.Config).Converts) {
		return false
	}
	taken := false
	for _, cfg := range files {
		pools := r.PoolsOf(cfg, pod)
		if slices.Contains(pools, nil) {
			continue
		}
		// A rule may go by the requests, so the pod is tried without them too.
		if !allConvert(pools) || !allConvert(r.PoolsOf(cfg, Converted(pod))) {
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
		if batch := min(c.MilliCPU, pod.RequestedMilliCPU); batch > c.Extended[config.BatchCPU] {
			c.Extended = withAmount(c.Extended, config.BatchCPU, batch)
		}
		c.MilliCPU = 0
		if c.Quota > 0 || c.MemoryLimit > 0 {
			converted.QoS = config.Burstable
		}
	}
	return &converted
}

// withAmount leaves its argument alone, since replicas share their resources.
func withAmount(resources map[string]int64, name string, amount int64) map[string]int64 {
	changed := map[string]int64{}
	maps.Copy(changed, resources)
	changed[name] = amount
	return changed
}

// PoolsOf returns the pool of each container, with nil for one that is refused.
func (r Resolver) PoolsOf(cfg *config.Config, pod *workload.Pod) []*config.Pool {
	pools := make([]*config.Pool, len(pod.Containers))
	in := Input{Config: cfg, Pod: r.Read(cfg, pod)}
	for i := range pod.Containers {
		in.Container = &pod.Containers[i]
		if resolved, err := Resolve(in); err == nil {
			pools[i] = cfg.Pool(resolved.Request.Pool)
		}
	}
	return pools
}

func allConvert(pools []*config.Pool) bool {
	return !slices.ContainsFunc(pools, func(pool *config.Pool) bool { return pool == nil || !pool.Convert })
}
