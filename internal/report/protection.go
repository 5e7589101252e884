package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/placed"
)

// warningOfProtection returns "" unless a container gets less memory protection than its pod asks for.
func (d *describer) warningOfProtection(s *placed.Sandbox, c *placed.Container) string {
	asked := c.QoS.Memory
	if asked == nil || c.LeftAlone() {
		return ""
	}
	class := s.ClassOf(c)
	settings := cmp.Or(d.Overlay.Settings, &d.Layout.Config().Colocation).Classes[class].Memory
	agentMayAddSome := d.Overlay.Settings == nil && settings == (config.MemoryQoS{})
	if agentMayAddSome {
		return ""
	}
	given := asked.Over(settings)
	var cuts []string
	if asked.MinPercent != nil && given.MinPercent < *asked.MinPercent {
		cuts = append(cuts, fmt.Sprintf("memory.min is %d%% of its request", given.MinPercent))
	}
	if asked.LowPercent != nil && given.LowPercent < *asked.LowPercent {
		cuts = append(cuts, fmt.Sprintf("memory.low is %d%% of its request", given.LowPercent))
	}
	if len(cuts) == 0 {
		return ""
	}
	return fmt.Sprintf("its pod's memory protection goes beyond its class's, so %s; "+
		"ask for less, or raise colocation.classes.%s.memory in the pool file", strings.Join(cuts, " and "), class)
}
