package adopt

import (
	"math"
	"sort"

	"github.com/corral-nri/corral/internal/workload"
)

// A formula turns CPU shares into a weight of cgroup v2. Many shares give one weight.
type formula func(shares uint64) uint64

// quadratic is the formula that runc and crun changed to in 2025.
func quadratic(shares uint64) uint64 {
	l := math.Log2(float64(shares))
	return min(10000, uint64(math.Ceil(math.Pow(10, (l*l+125*l)/612-7.0/34))))
}

func (weigh formula) gives(shares, weight uint64) bool {
	return weigh(min(max(shares, workload.MinShares), workload.MaxShares)) == weight
}

// sharesOf returns the likeliest shares behind a weight: one of the guesses, or else a whole number of CPUs.
func (weigh formula) sharesOf(weight uint64, guesses ...uint64) uint64 {
	for _, guess := range guesses {
		if weigh.gives(guess, weight) {
			return guess
		}
	}
	const span = workload.MaxShares - workload.MinShares
	above := sort.Search(span, func(i int) bool { return weigh(uint64(i)+workload.MinShares) >= weight })
	least := workload.MinShares + uint64(above)
	whole := (least + workload.SharesPerCPU - 1) / workload.SharesPerCPU * workload.SharesPerCPU
	if weigh.gives(whole, weight) {
		return whole
	}
	return least
}

// Votes counts the containers whose weight each formula explains. A weight alone
// does not tell which wrote it: 586 is 9 CPUs by one and 15 by the other.
type Votes struct{ quadratic, linear int }

// Count takes the weight of a cgroup, and the shares that the runtime reports for it.
func (v *Votes) Count(weight, reported uint64) {
	if formula(quadratic).gives(reported, weight) {
		v.quadratic++
	}
	if formula(workload.LinearWeight).gives(reported, weight) {
		v.linear++
	}
}

// Decided reports whether one formula is ahead.
func (v *Votes) Decided() bool { return v.linear != v.quadratic }

// Weight returns what the runtime most likely makes of some shares.
func (v *Votes) Weight(shares uint64) uint64 {
	usual, _ := v.ranked()
	return usual(min(max(shares, workload.MinShares), workload.MaxShares))
}

func (v *Votes) ranked() (usual, rare formula) {
	if v.linear > v.quadratic {
		return workload.LinearWeight, quadratic
	}
	return quadratic, workload.LinearWeight
}

// SharesOf returns the CPU shares behind a weight. The likeliest are those that
// the runtime reports, and then those of a guess, such as the size of the cpuset.
func (v *Votes) SharesOf(weight, reported, guess uint64) uint64 {
	usual, rare := v.ranked()
	if usual.gives(reported, weight) {
		return reported
	}
	// It was resized, or is older than an upgrade of the OCI runtime.
	likely := usual.sharesOf(weight, guess)
	other := rare.sharesOf(weight, reported, guess)
	plausibility := func(shares uint64) int {
		switch {
		case shares == guess:
			return 3
		case shares == reported && v.linear == v.quadratic:
			return 2
		case shares%workload.SharesPerCPU == 0:
			return 1
		}
		return 0
	}
	if plausibility(other) > plausibility(likely) || other == reported && plausibility(likely) == 0 {
		return other
	}
	return likely
}

// PodSharesOf is SharesOf for a pod's cgroup, which the kubelet weighs, mostly by the linear formula.
func PodSharesOf(weight, reported, guess uint64) uint64 {
	votes := Votes{linear: 1}
	if formula(quadratic).gives(reported, weight) {
		return reported
	}
	return votes.SharesOf(weight, reported, guess)
}
