package plan

import (
	"slices"

	"github.com/corral-nri/corral/internal/workload"
)

// mostTries bounds the search for one pod's devices, as a timeout does the scheduler's.
const mostTries = 20_000

// A pick is one device that a claim gets.
type pick struct {
	claim  *workload.ClaimUse
	choice *workload.DeviceChoice
	supply *supply
	amount int
}

// A demand is one request of one of a pod's claims.
type demand struct {
	claim   *workload.ClaimUse
	request workload.DeviceRequest
}

// An allocation is a search, like the scheduler's, for the first devices that meet all of a pod's claims.
type allocation struct {
	supplies []supply // its own copy, less the picks
	plugins  Plugins
	picks    []pick
	tries    int
}

// allocate returns false if the claims cannot all be met.
func allocate(supplies []supply, plugins Plugins, claims []*workload.ClaimUse) (*allocation, bool) {
	var demands []demand
	for _, claim := range claims {
		for _, request := range claim.Spec.Requests {
			demands = append(demands, demand{claim: claim, request: request})
		}
	}
	a := &allocation{supplies: slices.Clone(supplies), plugins: plugins}
	met := a.meet(demands)
	return a, met
}

// meet picks devices for all the demands, and reports whether it could. If not, it leaves the picks as they were.
func (a *allocation) meet(demands []demand) bool {
	if len(demands) == 0 {
		return true
	}
	request := demands[0].request
	for i := range request {
		choice := &request[i]
		count := choice.Count
		if !a.plugins.counts(choice.Class) {
			count = 0
		}
		met := a.pickMore(demands, choice, count, 0)
		if met {
			return true
		}
	}
	return false
}

// pickMore gives the first demand count more devices, from the supplies at first and later, and then meets the rest.
func (a *allocation) pickMore(demands []demand, choice *workload.DeviceChoice, count, first int) bool {
	if count == 0 {
		return a.meet(demands[1:])
	}
	for i := first; i < len(a.supplies) && a.tries < mostTries; i++ {
		s := &a.supplies[i]
		p := pick{claim: demands[0].claim, choice: choice, supply: s, amount: s.cost(choice)}
		if s.class != choice.Class || s.left < p.amount || !a.allows(p) {
			continue
		}
		next := i
		if s.isGroup() {
			next++ // a group is a single device
		}
		a.tries++
		s.left -= p.amount
		a.picks = append(a.picks, p)
		met := a.pickMore(demands, choice, count-1, next)
		if met {
			return true
		}
		a.picks = a.picks[:len(a.picks)-1]
		s.left += p.amount
	}
	return false
}

// allows reports whether a pick keeps its claim's constraints, given the picks so far.
func (a *allocation) allows(p pick) bool {
	for _, constraint := range p.claim.Spec.Constraints {
		if !covers(constraint, p.choice) {
			continue
		}
		value, has := p.supply.attributes[constraint.Attribute]
		if !has && p.supply.isGroup() {
			return false // only of corral's devices are all attributes known
		}
		breaks := func(earlier pick) bool {
			other, known := earlier.supply.attributes[constraint.Attribute]
			compared := known && earlier.claim == p.claim && covers(constraint, earlier.choice)
			return compared && (other == value) == constraint.Distinct
		}
		if has && slices.ContainsFunc(a.picks, breaks) {
			return false
		}
	}
	return true
}

func covers(constraint workload.DeviceConstraint, choice *workload.DeviceChoice) bool {
	isNamed := func(name string) bool { return slices.Contains(constraint.Requests, name) }
	return len(constraint.Requests) == 0 || slices.ContainsFunc(choice.Names, isNamed)
}
