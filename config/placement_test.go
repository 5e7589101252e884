package config

import (
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

const everyOption = "{pool: rt, cpus: 3, numa: device, l3: exclusive, " +
	"smt: one-per-core, memory: strict, memoryKinds: [dram, hbm], near: eth0.5, shared: web, scope: pod}"

const everyOptionBackwards = "{scope: pod, shared: web, near: eth0.5, memoryKinds: [hbm, dram], memory: strict, " +
	"smt: one-per-core, l3: exclusive, numa: device, cpus: 3, pool: rt}"

const everyZeroValue = "{pool: rt, numa: prefer, l3: pack, smt: whole-cores, memory: auto}"

var shortestPlacements = map[string]string{
	"rt":                           "rt",
	" rt\r\n":                      "rt",
	`"rt" # why`:                   "rt",
	"{}":                           "shared",
	"pool: rt\nnuma: prefer\n":     "{pool: rt, numa: prefer}",
	"{pool: rt, scope: container}": "rt",
	"{pool: rt, memoryKinds: HBM}": "{pool: rt, memoryKinds: [hbm]}",
	everyZeroValue:                 everyZeroValue,
	`{"Pool": "rt", "SMT": "Any"}`: "{pool: rt, smt: any}",
	"{pool: rt, near: 3B:00.1}":    "{pool: rt, near: 0000:3b:00.1}",
	everyOptionBackwards:           everyOption,
}

func TestPlacementString(t *testing.T) {
	for value, want := range shortestPlacements {
		got, err := ParsePlacement(value)
		assert.OK(t, err)
		assert.Equal(t, value, got.String(), want)
	}
}

func TestBadPlacements(t *testing.T) {
	config := mustParse(t, everyKey)
	for value, want := range map[string]string{
		"":                            "must be a pool's name or a map",
		"[rt]":                        "not a list",
		strings.Repeat("x", 64):       "too long for a pool's name; write up to 63",
		"exclusive, numa=single":      "must be a pool's name or a map",
		"{pool: rt":                   "close the bracket",
		"{pool: }":                    "pool: has no value",
		"{pol: rt}":                   `did you mean "pool"?`,
		"{pool: rt, cpus: 2-3}":       "cpus: must be a whole number",
		"{pool: rt, near: ../x}":      "must be a PCI address",
		"{smt: whole-cores}":          "add pool: exclusive",
		"{cpus: 2}":                   "write pool: exclusive",
		"{pool: batch, l3: spread}":   `{l3: spread} is only for an exclusive pool, and "batch" is a reclaimed pool`,
		"exlusive":                    `did you mean "exclusive"?`,
		"nowhere":                     "use one of: rt, web, batch, dpdk, shared, exclusive",
		"{pool: dpdk, shared: wbe}":   `shared: unknown pool "wbe"; did you mean "web"?`,
		"{pool: dpdk, shared: batch}": "not shared; use one of: web, shared",
		"{pool: rt, shared: web}":     "isolate: true",

		"{pool: batch, numa: single}":               "is not for the reclaimed pool",
		"{numa: spread, near: eth0}":                "{numa: spread} is only for an exclusive pool",
		"{pool: web, scope: pod}":                   "{scope: pod} is only for an exclusive pool",
		"{pool: web, memory: strict}":               "{memory: strict} is only for an exclusive pool",
		"{pool: rt, scope: node}":                   `scope: unknown value "node"`,
		"{pool: rt, memoryKinds: []}":               "is empty",
		"{pool: rt, memoryKinds: [dram, hmb]}":      "hbm",
		"{pool: rt, memory: any, memoryKinds: hbm}": "has no effect with memory: any",

		"rt" + strings.Repeat(" ", MaxPlacementBytes): "longer than 1024 bytes",
	} {
		placement, err := ParsePlacement(value)
		if err == nil {
			err = config.Validate(placement)
		}
		assert.Mentions(t, err, want)
	}
}

func TestZeroValuesSuitASharedPool(t *testing.T) {
	placement, err := ParsePlacement("{pool: web, numa: prefer}")
	assert.OK(t, err)
	assert.OK(t, mustParse(t, everyKey).Validate(placement))
}

func TestWithDefaults(t *testing.T) {
	const aligned = "numa: single, l3: spread, smt: any, memory: strict"
	for _, c := range []struct{ defaults, given, want string }{
		{aligned, "rt", "{pool: rt, " + aligned + "}"},
		{aligned, everyZeroValue, "rt"},
		{"numa: single, near: eth0", "{pool: rt, numa: device}", "{pool: rt, numa: device, near: eth0}"},
		{"near: eth0", "{pool: rt, near: eth1}", "{pool: rt, near: eth1}"},
		{"memoryKinds: hbm", "rt", "{pool: rt, memoryKinds: [hbm]}"},
		{"memoryKinds: hbm", "{pool: rt, memoryKinds: dram}", "{pool: rt, memoryKinds: [dram]}"},
		{"memoryKinds: hbm", "{pool: rt, memory: any}", "{pool: rt, memory: any}"},
		{"memory: any", "{pool: rt, memoryKinds: hbm}", "{pool: rt, memoryKinds: [hbm]}"},
	} {
		pool := mustParse(t, "pools: {rt: {type: exclusive, defaults: {"+c.defaults+"}}}").Pool("rt")
		given, err := ParsePlacement(c.given)
		assert.OK(t, err)
		assert.Equal(t, c.given+" over "+c.defaults, given.WithDefaults(pool.Defaults).String(), c.want)
	}
}

func TestPoolNameNeedsNoYAML(t *testing.T) {
	allocations := testing.AllocsPerRun(10, func() { _, _ = ParsePlacement("exclusive") })
	assert.Equal(t, "allocations", allocations, 0)
}

func FuzzParsePlacement(f *testing.F) {
	for value := range shortestPlacements {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		placement, err := ParsePlacement(value)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Errorf("a control character in %q", err)
			}
			return
		}
		again, err := ParsePlacement(placement.String())
		if again != placement {
			t.Errorf("%v came back as %v, %v", placement, again, err)
		}
	})
}
