package katalyst

import (
	"fmt"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// checkPod warns of what a node will, and of what only a pod's spec shows.
func checkPod(_ request.Resolver, cfg *config.Config, pod *workload.Pod) []request.Finding {
	if len(pod.Annotations) == 0 || checkLimits(pod) != nil {
		return nil
	}
	notes := podAnnotations.Unread(pod.Annotations)
	signs := readLevelSigns(cfg.Katalyst, pod.Annotations)
	level, _ := signs.level(cfg.Katalyst) // resolving the pod reports these errors
	own, _ := readEnhancements(pod.Annotations)
	if level != "" {
		e := own.over(cfg.Katalyst.Defaults)
		notes = append(notes, e.notes(level)...)
	}
	if level == Reclaimed {
		notes = append(notes, describeDoubleAmounts(pod)...)
	}
	return request.Warnings(notes)
}

// CheckDefaults tells of the pool file's default enhancements that no pod can use.
func CheckDefaults(options config.KatalystOptions) []string {
	e := enhancements{}.over(options.Defaults)
	notes := e.bad
	for _, key := range e.unknown {
		unknown := request.NoEffect(noun, []string{key})
		notes = append(notes, unknown+"; "+suggest.Fix(key, enhancementNames))
	}
	return notes
}

// describeDoubleAmounts tells of the first container that has a resource under both of its names.
func describeDoubleAmounts(pod *workload.Pod) []string {
	const words = "container %s has both %s and %s; corral counts the second where Katalyst counts the first, so keep one"
	for i := range pod.Containers {
		switch c := &pod.Containers[i]; {
		case c.MilliCPU > 0 && c.Extended[ReclaimedCPU] > 0:
			return []string{fmt.Sprintf(words, c.Name, "cpu", ReclaimedCPU)}
		case c.MemoryLimit > 0 && c.Extended[ReclaimedMemory] > 0:
			return []string{fmt.Sprintf(words, c.Name, "memory", ReclaimedMemory)}
		}
	}
	return nil
}
