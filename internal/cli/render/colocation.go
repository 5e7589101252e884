package render

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/internal/status"
)

func addColocation(p *page, c *status.Colocation) {
	if c == nil {
		return
	}
	rows := addField(nil, "Lent", lent(c))
	rows = addField(rows, "Offered", offered(c))
	rows = addField(rows, "Suppressed", suppressed(c))
	for _, e := range c.Evicting {
		rows = addField(rows, "Evicting", eviction(e))
	}
	for _, e := range slices.Backward(c.Evicted) {
		rows = addField(rows, "Evicted", eviction(e))
	}
	p.shortSection(bold.on("Colocation"), nil, rows)
	p.section(yellow.on("Unsupported"), nil, bullets(c.Unsupported))
}

func lent(c *status.Colocation) string {
	if c.CPUs.Empty() {
		return ""
	}
	services := cpuAmount(c.ServicesMilliCPU)
	batch := cpuAmount(c.BatchMilliCPU)
	return fmt.Sprintf("CPU %s: services use %s, and batch work %s", c.CPUs, services, batch)
}

func offered(c *status.Colocation) string {
	switch {
	case c.Unadvertised:
		return "nothing: the agent runs without colocation; set the chart's colocation.enabled"
	case c.Offer != nil:
		return fmt.Sprintf("%s CPUs and %s", cpuAmount(c.Offer.MilliCPU), byteSize(c.Offer.Memory))
	case c.Measuring:
		return "nothing yet: it needs the agent, and a first measurement"
	default:
		return ""
	}
}

func suppressed(c *status.Colocation) string {
	s := c.Suppression
	switch {
	case s == nil:
		return ""
	case s.CPUs.Empty():
		return fmt.Sprintf("to a quota of %s CPUs: %s", cpuAmount(s.MilliCPU), s.Why)
	case s.CPUs.Equal(c.CPUs): // batch work has all that can be lent
		return ""
	default:
		return fmt.Sprintf("to CPU %s: %s", s.CPUs, s.Why)
	}
}

func eviction(e status.Eviction) string { return e.Namespace + "/" + e.Pod + ": " + e.Message }
