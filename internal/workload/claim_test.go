package workload_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

func TestOnlyAUIDNamesAClaim(t *testing.T) {
	c := workload.Container{Env: []string{
		"DRA_CPUSET_b-2=1", "DRA_CPUSET_a-1=", "DRA_CPUSET_b-2=3", "DRA_CPUSET_=1", "DRA_CPUSET_a/../b=1",
		"X_DRA_CPUSET_c=1", "DRA_CPUSET_" + strings.Repeat("d", 1<<20) + "=1",
	}}
	assert.Equal(t, "the claims", strings.Join(c.ClaimUIDs(), " "), "a-1 b-2")
}

func TestClaimsAreReadToOnePastTheLimit(t *testing.T) {
	var c workload.Container
	for i := range 1000 {
		c.Env = append(c.Env, "DRA_CPUSET_"+strconv.Itoa(i)+"=1")
	}
	assert.Equal(t, "the number of claims", len(c.ClaimUIDs()), workload.MaxContainerClaims+1)
}
