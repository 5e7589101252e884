package units

import (
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestPoolsByTopologyHaveUnitsOfTheirOwn(t *testing.T) {
	cfg, problems := config.Parse([]byte(`pools:
  llm: {type: exclusive, countPerNUMA: 4}
  upf: {type: exclusive, count: 4, near: missing0}
  system: {type: shared, cpus: reserved}
`))
	assert.OK(t, problems.Err())
	layout, _ := allocator.NewLayout(example.Example(), cfg)
	for name, want := range map[string]int{"llm": 8, "upf": 0, "system": 200} {
		assert.Equal(t, name+" is counted", Counted(cfg.Pool(name)), true)
		assert.Equal(t, name, Capacities(layout)[Resource(name)], want)
	}
}

func TestAPoolForClaimsHasNoUnits(t *testing.T) {
	cfg, problems := config.Parse([]byte("pools: {claims: {type: exclusive, count: 4, dra: true}}"))
	assert.OK(t, problems.Err())
	layout, _ := allocator.NewLayout(example.Example(), cfg)
	assert.Equal(t, "it is counted", Counted(cfg.Pool("claims")), false)
	_, advertised := Capacities(layout)[Resource("claims")]
	assert.Equal(t, "it is advertised", advertised, false)
}
