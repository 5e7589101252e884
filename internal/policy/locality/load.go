package locality

import (
	"math"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// podWeight is what a pod counts for beside its use, in CPUs, so that idle pods spread too.
const podWeight = 0.25

// A load is the work that is expected on some CPUs.
type load struct{ use, pods float64 }

// loads are by CPU. A nil value is a machine with no work.
type loads []load

// spread adds a load to some CPUs, in equal parts.
func (l loads) spread(cpus bitset.Set, total load) {
	count := float64(cpus.Len())
	part := load{use: exact(total.use / count), pods: exact(total.pods / count)}
	for cpu := range cpus.All() {
		if cpu < len(l) {
			l[cpu].use += part.use
			l[cpu].pods += part.pods
		}
	}
}

// exact rounds to a binary fraction, so that a sum is the same in any order.
func exact(x float64) float64 {
	const steps = 1 << 24
	return math.Round(x*steps) / steps
}

func (l loads) on(cpus bitset.Set) (sum load) {
	for cpu := range cpus.All() {
		if cpu < len(l) {
			sum.use += l[cpu].use
			sum.pods += l[cpu].pods
		}
	}
	sum.use = max(sum.use, 0)
	return sum
}

// rank is lower for the CPUs that a pod should rather join.
func (l loads) rank(cpus bitset.Set) float64 {
	sum := l.on(cpus)
	return (sum.use + podWeight*sum.pods) / float64(cpus.Len())
}
