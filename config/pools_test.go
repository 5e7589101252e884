package config

import (
	"testing"

	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

const poolsByTopology = `reserved: {count: 4}
pools:
  upf: {type: exclusive, count: 24, near: "98:00.0", defaults: {numa: single, memory: strict}}
  llm: {type: exclusive, countPerNUMA: 8, numaNodes: [0, 2-3]}
  system: {type: shared, cpus: reserved}
`

func TestPoolsByTopology(t *testing.T) {
	config := mustParse(t, poolsByTopology)
	assert.Equal(t, "reserved", config.Reserved, Reserved{Count: 4, Line: 1})
	defaults := Placement{NUMA: NUMASingle, Memory: MemoryStrict}
	assert.Equal(t, "the pools", config.Pools[:3], []Pool{
		{Name: "upf", Type: Exclusive, Count: 24, Near: "0000:98:00.0", Defaults: defaults, Line: 3},
		{Name: "llm", Type: Exclusive, CountPerNUMA: 8, NUMANodes: cpuset.New(0, 2, 3), Line: 4},
		{Name: "system", Type: Shared, OnReserved: true, Line: 5},
	})
	assert.Equal(t, "the devices", config.NearDevices(), []string{"0000:98:00.0"})
}

func TestBadPoolsByTopology(t *testing.T) {
	schema, err := loadSchema(t).Resolve(nil)
	assert.OK(t, err)
	pool := func(keys string) string { return "pools:\n  a: {" + keys + "}" }
	exclusive := func(keys string) string { return pool("type: exclusive, " + keys) }
	for _, bad := range []badFile{
		{"reserved: {cpus: 0, count: 2}", "line 1: reserved.count: cannot go with cpus"},
		{"reserved: {count: 0}", "must be a whole number from 1"},
		{exclusive("near: eth0"), "line 2: pools.a.near: says where corral picks"},
		{exclusive("numaNodes: 1"), "add count or countPerNUMA"},
		{exclusive("cpus: 2, near: eth0"), "near: cannot go with cpus"},
		{exclusive("cpus: 2, countPerNUMA: 2"), "countPerNUMA: cannot go with cpus"},
		{exclusive("count: 2, countPerNUMA: 2"), "countPerNUMA: cannot go with count"},
		{exclusive("count: 2, near: eth0, numaNodes: 1"), "numaNodes: cannot go with near"},
		{exclusive("count: 2, near: ../x"), "must be a PCI address"},
		{exclusive("count: 2, numaNodes: node1"), "must be a list of NUMA nodes"},
		{exclusive("count: 2, numaNodes: []"), "is empty"},
		{exclusive("cpus: reserved"), "never granted exclusively"},
		{exclusive("defaults: {cpus: 2}"), "defaults.cpus: cannot be a pool's default"},
		{exclusive("defaults: {scope: pod}"), "defaults.scope: cannot be a pool's default"},
		{exclusive("defaults: {numa: singel}"), `did you mean "single"?`},
		{exclusive("defaults: {memory: any, memoryKinds: hbm}"), "has no effect with memory: any"},
		{exclusive("memory: strict"), "pools.a.memory: is an option of the pool's containers; move it under defaults"},
		{exclusive("numa: single"), "as in defaults: {numa: ...}"},
		{pool("type: shared, smt: any"), "only for an exclusive pool's defaults"},
		{pool("type: shared, defaults: {numa: spread}"), "{numa: spread} is only for exclusive pools"},
		{pool("type: shared, defaults: {numa: single, l3: pack}"), "{l3: pack} is only for exclusive pools"},
		{pool("type: shared, numa: single"), "as in defaults: {numa: ...}"},
		{pool("type: reclaimed, defaults: {numa: single}"), "is not for a reclaimed pool"},
		{"pools: {shared: {type: shared, defaults: {numa: device}}}", "would refuse every ordinary container"},
		{pool("type: shared, locality: l2"), `unknown value "l2"`},
		{exclusive("locality: l3"), "locality: is only for shared pools"},
		{pool("type: reclaimed, locality: numa"), "locality: is only for shared pools"},
		{pool("type: shared, cpus: reservd"), `did you mean "reserved"?`},
		{pool("type: reclaimed, countPerNUMA: 2"), "no CPUs of its own"},
		{"pools: {shared: {type: shared, count: 2, numaNodes: 0}}", "which every node needs"},
	} {
		_, problems := Parse([]byte(bad.file))
		assert.Equal(t, "the problems of "+bad.file, len(problems), 1)
		assert.Mentions(t, problems.Err(), bad.want)
		if validate(t, schema, bad.file) == nil {
			t.Errorf("the schema takes %q", bad.file)
		}
	}
}

func TestPoolsThatMissTheReservedCPUs(t *testing.T) {
	for file, want := range map[string]string{
		"reserved: {cpus: []}\npools: {a: {type: shared, cpus: reserved}}":          "reserved.cpus is empty",
		"reserved: {strict: true}\npools: {shared: {type: shared, cpus: reserved}}": "reserved.strict keeps",
		"reserved: {cpus: 0-1}\npools: {a: {type: shared, cpus: 0-1}}":              "write cpus: reserved",
	} {
		_, problems := Parse([]byte(file))
		assert.Mentions(t, problems.Err(), "line 2", want)
	}
}

func TestASharedPoolTakesLocalityAndTheOptionsNUMAAndNear(t *testing.T) {
	const file = `pools:
  gpu: {type: shared, locality: l3, defaults: {numa: device}, allow: [near]}
rules: [{use: {numa: single, near: eth0}}]
`
	config := mustParse(t, file)
	assert.Equal(t, "the pool", config.Pools[0], Pool{
		Name: "gpu", Type: Shared, Locality: LocalityL3, Line: 2,
		Defaults: Placement{NUMA: NUMADevice}, Allow: []string{"near"},
	})
	assert.Equal(t, "the default locality", config.Pool(SharedPool).Locality, LocalityNone)
	assert.Equal(t, "the rule", config.Rules[0].Use, Placement{Pool: SharedPool, NUMA: NUMASingle, Near: "eth0"})
	schema, err := loadSchema(t).Resolve(nil)
	assert.OK(t, err)
	assert.OK(t, validate(t, schema, file))
}
