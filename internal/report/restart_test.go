package report

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestRestartRefusalIsWhatARestartGets(t *testing.T) {
	const before = "pools: {rt: {type: exclusive, cpus: '8-15,24-31', allowUnrequested: true}, web: {type: shared}}"
	for name, test := range map[string]struct{ placement, after, mentions string }{
		"same file":    {"rt", before, ""},
		"moved pool":   {"rt", "pools: {rt: {type: exclusive, cpus: '4-5,20-21'}}", ""},
		"pool is gone": {"rt", "pools: {fast: {type: exclusive, cpus: '4-7,20-23'}}", `"rt"`},
		"shrunk pool":  {"rt", "pools: {rt: {type: exclusive, cpus: '4,20'}}", "asked for 3"},
		"closed pool":  {"rt", "pools: {rt: {type: exclusive, namespaces: [other]}}", `"default"`},
		"unpaid CPUs":  {"{pool: rt, cpus: 6}", "pools: {rt: {type: exclusive}}", "allowUnrequested"},
		"disabled":     {"rt", "pools: {rt: {type: exclusive, disabled: true}}", "disabled"},
		"option":       {"{pool: rt, numa: single}", "pools: {rt: {type: exclusive, allow: [smt]}}", "numa"},
		"unpaid cache": {"{pool: rt, l3: exclusive}", "pools: {rt: {type: exclusive}}", "allowUnrequested"},
		"shared pool":  {"web", "", `"web"`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, before)
			pod := podOf("db", test.placement)
			r.run(pod, 3)
			r.reload(test.after)
			foretold := r.report().Containers[0].RestartRefusal
			released := Of(r.View(), target.Overlay{Released: true}).Containers[0].RestartRefusal
			assert.Equal(t, "foretold on a released node", released != nil, false)

			r.Stop("db")
			successor := containerOf(pod, 3)
			successor.ID = "successor"
			_, err := r.Create(pod, successor, time.Time{})
			if test.mentions == "" {
				assert.OK(t, err)
				assert.Equal(t, "foretold", foretold != nil, false)
				return
			}
			if foretold == nil {
				t.Fatalf("no refusal was foretold, and the restart got: %v", err)
			}
			assert.Mentions(t, errors.New(foretold.Message), test.mentions)
			refused := r.report().Refusals[0]
			assert.Equal(t, "reason", foretold.Reason, refused.Reason)
			assert.Equal(t, "message", foretold.Message, refused.Message)
		})
	}
}

func TestFullPoolTakesItsOwnContainersBack(t *testing.T) {
	r := newRig(t, "pools: {rt: {type: exclusive, cpus: '4-7,20-23'}}")
	for i := range 4 {
		r.run(podOf(fmt.Sprint("db", i), "rt"), 2)
	}
	for _, c := range r.report().Containers {
		assert.Equal(t, "a refusal of "+c.Name, c.RestartRefusal != nil, false)
	}
}

func TestOverfilledPools(t *testing.T) {
	r := newRig(t, "pools: {rt: {type: exclusive, cpus: '2-15,18-31'}, web: {type: shared}, idle: {type: shared}}")
	excess := func() string {
		byPool := map[string]int64{}
		for _, pool := range r.report().Pools {
			if pool.ExcessMilliCPU != 0 {
				byPool[pool.Name] = pool.ExcessMilliCPU
			}
		}
		return fmt.Sprint(byPool)
	}
	r.run(podOf("job", "reclaimed"), 9)
	r.run(podOf("a", ""), 4)
	assert.Equal(t, "with all 4 CPUs requested", excess(), "map[]")
	r.run(podOf("b", "web"), 1)
	assert.Equal(t, "with a second pool on them", excess(), "map[shared:1000 web:1000]")
	r.Stop("a")
	assert.Equal(t, "after a stop", excess(), "map[]")
}
