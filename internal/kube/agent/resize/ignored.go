package resize

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/base/suggest"
)

// Ignored returns the first part of a pod's annotations that Parse passes over, or nil. Parse must have accepted them.
func Ignored(pod *corev1.Pod) error {
	text := AnnotationsOf(pod)
	var containers []string
	for i := range pod.Spec.Containers {
		containers = append(containers, pod.Spec.Containers[i].Name)
	}
	var written map[string]map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text.Resources), &written); err != nil {
		return fmt.Errorf("%s: %w", ResourcesKey, err)
	}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if !slices.Contains(containers, name) {
			return unknown(ResourcesKey, "container", name, containers...)
		}
		for _, field := range slices.Sorted(maps.Keys(written[name])) {
			if !strings.EqualFold(field, "requests") && !strings.EqualFold(field, "limits") {
				return unknown(ResourcesKey, "field", field, "requests", "limits")
			}
		}
	}
	policies, err := text.policies()
	if err != nil {
		return fmt.Errorf(`%s: %w; write {"CONTAINER": %q}`, PolicyKey, err, restartWord)
	}
	for _, name := range slices.Sorted(maps.Keys(policies)) {
		if !slices.Contains(containers, name) {
			return unknown(PolicyKey, "container", name, containers...)
		}
		if policy := policies[name]; policy != "" && policy != restartWord {
			return unknown(PolicyKey, "policy", policy, restartWord)
		}
	}
	return nil
}

func unknown(key, noun, word string, choices ...string) error {
	return fmt.Errorf("%s: unknown %s %s; %s", key, noun, suggest.Quote(word), suggest.Fix(word, choices))
}
