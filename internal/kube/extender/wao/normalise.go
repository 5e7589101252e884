package wao

import "math"

// A cost is watts or milliseconds, in millionths, or one of the two special results.
// Rounding keeps floating-point noise between equal nodes from being stretched over the whole range.
type cost int64

const (
	failed        cost = -2
	overcommitted cost = -1
)

func costOf(value float64) cost { return cost(math.Round(max(0, value) * 1e6)) }

// An origin is a kind of source for watts.
type origin int

const (
	guessed origin = iota
	fromRAPL
	fromBMC
	fromModel
	origins // their number
)

// A draw is the watts that a pod would add, by the word of one source.
type draw struct {
	cost   cost
	origin origin
}

// level makes the watts of different origins comparable: each becomes a multiple of its origin's mean.
// As they are, the source that sees least would win, such as RAPL, which misses fans and power supplies.
func level(draws []draw) []cost {
	var sums, counts [origins]float64
	for _, d := range draws {
		if d.cost >= 0 {
			sums[d.origin] += float64(d.cost)
			counts[d.origin]++
		}
	}
	costs := make([]cost, len(draws))
	for i, d := range draws {
		switch {
		case d.cost < 0:
			costs[i] = d.cost
		case sums[d.origin] == 0:
			costs[i] = costOf(1)
		default:
			costs[i] = costOf(float64(d.cost) * counts[d.origin] / sums[d.origin])
		}
	}
	return costs
}

// scoreOf turns WAO's 0 to 100 into an extender's 0 to 10. Only 0 gives 0.
func scoreOf(points int64) int64 { return max(points/10, min(points, 1)) }

// normalise scores the cheapest node 100 and the dearest 20.
func normalise(costs []cost) []int64 {
	lo := cost(math.MaxInt64)
	hi := cost(0)
	for _, c := range costs {
		if c >= 0 {
			lo = min(lo, c)
			hi = max(hi, c)
		}
	}
	scores := make([]int64, len(costs))
	for i, c := range costs {
		switch {
		case c == failed:
			scores[i] = 0
		case c == overcommitted:
			scores[i] = 1
		case lo == hi:
			scores[i] = 20
		default:
			scores[i] = int64(100 - 80*(c-lo)/(hi-lo))
		}
	}
	return scores
}
