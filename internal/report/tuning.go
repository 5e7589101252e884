package report

import (
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/status"
)

// AddTunings tells what each container has and lacks of its tuning. The map is by their ids.
func AddTunings(r *status.Report, tunings map[string]*status.Tuning) {
	for i := range r.Containers {
		c := &r.Containers[i]
		c.Tuning = tunings[c.ID]
		if c.Tuning == nil {
			continue
		}
		if len(c.Tuning.Has) > 0 {
			c.Why = append(c.Why, "It has the tuning "+strings.Join(c.Tuning.Has, ", ")+".")
		}
		for _, lack := range c.Tuning.Lacks {
			// The cause may be a warning already, but without the key.
			c.Warnings = slices.DeleteFunc(c.Warnings, func(warning string) bool { return warning == lack.Cause })
			c.Warnings = append(c.Warnings, "it lacks "+lack.String())
		}
	}
}
