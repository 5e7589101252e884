package manifest

import (
	"maps"
	"slices"
	"strconv"

	"github.com/corral-nri/corral/internal/base/yamldoc"
	"github.com/corral-nri/corral/internal/workload"
)

var operators = []string{
	string(workload.In), string(workload.NotIn),
	string(workload.Exists), string(workload.DoesNotExist),
	string(workload.GreaterThan), string(workload.LessThan),
}

// readAffinity returns nil for a pod that may go to any node.
func readAffinity(nodeSelector, affinity yamldoc.Value) *workload.Affinity {
	var a workload.Affinity
	labels := readStrings(nodeSelector)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		requirement := workload.Requirement{Key: key, Operator: workload.In, Values: []string{labels[key]}}
		a.Selector = append(a.Selector, requirement)
	}
	required := affinity.Get("nodeAffinity").Get("requiredDuringSchedulingIgnoredDuringExecution")
	for _, item := range required.Get("nodeSelectorTerms").Items() {
		fields := item.Pick("matchExpressions", "matchFields")
		var term workload.Term
		for _, expression := range fields["matchExpressions"].Items() {
			term = append(term, readRequirement(expression))
		}
		// An empty term matches no node. matchFields name a node, which any machine of a plan may stand for.
		if len(term) > 0 || len(fields["matchFields"].Items()) > 0 {
			a.AnyOf = append(a.AnyOf, term)
		}
	}
	if required.Present() && a.AnyOf == nil {
		required.Failf("matches no node; give nodeSelectorTerms with matchExpressions, or remove it")
	}
	if a.Selector == nil && a.AnyOf == nil {
		return nil
	}
	return &a
}

func readRequirement(expression yamldoc.Value) workload.Requirement {
	fields := expression.Pick("key", "operator", "values")
	r := workload.Requirement{Key: text(fields["key"])}
	for _, value := range fields["values"].Items() {
		r.Values = append(r.Values, text(value))
	}
	if at := fields["operator"].Choice(operators...); at >= 0 {
		r.Operator = workload.Operator(operators[at])
	}
	lists := r.Operator == workload.In || r.Operator == workload.NotIn
	compares := r.Operator == workload.GreaterThan || r.Operator == workload.LessThan
	switch {
	case !expression.IsMap(): // reading it has reported that
	case r.Key == "" || !fields["operator"].Present():
		expression.Failf("needs a key and an operator; add them")
	case lists && len(r.Values) == 0:
		expression.Failf("the operator %s needs values; add them", r.Operator)
	case compares && !isOneNumber(r.Values):
		expression.Failf("the operator %s needs one value, a whole number", r.Operator)
	}
	return r
}

func isOneNumber(values []string) bool {
	if len(values) != 1 {
		return false
	}
	_, err := strconv.ParseInt(values[0], 10, 64)
	return err == nil
}

// countValues returns how many keys and values a node is compared with.
func countValues(a *workload.Affinity) int {
	if a == nil {
		return 0
	}
	count := 0
	for _, r := range slices.Concat(a.Selector, slices.Concat(a.AnyOf...)) {
		count += 1 + len(r.Values)
	}
	return count
}
