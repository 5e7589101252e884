package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/placed"
)

// warningOfBurst returns "" unless a container gets less of a burst than its pod asks for.
func (d *describer) warningOfBurst(c *placed.Container) string {
	if c.QoS.Burst == nil || !c.CanBurst() {
		return ""
	}
	node := cmp.Or(d.Overlay.Settings, &d.Layout.Config().Colocation).Burst
	if node == nil {
		asked := c.QoS.Burst.Over(config.Burst{Kernel: true, Quota: true})
		if d.Overlay.Settings == nil || !asked.Kernel && !asked.Quota {
			return ""
		}
		return "its pod's burst settings have no effect, because this node has none; add colocation.burst to the pool file"
	}
	cuts := describeCuts(c.QoS.Burst.Over(*node), c.QoS.BurstUnder(*node))
	if cuts == "" {
		return ""
	}
	return fmt.Sprintf("its pod's burst settings go beyond the node's, so %s; "+
		"ask for less, or give the pool %q allowUnrequested: true", cuts, c.Pool())
}

// describeCuts says how a quota is raised, where that falls short of what was asked for.
func describeCuts(asked, given config.Burst) string {
	if !asked.Quota {
		return ""
	}
	if !given.Quota {
		return "its quota is never raised"
	}
	var cuts []string
	if given.QuotaPercent < asked.QuotaPercent {
		cuts = append(cuts, fmt.Sprintf("its quota rises to %d%% of its limit at most", given.QuotaPercent))
	}
	if given.Period != nil && (asked.Period == nil || *given.Period < *asked.Period) {
		cuts = append(cuts, fmt.Sprintf("a full burst lasts %s at most", *given.Period))
	}
	return strings.Join(cuts, ", and ")
}
