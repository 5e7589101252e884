package colocation

import (
	"cmp"
	"slices"

	"github.com/corral-nri/corral/internal/workload"
)

// These are in thousandths of a CPU.
const (
	leastShare  = 10  // of one container: the kernel's least quota, in the default period
	leastWeight = 100 // what a container counts for that requests less
	wantStep    = 100 // in which its want moves
)

// A portion is one batch container's part of the quota.
type portion struct {
	id                         string
	weight, want, limit, share int64
}

// splitQuota shares the quota out by request. What a container does not want goes to the others.
// One quota on a parent cgroup would hit other pods too, and cgroup v1 refuses it below a child's.
func splitQuota(quota int64, in *Input, sample *workload.Usage) map[string]int64 {
	var portions []*portion
	for c := range in.Containers() {
		if c.Batch {
			portions = append(portions, portionOf(c, quota, sample))
		}
	}
	left := shareOut(quota, portions, func(p *portion) int64 { return p.want - p.share })
	shareOut(left, portions, func(p *portion) int64 { return p.limit - p.share })
	quotas := make(map[string]int64, len(portions))
	for _, p := range portions {
		quotas[p.id] = max(leastShare, p.share)
	}
	return quotas
}

func portionOf(c *Container, quota int64, sample *workload.Usage) *portion {
	limit := tighter(c.Limit.MilliCPU, quota)
	p := &portion{id: c.ID, weight: max(c.Request.MilliCPU, leastWeight), want: limit, limit: limit}
	use, measured := sample.CPU[c.ID]
	if measured && !sample.Throttled[c.ID] {
		p.want = min(limit, wantStep*ceilDiv(use*3/2+1, wantStep)) // in steps, or each round would write every cgroup
	}
	return p
}

// shareOut adds to each portion by its weight, up to what it lacks, and returns what is left.
func shareOut(left int64, portions []*portion, lacks func(*portion) int64) int64 {
	// Those that are soonest filled go first, so that the others divide what they leave.
	slices.SortFunc(portions, func(a, b *portion) int {
		return cmp.Or(cmp.Compare(lacks(a)*b.weight, lacks(b)*a.weight), cmp.Compare(a.id, b.id))
	})
	var weights int64
	for _, p := range portions {
		weights += p.weight
	}
	for _, p := range portions {
		more := min(lacks(p), left*p.weight/weights)
		p.share += more
		left -= more
		weights -= p.weight
	}
	return left
}
