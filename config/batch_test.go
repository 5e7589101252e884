package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestOnlyAReclaimedPoolConvertsAndNoneIsNamedAsABatchResource(t *testing.T) {
	for pools, want := range map[string]string{
		"{batch: {type: reclaimed, convert: true}}": "<nil>",
		"{web: {type: shared, convert: true}}":      "is only for reclaimed pools",
		"{Batch-CPU: {type: shared}}":               "is the name of one of corral's batch resources",
	} {
		_, problems := ParseData(map[string]string{"pools.yaml": "pools: " + pools})
		got := fmt.Sprint(problems.Err())
		assert.Equal(t, pools+": "+got, strings.Contains(got, want), true)
	}
}

func TestAPoolThatConvertsWithoutAnOfferGetsAWarning(t *testing.T) {
	const pools = "pools:\n  batch: {type: reclaimed, convert: true}\n"
	_, problems := Parse([]byte(pools))
	assert.OK(t, problems.Err())
	assert.Equal(t, "the problems", len(problems), 1)
	assert.Equal(t, "the line", problems[0].Line, 2)
	assert.Equal(t, "it says what follows", strings.Contains(problems[0].Message, "stay Pending"), true)

	_, problems = Parse([]byte(pools + "colocation: {offer: {}}"))
	assert.Equal(t, "the problems with an offer", len(problems), 0)
}
