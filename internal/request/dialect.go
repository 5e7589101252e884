package request

import (
	"fmt"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/workload"
)

// isOn reports whether a pool file lets pods speak to the source.
func (s *Source) isOn(cfg *config.Config) bool { return s.Dialect == "" || cfg.Speaks(s.Dialect) }

// signIn returns a key by which a pod speaks the source's dialect, or "".
func (s *Source) signIn(cfg *config.Config, pod *workload.Pod) string {
	if s.Dialect == "" {
		return ""
	}
	return s.Sign(cfg, pod)
}

// describeOff tells that a key of a pod is in a dialect that is off.
func (s *Source) describeOff(key string) string {
	effect := "no effect"
	if s.Runtime != "" {
		effect += " unless the runtime is " + s.Runtime
	}
	return fmt.Sprintf("%s has %s, because the pool file's dialects leave out %s; use corral's own annotations",
		key, effect, s.Dialect)
}

// FirstAnnotation returns the first of some keys that a pod has, or "".
func FirstAnnotation(pod *workload.Pod, keys ...string) string {
	for _, key := range keys {
		if _, has := pod.Annotations[key]; has {
			return key
		}
	}
	return ""
}
