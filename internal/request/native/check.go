package native

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

func checkPod(resolver request.Resolver, cfg *config.Config, pod *workload.Pod) []request.Finding {
	return slices.Concat(
		findStrays(pod),
		findUnpinned(resolver, cfg, pod),
		findOverruledTuning(resolver, cfg, pod),
		findIdleUnits(resolver, cfg, pod),
		findBatchServices(resolver, cfg, pod),
		findUnconverted(resolver, cfg, pod),
	)
}

// findUnpinned finds a pod's annotation that names an exclusive pool, and skips every container.
// A dialect may make a request whole, so all the sources have their say.
func findUnpinned(resolver request.Resolver, cfg *config.Config, pod *workload.Pod) []request.Finding {
	parsed, _ := read(cfg, pod) // an error refuses the containers
	r, readable := parsed.(*reading)
	if !readable || r.pod == nil {
		return nil
	}
	a := r.pod()
	if a.err != nil || cfg.ValidateAnnotation(a.Annotation) != nil || !isExclusive(cfg, a.Placement) {
		return nil
	}
	in := request.Input{Config: cfg, Pod: resolver.Read(cfg, pod)}
	var largest *request.Resolved // of the skipped containers
	for i := range pod.Containers {
		in.Container = &pod.Containers[i]
		resolved, err := request.Resolve(in)
		if err != nil || resolved.Exclusive() {
			return nil
		}
		skipped := r.own(in.Container.Name) == nil
		if skipped && (largest == nil || resolved.Request.MilliCPU > largest.Request.MilliCPU) {
			largest = &resolved
		}
	}
	if largest == nil {
		return nil
	}
	message := fmt.Sprintf("the annotation %s names the exclusive pool %q, but pins no container: %s",
		PodKey, a.Placement.Pool, whyUnpinned(pod, largest))
	return []request.Finding{{Kind: request.Unmet, Key: PodKey, Message: message}}
}

func whyUnpinned(pod *workload.Pod, largest *request.Resolved) string {
	name := suggest.Quote(largest.Request.Container)
	requested := cpuRequest(largest.Request.MilliCPU)
	switch {
	case hidesItsRequest(pod):
		return "a node sees the pod's CPU request only with a limit; set spec.resources.limits.cpu"
	case requested == 0:
		return name + " requests no CPU; set resources.requests.cpu to a whole number, and check its spelling"
	}
	return fmt.Sprintf("%s requests %s, which is not a whole number of CPUs; request %d",
		name, requested, requested.cpus()+1)
}

// hidesItsRequest reports whether a pod has a request of its own that reaches none of its bare containers.
func hidesItsRequest(pod *workload.Pod) bool {
	var sum int64
	hasBare := false
	for i := range pod.Containers {
		sum += pod.Containers[i].MilliCPU
		hasBare = hasBare || pod.Containers[i].MilliCPU == 0
	}
	return hasBare && pod.Resources.MilliCPU > sum
}
