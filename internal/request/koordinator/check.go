package koordinator

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/suggest"
)

const configMapName = "slo-controller-config"

// unreadKeys are the keys that Koordinator has besides Keys.
var unreadKeys = []string{
	"system-config", "host-application-config", "cpu-normalization-config", "resource-amplification-config",
}

// IsConfigMap knows Koordinator's ConfigMap by its usual name, or by any of its keys.
func IsConfigMap(c config.DataMap) bool {
	has := func(key string) bool {
		_, found := c.Data[key]
		return found
	}
	return c.Name == configMapName || slices.ContainsFunc(slices.Concat(Keys, unreadKeys), has)
}

// noteOfOtherKey tells of a key that is none of Keys.
func noteOfOtherKey(key string) string {
	note := fmt.Sprintf("%.80s: corral does not read this key", key)
	if nearest, likely := suggest.Nearest(key, Keys); likely && !slices.Contains(unreadKeys, key) {
		note += fmt.Sprintf("; did you mean %q?", nearest)
	}
	return note
}

// Check reports on Koordinator's ConfigMap. onHost tells of the settings that the host cannot honour.
func Check(c config.DataMap, onHost func(*config.Colocation) []string) (problems config.Problems) {
	parsed, rejections := Config{}.Update(c.Data)
	for _, r := range rejections {
		problems = append(problems, config.Problem{Line: c.Lines[r.Key], Message: r.Key + ": " + r.Err.Error()})
	}
	for _, n := range parsed.Everywhere() {
		for _, note := range append(n.Unsupported, onHost(&n.Settings)...) {
			warning := config.Problem{Message: note, Warning: true}
			if !slices.Contains(problems, warning) {
				problems = append(problems, warning)
			}
		}
	}
	return problems
}
