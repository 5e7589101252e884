package cli

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/koordinator"
)

// checkKatalystDefaults warns of the words in pool files that only the dialect can judge.
func checkKatalystDefaults(files []*config.Config) (problems config.Problems) {
	for _, file := range files {
		where := "katalyst.defaults: "
		if len(files) > 1 {
			where = file.File.Name + ": " + where
		}
		problems = append(problems, asWarnings(where, katalyst.CheckDefaults(file.Katalyst))...)
	}
	return problems
}

// checkNodeLabels warns of what an agent would, on a node with those labels.
func checkNodeLabels(labels map[string]string) config.Problems {
	return asWarnings("--node-label: ", koordinator.CheckNodeLabels(labels))
}

func asWarnings(where string, notes []string) (problems config.Problems) {
	for _, note := range notes {
		problems = append(problems, config.Problem{Message: where + note, Warning: true})
	}
	return problems
}
