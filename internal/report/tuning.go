package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/status"
)

const allHousekeeping = "no interrupt leaves its CPUs, since they are all on the one core that `housekeeping` " +
	"keeps for interrupts; request more than one core, or write `disable`"

// AddTunings tells what each container has and lacks of its tuning. The map is by their ids.
func AddTunings(r *status.Report, tunings map[string]*status.Tuning) {
	for i := range r.Containers {
		c := &r.Containers[i]
		c.Tuning = tunings[c.ID]
		if c.Tuning == nil {
			continue
		}
		if slices.Contains(c.Warnings, allHousekeeping) {
			c.Tuning.Has = slices.DeleteFunc(c.Tuning.Has, func(key string) bool { return key == config.KeyIRQs.String() })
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

// RefusalFor refuses a container that would lack some of the tuning which it requires.
func RefusalFor(lacks []status.Lack) *allocator.Refusal {
	var texts []string
	for _, lack := range lacks {
		texts = append(texts, lack.String())
	}
	return &allocator.Refusal{
		Reason:  allocator.Tuning,
		Message: "its tuning is required, and it would lack " + strings.Join(texts, "; and "),
	}
}

// reasonsForTuning says what tuning an exclusive container asks for, and who sees to it.
func (d *describer) reasonsForTuning(s *placed.Sandbox, c *placed.Container) (why []string) {
	if c.Tuning.Changes() != 0 {
		why = append(why, fmt.Sprintf("Counting its pool's, it asks for the tuning %s.", c.Tuning))
	}
	if c.Tuning.Housekeeping {
		why = append(why, fmt.Sprintf("CPU %s keeps its interrupts, for housekeeping.", d.housekeepingOf(c)))
	}
	if crioHook(s, c) != "" && s.RuntimeHandler != "" {
		why = append(why, "CRI-O tunes its CPUs by its pod's annotations, so corral sets only what CRI-O cannot.")
	}
	return why
}

// warningsOfTuning tells of the tuning that does nothing for an exclusive container, whatever the host can do.
func (d *describer) warningsOfTuning(s *placed.Sandbox, c *placed.Container) (warnings []string) {
	if c.Tuning.Housekeeping && c.Grant.CPUs().Within(d.housekeepingOf(c)) {
		warnings = append(warnings, allHousekeeping)
	}
	if hook := crioHook(s, c); hook != "" && s.RuntimeHandler == "" {
		warnings = append(warnings, fmt.Sprintf("its CPUs may be untuned: corral leaves them to CRI-O because of %s, "+
			"but CRI-O 1.37 runs no hook for a pod that names no handler; set the pod's runtimeClassName", hook))
	}
	return warnings
}

func (d *describer) housekeepingOf(c *placed.Container) bitset.Set {
	return request.FirstCore(c.Grant.CPUs(), d.Layout.Machine())
}

// crioHook returns the annotation for which corral leaves a container's tuning to CRI-O, or "".
func crioHook(s *placed.Sandbox, c *placed.Container) string {
	return s.CRIO.Hook(c.Name, s.QoS == config.Guaranteed, c.MilliCPU)
}
