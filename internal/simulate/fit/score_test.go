package fit

import (
	"slices"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestVolcanosScores(t *testing.T) {
	for _, c := range []struct {
		nodes  []int
		weight int64
		want   []int64
	}{
		{nodes: []int{1, 2, 4}, weight: 10, want: []int64{750, 500, 0}},
		{nodes: []int{2, 1}, weight: 10, want: []int64{0, 500}},
		{nodes: []int{1, 2, 3}, weight: 1, want: []int64{67, 34, 0}},
		{nodes: []int{1, 1}, weight: 1, want: []int64{0, 0}},
	} {
		for i, nodes := range c.nodes {
			assert.Equal(t, "the score", c.weight*int64(share(nodes, slices.Max(c.nodes), 100)), c.want[i])
		}
	}
}

func TestTightnessNeverOutweighsAlignment(t *testing.T) {
	for most := 2; most <= 32; most++ {
		for nodes := 1; nodes < most; nodes++ {
			scores := Scores([]Fit{
				{Nodes: nodes, Caches: 64, Left: 1000},
				{Nodes: nodes + 1, Caches: 1},
				{Nodes: most, Caches: 1},
				{Nodes: 1, Caches: 1},
			})
			outweighed := scores[0] < scores[1] || scores[0] == scores[1] && most <= MaxScore
			if outweighed || slices.Min(scores) < 0 || slices.Max(scores) > MaxScore {
				t.Errorf("%d nodes, and at most %d: %v", nodes, most, scores)
			}
		}
	}
}

func TestPackingIsWorthOnePoint(t *testing.T) {
	scores := Scores([]Fit{{Nodes: 1, Caches: 1}, {Nodes: 1, Caches: 1, Left: 10}, {Nodes: 1, Caches: 1, Left: 1000}, {}})
	assert.Equal(t, "the scores", scores, []int64{1, 1, 0, 0})
}
