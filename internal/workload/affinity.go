package workload

import (
	"slices"
	"strconv"
	"strings"
)

// Affinity is what a pod requires of its node's labels. A nil one requires nothing.
type Affinity struct {
	Selector Term   // its nodeSelector
	AnyOf    []Term // its required node affinity, if it has one
}

// A Term holds if all of its requirements do.
type Term []Requirement

// A Requirement is on one label.
type Requirement struct {
	Key      string
	Operator Operator
	Values   []string
}

// An Operator is one of Kubernetes' for node selectors.
type Operator string

// The operators.
const (
	In           Operator = "In"
	NotIn        Operator = "NotIn"
	Exists       Operator = "Exists"
	DoesNotExist Operator = "DoesNotExist"
	GreaterThan  Operator = "Gt"
	LessThan     Operator = "Lt"
)

// Allows reports whether the pod may go to a node with these labels.
func (a *Affinity) Allows(labels map[string]string) bool {
	if a == nil {
		return true
	}
	holds := func(t Term) bool { return t.holds(labels) }
	return holds(a.Selector) && (a.AnyOf == nil || slices.ContainsFunc(a.AnyOf, holds))
}

func (t Term) holds(labels map[string]string) bool {
	return !slices.ContainsFunc(t, func(r Requirement) bool { return !r.holds(labels) })
}

func (r Requirement) holds(labels map[string]string) bool {
	value, exists := labels[r.Key]
	switch r.Operator {
	case In:
		return exists && slices.Contains(r.Values, value)
	case NotIn:
		return !exists || !slices.Contains(r.Values, value)
	case Exists:
		return exists
	case DoesNotExist:
		return !exists
	default:
		return r.compares(value)
	}
}

func (r Requirement) compares(value string) bool {
	number, err := strconv.ParseInt(value, 10, 64)
	if err != nil || len(r.Values) != 1 {
		return false
	}
	bound, err := strconv.ParseInt(r.Values[0], 10, 64)
	if err != nil {
		return false
	}
	return r.Operator == GreaterThan && number > bound || r.Operator == LessThan && number < bound
}

// String reads like "role In (a, b) and (gpu Exists or zone In (c))".
func (a *Affinity) String() string {
	var alternatives []string
	for _, term := range a.AnyOf {
		alternatives = append(alternatives, term.String())
	}
	anyOf := strings.Join(alternatives, " or ")
	switch {
	case len(a.Selector) == 0:
		return anyOf
	case anyOf == "":
		return a.Selector.String()
	}
	return a.Selector.String() + " and (" + anyOf + ")"
}

func (t Term) String() string {
	var parts []string
	for _, r := range t {
		part := r.Key + " " + string(r.Operator)
		if len(r.Values) > 0 {
			part += " (" + strings.Join(r.Values, ", ") + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " and ")
}
