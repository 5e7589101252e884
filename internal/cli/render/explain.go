package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/status"
)

// Explanation is the part of a report that concerns a pod, a container or a claim.
type Explanation struct {
	Containers []status.Container `json:"containers"`
	Claims     []status.Claim     `json:"claims,omitempty"`
	Refusals   []status.Refusal   `json:"refusals"`
}

// Explain tells why containers got their CPUs, what claims hold, and why others were refused.
func Explain(w io.Writer, e Explanation, style Style) error {
	p := &page{Style: style}
	for _, c := range e.Containers {
		p.section(bold.on(c.FullName().String()), nil, placementFields(c))
	}
	for _, c := range e.Claims {
		p.section(bold.on("Claim "+c.FullName()), nil, claimFields(c))
	}
	for _, r := range e.Refusals {
		rows := []row{{red.on("Refused"), plain.on(r.Message)}}
		rows = addField(rows, "Reason", r.Reason)
		rows = addField(rows, "When", attempts(r))
		p.section(bold.on(r.FullName().String()), nil, rows)
	}
	return p.writeTo(w)
}

func placementFields(c status.Container) []row {
	rows := addField(nil, "State", explainState(c))
	rows = addField(rows, "Pool", c.Pool)
	rows = addField(rows, "Claims", strings.Join(c.Claims, ", "))
	rows = addField(rows, "Request", cpuRequest(c.MilliCPU))
	rows = addField(rows, "Exclusive", cpuList(c.ExclusiveCPUs))
	rows = addField(rows, "Pod's set", cpuList(c.PodCPUs))
	rows = addField(rows, "Shared", cpuList(c.CPUs.Minus(c.ExclusiveCPUs)))
	rows = addField(rows, "Kept idle", cpuList(c.Idle))
	rows = addField(rows, "Spans", nodesAndCaches(c.NUMANodes, c.L3Caches))
	rows = addField(rows, "Locality", describeSpan(c.Span))
	if !c.Mems.Empty() {
		rows = addField(rows, "Memory", "bound to "+labelled("node", c.Mems))
	}
	name := "Why"
	for _, sentence := range c.Why {
		rows = addField(rows, name, sentence)
		name = ""
	}
	if c.Waiting != "" {
		rows = append(rows, row{yellow.on("Waiting"), plain.on(c.Waiting)})
	}
	if refusal := c.RestartRefusal; refusal != nil {
		rows = append(rows, row{yellow.on("Restart"), plain.on("would be refused: " + refusal.Message)})
	}
	for _, warning := range c.Warnings {
		rows = append(rows, row{yellow.on("Warning"), plain.on(warning)})
	}
	return rows
}

func explainState(c status.Container) string {
	if c.State == status.Held {
		return string(c.State) + ": stopped, and its CPUs are kept for its pod"
	}
	return string(c.State)
}

func cpuRequest(milli int64) string {
	switch {
	case milli <= 0:
		return ""
	case milli <= 1000:
		return cpuAmount(milli) + " CPU"
	default:
		return cpuAmount(milli) + " CPUs"
	}
}

func nodesAndCaches(nodes bitset.Set, l3Caches int) string {
	caches := countIfAny(l3Caches, "L3 cache")
	if nodes.Empty() {
		return caches
	}
	return join(", ", "NUMA "+labelled("node", nodes), caches)
}

func cpuList(cpus bitset.Set) string {
	if cpus.Empty() {
		return ""
	}
	return fmt.Sprintf("%s (%s)", cpus, count(cpus.Len(), "CPU"))
}
