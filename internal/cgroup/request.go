package cgroup

import (
	"math"
	"sort"
	"strconv"

	"github.com/corral-nri/corral/internal/kfile"
)

const (
	minShares, maxShares = 2, 262144
	sharesPerCPU         = 1024
)

// MilliCPU returns the CPU request that the kubelet turned into these shares.
func MilliCPU(shares uint64) int64 {
	if shares <= minShares {
		return 0
	}
	return int64(min(shares, maxShares)*1000+sharesPerCPU-1) / sharesPerCPU
}

// SharesOf is the inverse of MilliCPU.
func SharesOf(milliCPU int64) uint64 {
	return uint64(min(max(milliCPU*sharesPerCPU/1000, minShares), maxShares))
}

// A weighting turns shares into a cgroup v2 weight. Many shares give one
// weight, and runc and crun changed their formula in 2025.
type weighting func(shares uint64) uint64

var weightings = []weighting{
	func(shares uint64) uint64 {
		l := math.Log2(float64(shares))
		return min(10000, uint64(math.Ceil(math.Pow(10, (l*l+125*l)/612-7.0/34))))
	},
	func(shares uint64) uint64 { return 1 + (shares-minShares)*9999/(maxShares-minShares) },
}

// Shares returns the CPU shares that a cgroup has now, or reported if they
// cannot be read. cpus is the size of its cpuset, the likeliest request after
// the reported one.
func (f FS) Shares(dir string, reported uint64, cpus int) uint64 {
	file, unset := "/cpu.shares", uint64(sharesPerCPU)
	if f.V2 {
		file, unset = "/cpu.weight", 100
	}
	text, _ := kfile.Read(f.cpu + dir + file)
	value, err := strconv.ParseUint(text, 10, 64)
	switch {
	case err != nil || reported == 0 && value == unset:
		return reported
	case !f.V2:
		return value
	}
	return sharesOfWeight(value, reported, cpus)
}

func sharesOfWeight(weight, reported uint64, cpus int) uint64 {
	gives := func(shares uint64) bool {
		shares = min(max(shares, minShares), maxShares)
		return weightings[0](shares) == weight || weightings[1](shares) == weight
	}
	if gives(reported) {
		return reported
	}
	if own := uint64(cpus) * sharesPerCPU; cpus > 0 && gives(own) {
		return own
	}
	// Nothing says which formula wrote it, so take the answer nearer to the reported one.
	best, bestGap := reported, math.Inf(1)
	for _, weigh := range weightings {
		shares := minShares + uint64(sort.Search(maxShares-minShares, func(i int) bool { return weigh(uint64(i)+minShares) >= weight }))
		gap := math.Abs(math.Log(float64(shares) / float64(max(reported, minShares))))
		if whole := (shares + sharesPerCPU - 1) / sharesPerCPU * sharesPerCPU; weigh(whole) == weight {
			shares, gap = whole, gap-math.Ln2 // whole numbers are the commoner request
		}
		if gap < bestGap {
			best, bestGap = shares, gap
		}
	}
	return best
}
