package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/internal/workload"
)

// describeLack says why a search has found no devices for some claims.
func (b *claimBooks) describeLack(claims []*workload.ClaimUse, search *allocation) string {
	var names, classes, amounts, attributes []string
	for _, claim := range claims {
		names = append(names, strconv.Quote(claim.Name))
		for _, choice := range slices.Concat(claim.Spec.Requests...) {
			classes = append(classes, choice.Class)
		}
		amounts = append(amounts, describeAmounts(claim.Spec)...)
		for _, constraint := range claim.Spec.Constraints {
			attributes = append(attributes, constraint.Attribute)
		}
	}
	if slices.Contains(classes, workload.ClaimDriver) && !slices.ContainsFunc(b.supplies, supply.isGroup) {
		return "its pod claims CPUs, and no pool offers any; give an exclusive pool dra: true"
	}
	message := "its pod would stay Pending, as no devices meet the claim " + strings.Join(names, " together with ")
	if search.tries == mostTries {
		message += fmt.Sprintf(" in %d tries", mostTries)
	}
	if amounts != nil {
		message += ", which asks for " + strings.Join(amounts, " and ")
	}
	if attributes != nil && b.fitUnconstrained(claims) {
		message += ", given the constraint on " + strings.Join(slices.Compact(attributes), " and ")
	}
	var free []string
	for _, s := range b.supplies {
		if slices.Contains(classes, s.class) {
			free = append(free, s.String())
		}
	}
	if free == nil {
		return message + "; the machine has none of its classes"
	}
	return message + "; free: " + strings.Join(free, ", ")
}

// fitUnconstrained reports whether some claims could be met if they had no constraints.
func (b *claimBooks) fitUnconstrained(claims []*workload.ClaimUse) bool {
	var loose []*workload.ClaimUse
	for _, claim := range claims {
		loose = append(loose, &workload.ClaimUse{Spec: &workload.ClaimSpec{Requests: claim.Spec.Requests}})
	}
	_, fit := allocate(b.supplies, b.plugins, loose)
	return fit
}

// describeAmounts says what each of a claim's requests for CPUs asks for.
func describeAmounts(spec *workload.ClaimSpec) []string {
	var amounts []string
	for _, choices := range spec.Requests {
		var alternatives []string
		for _, choice := range choices {
			if choice.Class == workload.ClaimDriver {
				alternatives = append(alternatives, describeAmount(&choice))
			}
		}
		if alternatives != nil {
			amounts = append(amounts, strings.Join(alternatives, " or "))
		}
	}
	return amounts
}

func describeAmount(choice *workload.DeviceChoice) string {
	amount := "a core" // the least that a group gives
	if choice.MilliCPU > 1000 {
		amount = strconv.FormatFloat(float64(choice.MilliCPU)/1000, 'f', -1, 64) + " CPUs"
	}
	if choice.Count > 1 {
		return fmt.Sprintf("%s in each of %d groups", amount, choice.Count)
	}
	return amount + " in one group"
}
