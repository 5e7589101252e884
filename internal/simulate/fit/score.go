package fit

import "math"

const (
	// MaxScore is the most that kube-scheduler expects of an extender. It multiplies each point by 10.
	MaxScore = 10
	// packingPoints is so small that a tight fit yields to the scheduler's rules of spreading.
	packingPoints = 1
)

// Scores rates each fit from 0 to MaxScore. A pod with exclusive CPUs goes by Volcano's measure of NUMA nodes,
// and within one step of that by fewer L3 caches and fewer CPUs left. A batch pod goes by what stays spare.
func Scores(fits []Fit) []int64 {
	var most Fit
	leastLeft := math.MaxInt
	for _, f := range fits {
		if f.Nodes == 0 {
			continue
		}
		most.Nodes = max(most.Nodes, f.Nodes)
		most.Caches = max(most.Caches, f.Caches)
		most.Left = max(most.Left, f.Left)
		leastLeft = min(leastLeft, f.Left)
	}
	scores := make([]int64, len(fits))
	for i, f := range fits {
		if f.Nodes == 0 {
			scores[i] = int64(math.Round(MaxScore * f.SpareBatch))
			continue
		}
		within := MaxScore/most.Nodes - 1 // the points below the next step
		points := share(f.Caches, most.Caches, max(0, within-packingPoints))
		if tight := f.Left <= (leastLeft+most.Left)/2; tight && within >= packingPoints {
			points += packingPoints
		}
		scores[i] = int64(share(f.Nodes, most.Nodes, MaxScore) + points)
	}
	return scores
}

// share is Volcano's rating, out of some points, of a node on which a pod takes count NUMA nodes or caches.
// most is that count on the worst candidate.
func share(count, most, points int) int { return points - points*count/max(most, 1) }
