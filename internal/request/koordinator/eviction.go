package koordinator

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// Koordinator's evictions of batch work. Its others go by priority, and corral has none of those.
const (
	cpuEviction    = "BECPUEvict"
	memoryEviction = "BEMemoryEvict"
)

// Spared returns the evictions that a pod's annotations opt out of.
func Spared(annotations map[string]string) workload.Spared {
	if _, set := annotations[evictionKey]; !set {
		return workload.Spared{}
	}
	allowed, _ := allowedEvictions(&workload.Pod{Annotations: annotations}) // a bad list allows none
	return workload.Spared{CPU: !slices.Contains(allowed, cpuEviction), Memory: !slices.Contains(allowed, memoryEviction)}
}

func allowedEvictions(pod *workload.Pod) ([]string, error) {
	text, err := request.Annotation(pod, evictionKey, maxSettingsBytes)
	if err != nil {
		return nil, err
	}
	var allowed []string
	if err := unmarshal([]byte(text), &allowed); err != nil {
		return nil, fmt.Errorf("annotation %s: %w; write [%q, %q]", evictionKey, err, cpuEviction, memoryEviction)
	}
	return allowed, nil
}

// checkEvictions keeps nothing but notes: the agent reads the list, so that a change to it counts.
func (r *reading) checkEvictions(pod *workload.Pod) {
	if _, set := pod.Annotations[evictionKey]; !set {
		return
	}
	allowed, err := allowedEvictions(pod)
	if err != nil {
		r.add(err.Error() + ". Until then the pod is never evicted")
		return
	}
	others := slices.DeleteFunc(allowed, func(name string) bool { return name == cpuEviction || name == memoryEviction })
	if len(others) > 0 {
		r.add(fmt.Sprintf("annotation %s: %s, which knows %s and %s",
			evictionKey, request.NoEffect("word", others), cpuEviction, memoryEviction))
	}
}
