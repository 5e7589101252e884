package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/corral-nri/corral/internal/simulate/plan"
)

// Trials draws which machines would take each pod, if it were the only one.
func Trials(w io.Writer, t *plan.Trials, style Style) error {
	p := &page{Style: style}
	tried := count(len(t.Pods), "pod") + " tried alone"
	result := green.on(tried + ", none refused")
	if len(t.Refusals) > 0 {
		result = red.on(fmt.Sprintf("%s, %d refused", tried, len(t.Refusals)))
	}
	p.add(table(p.columns(), nil, []row{{bold.on("Plan"), result}}))

	var rows []row
	for _, trial := range t.Pods {
		machines := plain.on(strings.Join(trial.Machines, ", "))
		if len(trial.Machines) == 0 {
			machines = red.on("nowhere")
		}
		pools := plain.on(strings.Join(trial.Pools, ", "))
		rows = append(rows, row{plain.on(trial.Namespace + "/" + trial.Pod), pools, machines})
	}
	p.shortSection(bold.on("Pods"), []string{"POD", "POOLS", "FITS ON"}, rows)
	p.section(yellow.on("Warnings"), nil, bullets(t.Warnings))
	p.section(red.on("Refused"), nil, groupedRefusals(t.Refusals))
	return p.writeTo(w)
}
