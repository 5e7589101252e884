package render

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/corral-nri/corral/internal/simulate/plan"
	"github.com/corral-nri/corral/internal/status"
)

// Fleet draws corral's scheduling beside the default spreading.
func Fleet(w io.Writer, c *plan.Comparison, style Style) error {
	p := &page{Style: style}
	title := bold.on("Plan for " + count(len(c.Machines), "machine"))
	p.section(title, []string{"", "CORRAL", "SPREADING"}, totalRows(c))
	p.addText(faint.on("Power is the static curve's at the requested load, not a measurement."))
	p.shortSection(bold.on("Machines"), []string{"MACHINE", "CPUS", "CORRAL", "SPREADING"}, machineRows(c))
	p.shortSection(bold.on("Containers"), []string{"CONTAINER", "CORRAL", "SPREADING"}, comparedRows(c))

	var containers []status.Container
	for _, placed := range c.Containers {
		containers = append(containers, placed.Container)
	}
	warnings := append(bullets(c.Warnings), groupedWarnings(containers, c.Warnings)...)
	p.section(yellow.on("Warnings"), nil, warnings)
	p.shortSection(red.on("Refused with corral"), nil, fleetRefusals(c.Refusals))
	p.shortSection(yellow.on("Refused with spreading"), nil, fleetRefusals(c.Spreading.Refusals))
	return p.writeTo(w)
}

// A total is one figure of a plan's outcome.
type total struct{ label, value string }

func totals(o plan.Outcome) []total {
	return []total{
		{label: "Pods placed", value: strconv.Itoa(o.Pods.Placed)},
		{label: "Pods refused by their node", value: strconv.Itoa(o.Pods.Refused)},
		{label: "Pods that fit nowhere", value: strconv.Itoa(o.Pods.Unplaced)},
		{label: "Exclusive containers on one NUMA node", value: fmt.Sprintf("%d of %d", o.OneNode, o.Exclusive)},
		{label: "Estimated power, empty machines idle", value: fmt.Sprintf("%.0f W", o.Watts)},
		{label: "Estimated power, empty machines off", value: fmt.Sprintf("%.0f W", o.WattsEmptyOff)},
	}
}

func totalRows(c *plan.Comparison) []row {
	var rows []row
	spreading := totals(c.Spreading)
	for i, corral := range totals(c.Outcome) {
		rows = append(rows, row{plain.on(corral.label), plain.on(corral.value), plain.on(spreading[i].value)})
	}
	return rows
}

func machineRows(c *plan.Comparison) []row {
	var rows []row
	for i, m := range c.Machines {
		rows = append(rows, row{
			plain.on(m.Name),
			plain.on(strconv.Itoa(m.CPUs)),
			machineUse(m),
			machineUse(c.Spreading.Machines[i]),
		})
	}
	return rows
}

func machineUse(m plan.Usage) span {
	requested := cpuAmount(m.RequestedMilliCPU)
	return plain.on(fmt.Sprintf("%s, %s requested, %.0f W", count(m.Pods, "pod"), requested, m.Watts))
}

// A fate is what one way of scheduling did with a container.
type fate struct {
	cell    span
	notable bool // it got exclusive CPUs, or was refused
}

// fatesByName is the fates of the containers that were placed or refused.
type fatesByName map[string]fate

func fatesIn(o plan.Outcome) fatesByName {
	fates := fatesByName{}
	for _, placed := range o.Containers {
		fates[placed.FullName().String()] = fate{cell: whereabouts(placed), notable: placed.Exclusive}
	}
	for _, r := range o.Refusals {
		fates[r.FullName().String()] = fate{cell: refusedBy(r.Machine), notable: true}
	}
	return fates
}

func (f fatesByName) cell(name string) span {
	known, found := f[name]
	if !found {
		return faint.on("not started")
	}
	return known.cell
}

func whereabouts(c plan.Container) span {
	if !c.Exclusive {
		return plain.on(c.Machine)
	}
	spans := fmt.Sprintf("%s, %d L3", labelled("node", c.NUMANodes), c.L3Caches)
	return plain.on(join(": ", c.Machine, spans))
}

func refusedBy(machine string) span {
	if machine == "" {
		return red.on("fits nowhere")
	}
	return red.on(machine + ": refused")
}

// comparedRows lists the shared containers last, since a long list is cut.
func comparedRows(c *plan.Comparison) []row {
	corral := fatesIn(c.Outcome)
	spreading := fatesIn(c.Spreading)
	either := maps.Clone(corral)
	maps.Copy(either, spreading)

	var notable, others []row
	for _, name := range slices.Sorted(maps.Keys(either)) {
		cells := row{plain.on(name), corral.cell(name), spreading.cell(name)}
		if corral[name].notable || spreading[name].notable {
			notable = append(notable, cells)
		} else {
			others = append(others, cells)
		}
	}
	return append(notable, others...)
}

func fleetRefusals(refusals []plan.Refusal) []row {
	var bare []status.Refusal
	for _, r := range refusals {
		bare = append(bare, r.Refusal)
	}
	return groupedRefusals(bare)
}
