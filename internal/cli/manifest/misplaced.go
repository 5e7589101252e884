package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/volcano"
	"github.com/corral-nri/corral/internal/workload/crio"
)

// placingPrefixes start the annotations and labels that ask for CPUs, which count only on a pod.
var placingPrefixes = append([]string{
	request.Domain + "/",
	volcano.PolicyKey,
	"nokia.k8s.io/cpus",
	"koordinator.sh/qosclass",
	"scheduling.koordinator.sh/resource-spec",
	"scheduling.koordinator.sh/numa-topology-spec",
	"katalyst.kubewharf.io/qos_level",
}, crio.Keys...)

// A misplacement is a key that has no effect where it is.
type misplacement struct {
	entry   yamldoc.Value
	message string // which follows the name of its object
}

// findMisplaced finds what is written around an object's templates, and in none of them. sets has their pods.
func findMisplaced(templates []podTemplate, sets []podSet) (found []misplacement) {
	onPods := map[string]bool{}
	for i := range sets {
		for key := range sets[i].pod.Annotations {
			onPods[key] = true
		}
		for key := range sets[i].pod.Labels {
			onPods[key] = true
		}
	}
	searched := map[*parent]bool{}
	for _, t := range templates {
		for _, p := range t.parents {
			if !searched[p] {
				searched[p] = true
				found = append(found, misplacedIn(p.fields["metadata"].Quiet(), onPods)...)
			}
		}
	}
	return found
}

func misplacedIn(metadata yamldoc.Value, onPods map[string]bool) (found []misplacement) {
	const format = "has the %s %s outside its pod template, where it does nothing; move it to the template's metadata"
	for _, noun := range []string{"annotation", "label"} {
		for _, entry := range metadata.Get(noun + "s").Entries() {
			if asksForCPUs(entry.Key) && !onPods[entry.Key] {
				message := fmt.Sprintf(format, noun, suggest.Quote(entry.Key))
				found = append(found, misplacement{entry: entry, message: message})
			}
		}
	}
	return found
}

func asksForCPUs(key string) bool {
	lower := strings.ToLower(key)
	return slices.ContainsFunc(placingPrefixes, func(prefix string) bool { return strings.HasPrefix(lower, prefix) })
}
