package webhook

import (
	"slices"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
)

// A cost is what one container adds to its pod's use of the pools.
type cost struct {
	exclusive      config.Placement // its Pool is empty if it adds no CPU
	keepsMore      bool             // of a cache or a NUMA node than its cores
	sharedPool     string
	sharedMilliCPU int64
}

// A portion is how much of a pod's CPU figure some containers take for themselves.
type portion struct {
	cpus     int // exclusive ones
	milliCPU int64
}

// plus adds one container. Those that share their pod's figure add nothing.
func (p portion) plus(r *allocator.Request) portion {
	if r.Scope != allocator.ContainerScope {
		return p
	}
	p.cpus += r.CPUs
	if r.PodMilliCPU > 0 {
		p.milliCPU += 1000 * int64(r.CPUs)
	} else {
		p.milliCPU += r.MilliCPU
	}
	return p
}

// payers are those of a pod's containers that may cost units, by their indexes.
type payers struct {
	lasting, inits []int
	total          portion         // of the lasting ones
	during         map[int]portion // each init container, which runs beside only the sidecars before it
}

func payersOf(results []request.Result) payers {
	p := payers{during: map[int]portion{}}
	for i := range results {
		r := &results[i].Request
		origin := results[i].Origin.Kind
		switch {
		case results[i].Err != nil || origin == request.ByDevices || origin == request.ByClaim:
		case !r.Init:
			p.lasting = append(p.lasting, i)
			p.total = p.total.plus(r)
		case r.Scope != allocator.PodScope:
			p.inits = append(p.inits, i)
			p.during[i] = p.total.plus(r)
		}
	}
	return p
}

// startingAtSetPayer rotates the lasting containers so that a set, which is paid for once, is paid for by a main
// container if one is in it.
func startingAtSetPayer(lasting []int, results []request.Result, firstMain int) []int {
	payer := slices.IndexFunc(lasting, func(i int) bool {
		return i >= firstMain && results[i].Request.Scope == allocator.PodSetScope
	})
	if payer <= 0 {
		return lasting
	}
	return slices.Concat(lasting[payer:], lasting[:payer])
}

// costsOf returns the cost of each of a pod's containers, under one pool file.
// Those from firstMain on are its main containers.
func costsOf(results []request.Result, firstMain int) []cost {
	payers := payersOf(results)
	costs := make([]cost, len(results))
	paid := map[string]bool{} // the pools in which a container pays for the whole pod
	for _, i := range startingAtSetPayer(payers.lasting, results, firstMain) {
		r := &results[i].Request
		costs[i] = costOf(r, payers.total, paid)
		if r.Scope != allocator.ContainerScope {
			paid[r.Pool] = true
		}
		if r.Scope != allocator.ContainerScope || r.PodMilliCPU > 0 {
			paid[costs[i].sharedPool] = true
		}
	}
	for _, i := range payers.inits {
		costs[i] = costOf(&results[i].Request, payers.during[i], paid)
	}
	return costs
}

// costOf returns one container's cost. taken covers the containers that run at the same time, itself included.
func costOf(r *allocator.Request, taken portion, paid map[string]bool) cost {
	c := cost{sharedPool: r.Pool, sharedMilliCPU: r.MilliCPU - 1000*int64(r.CPUs)}
	if r.CPUs > 0 {
		c.sharedPool = r.Shared
	}
	cpus := r.CPUs
	switch {
	case r.Scope != allocator.ContainerScope && paid[r.Pool]:
		return cost{}
	case r.Scope == allocator.PodBudgetScope:
		cpus -= taken.cpus
	case r.Scope == allocator.PodScope || r.Scope == allocator.PodSetScope || r.PodMilliCPU == 0:
	case paid[c.sharedPool]:
		c.sharedMilliCPU = 0
	default:
		c.sharedMilliCPU = r.PodMilliCPU - taken.milliCPU
	}
	if cpus > 0 {
		c.exclusive = config.Placement{Pool: r.Pool, CPUs: cpus, SMT: r.SMT}
		c.keepsMore = r.L3 == config.L3Exclusive || r.WholeNodes
	}
	return c
}
