package plan

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// podWarnings has each message once, since replicas repeat a mistake.
type podWarnings struct {
	list []string
	seen map[string]bool
}

func (w *podWarnings) add(p *workload.Pod, messages ...string) {
	if w.seen == nil {
		w.seen = map[string]bool{}
	}
	for _, message := range messages {
		if !w.seen[message] {
			w.seen[message] = true
			w.list = append(w.list, fmt.Sprintf("%s/%s: %s", p.Namespace, p.Name, message))
		}
	}
}

// WarningsOf returns all the warnings of a report: its pool file's, its own and its containers'.
func WarningsOf(report *status.Report) []string {
	warnings := slices.Concat(report.Config.Warnings, report.Warnings)
	for i := range report.Containers {
		warnings = append(warnings, report.Containers[i].Warnings...)
	}
	return warnings
}
