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
