package adopt

import (
	"fmt"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

func sharesOfCPUs(cpus uint64) uint64 { return cpus * workload.SharesPerCPU }

// votesFor returns those of a node where one formula has weighed every container.
func votesFor(weigh formula) *Votes {
	var votes Votes
	for cpus := range uint64(5) {
		shares := sharesOfCPUs(cpus + 1)
		votes.Count(weigh(shares), shares)
	}
	return &votes
}

func TestWeightsAreTheOCIRuntimes(t *testing.T) {
	for shares, want := range map[uint64][2]uint64{2: {1, 1}, 1024: {100, 39}, 262144: {10000, 10000}} {
		got := [2]uint64{quadratic(shares), workload.LinearWeight(shares)}
		assert.Equal(t, fmt.Sprint("the weights of ", shares), got, want)
	}
}

func TestWholeRequestsComeBackFromTheirWeight(t *testing.T) {
	for name, c := range map[string]struct{ weigh, other formula }{
		"quadratic": {quadratic, workload.LinearWeight},
		"linear":    {workload.LinearWeight, quadratic},
	} {
		usual := votesFor(c.weigh)
		unusual := votesFor(c.other)
		for cpus := uint64(1); cpus <= 256; cpus++ {
			shares := sharesOfCPUs(cpus)
			if got := unusual.SharesOf(c.weigh(shares), shares, shares); got != shares {
				t.Fatalf("%s, on a node that uses the other: %d CPUs came out as %d shares", name, cpus, got)
			}
			for before := uint64(1); before <= 64; before++ {
				if got := usual.SharesOf(c.weigh(shares), sharesOfCPUs(before), shares); got != shares {
					t.Fatalf("%s: %d CPUs, resized from %d, came out as %d shares", name, cpus, before, got)
				}
			}
		}
	}
}

func TestTheVoteSettlesAnAmbiguousWeight(t *testing.T) {
	const weight = 586
	reported := sharesOfCPUs(2)
	assert.Equal(t, "among quadratic ones", votesFor(quadratic).SharesOf(weight, reported, 0), sharesOfCPUs(9))
	assert.Equal(t, "among linear ones", votesFor(workload.LinearWeight).SharesOf(weight, reported, 0), sharesOfCPUs(15))
}

func TestPodSharesOf(t *testing.T) {
	const fraction = 1536
	for name, c := range map[string]struct{ weight, reported, want uint64 }{
		"unchanged":               {workload.LinearWeight(fraction), fraction, fraction},
		"unchanged and quadratic": {quadratic(fraction), fraction, fraction},
		"resized":                 {586, fraction, sharesOfCPUs(15)},
	} {
		assert.Equal(t, name, PodSharesOf(c.weight, c.reported, 0), c.want)
	}
}

func TestAWeightIsMadeByTheFormulaThatIsAhead(t *testing.T) {
	weights := func(v *Votes) []uint64 { return []uint64{v.Weight(0), v.Weight(1024), v.Weight(1 << 20)} }
	var votes Votes
	votes.Count(1, workload.MinShares)
	assert.Equal(t, "decided by a weight that both give", votes.Decided(), false)
	assert.Equal(t, "without a sign", weights(&votes), []uint64{1, 100, 10000})
	votes.Count(39, 1024)
	assert.Equal(t, "decided", votes.Decided(), true)
	assert.Equal(t, "under an older runtime", weights(&votes), []uint64{1, 39, 10000})
}
