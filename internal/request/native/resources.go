package native

import (
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// resourcePrefix and a pool's name make the resource that counts the pool's units.
const resourcePrefix = request.Domain + "/"

// poolsPaidFor returns the pools of which a container has units, in the order of their names.
func poolsPaidFor(c *workload.Container) []string {
	var pools []string
	for resource, amount := range c.Extended {
		pool, ours := strings.CutPrefix(resource, resourcePrefix)
		if ours && amount > 0 && !config.IsBatchResource(resource) {
			pools = append(pools, pool)
		}
	}
	slices.Sort(pools)
	return pools
}

func hasUnits(pod *workload.Pod) bool {
	return slices.ContainsFunc(pod.Containers, func(c workload.Container) bool { return len(poolsPaidFor(&c)) > 0 })
}

// stampPools annotates each container that names a pool only by its resource, since NRI does not show resources.
func stampPools(resolver request.Resolver, cfg *config.Config, pod *workload.Pod) map[string]string {
	if !hasUnits(pod) {
		return nil
	}
	stamps := map[string]string{}
	in := request.Input{Config: cfg, Pod: resolver.Read(cfg, pod)}
	for i := range pod.Containers {
		in.Container = &pod.Containers[i]
		pools := poolsPaidFor(in.Container)
		if len(pools) != 1 {
			continue
		}
		resolved, err := request.Resolve(in)
		if err == nil && !resolved.Origin.Asked() && !strings.EqualFold(resolved.Request.Pool, pools[0]) {
			stamps[ContainerPrefix+in.Container.Name] = pools[0]
		}
	}
	return stamps
}

// blamedIn returns what a refusal names: the resource, if the annotation is what stampPools makes of it.
func (a *annotation) blamedIn(c *workload.Container) request.Origin {
	pools := poolsPaidFor(c)
	if len(pools) != 1 || a.origin.Text != "annotation "+ContainerPrefix+c.Name || a.Placement.String() != pools[0] {
		return a.origin
	}
	return request.Origin{Kind: request.ByPod, Text: "resource " + resourcePrefix + pools[0]}
}

// findIdleUnits finds units of a pool in which none of a pod's containers runs. They would keep other pods out of it.
func findIdleUnits(resolver request.Resolver, cfg *config.Config, pod *workload.Pod) []request.Finding {
	if !hasUnits(pod) {
		return nil
	}
	used := map[string]bool{}
	in := request.Input{Config: cfg, Pod: resolver.Read(cfg, pod)}
	for i := range pod.Containers {
		in.Container = &pod.Containers[i]
		resolved, err := request.Resolve(in)
		if err != nil {
			return nil // which refuses the pod already
		}
		used[resolved.Request.Pool] = true
		used[resolved.Request.Shared] = true
	}
	for i := range pod.Containers {
		c := &pod.Containers[i]
		for _, pool := range poolsPaidFor(c) {
			if !used[pool] {
				return []request.Finding{describeIdleUnits(c.Name, pool)}
			}
		}
	}
	return nil
}

func describeIdleUnits(container, pool string) request.Finding {
	resource := resourcePrefix + pool
	message := fmt.Sprintf("container %.64q has the resource %.80q, but none of its pod would run in such a pool; "+
		"remove the resource, or name the pool in the annotation %s%.64s", container, resource, ContainerPrefix, container)
	return request.Finding{Kind: request.Invalid, Key: resource, Message: message}
}
