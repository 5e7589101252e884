package colocation

import (
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestAPodIsSparedOnlyTheEvictionsThatItOptsOutOf(t *testing.T) {
	r := newRig(t, config.Colocation{Evict: config.Evict{Memory: &config.MemoryEvict{Percent: 2, LowerPercent: 1}}})
	r.add("not for memory", true, amounts(1, 1), amounts(1, 50)).Spared.Memory = true
	r.add("not for CPU", true, amounts(1, 1), amounts(1, 10)).Spared.CPU = true
	assert.Equal(t, "the victims", r.run(1).victims(), []string{"not for CPU"})
}
