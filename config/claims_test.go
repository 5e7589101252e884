package config

import (
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

const claimsFile = "pools:\n  claims: {type: exclusive, count: 8, dra: true, groupBy: socket}\n"

func TestAPoolForClaimsServesNothingElse(t *testing.T) {
	schema, err := loadSchema(t).Resolve(nil)
	assert.OK(t, err)
	assert.OK(t, validate(t, schema, claimsFile))
	config := mustParse(t, claimsFile)
	assert.Equal(t, "the pool", *config.ClaimPool(), Pool{
		Name: "claims", Type: Exclusive, Count: 8, DRA: true, GroupBy: GroupBySocket, Line: 2,
	})
	assert.Equal(t, "the pool of the dialects", config.FirstOf(Exclusive).Name, ExclusivePool)
	assert.Mentions(t, config.Validate(Placement{Pool: "Claims"}), "serves only claims", "ResourceClaim")
	assert.Equal(t, "the pool by default", Default().ClaimPool(), nil)
}

func TestBadPoolsForClaims(t *testing.T) {
	schema, err := loadSchema(t).Resolve(nil)
	assert.OK(t, err)
	for _, bad := range []badFile{
		{"pools: {a: {type: exclusive, dra: true}}", "add cpus, count or countPerNUMA"},
		{"pools: {a: {type: shared, count: 2, dra: true}}", "only for exclusive pools"},
		{"pools: {exclusive: {type: exclusive, count: 2, dra: true}}", "another name"},
		{"pools: {a: {type: exclusive, count: 2, groupBy: numa}}", "add dra: true"},
		{"pools: {a: {type: exclusive, count: 2, dra: true, groupBy: sockets}}", `did you mean "socket"?`},
		{"pools: {a: {type: exclusive, count: 2, dra: true, hold: pod}}", "hold: cannot go with dra"},
		{"pools: {a: {type: exclusive, count: 2, dra: true, counted: true}}", "counted: cannot go with dra"},
	} {
		_, problems := Parse([]byte(bad.file))
		assert.Equal(t, "the problems of "+bad.file, len(problems), 1)
		assert.Mentions(t, problems.Err(), bad.want)
		if validate(t, schema, bad.file) == nil {
			t.Errorf("the schema takes %q", bad.file)
		}
	}
	for more, want := range map[string]string{
		"  b: {type: exclusive, count: 2, dra: true}": `the pool "claims" on line 2 serves claims already`,
		"rules: [{use: claims}]":                      "serves only claims",
	} {
		_, problems := Parse([]byte(claimsFile + more))
		assert.Mentions(t, problems.Err(), "line 3", want)
	}
}

func TestClaimOptions(t *testing.T) {
	for parameters, want := range map[string]Placement{
		`{}`: {},
		`{"memory": "Strict", "memoryKinds": ["hbm"]}`: {Memory: MemoryStrict, MemoryKinds: HBM},
		`{"l3": "pack"}`: {Stated: OptionL3},
	} {
		got, err := ParseClaimOptions([]byte(parameters))
		assert.OK(t, err)
		assert.Equal(t, parameters, got, want)
	}
	for parameters, want := range map[string]string{
		`{"apiVersion": "v1alpha1", "cpuConfig": {"cpuset": "2-5"}}`: "cpuConfig: is for dra-driver-cpu's machine mode",
		`{"memroy": "strict"}`:                   `did you mean "memory"?`,
		`{"pool": "rt"}`:                         "pool: is not for a claim",
		`{"cpus": 2}`:                            "dra.cpu/cpu",
		`{"scope": "pod"}`:                       "scope: is not for a claim",
		`{"near": "eth0"}`:                       "near: is not for a claim",
		`{"numa": "device"}`:                     "matchAttribute",
		`["smt"]`:                                "must be a map",
		strings.Repeat(" ", MaxPlacementBytes+1): "longer than",
	} {
		_, err := ParseClaimOptions([]byte(parameters))
		assert.Mentions(t, err, want)
	}
}

func TestAClaimsConfigsMustAgree(t *testing.T) {
	strict := []byte(`{"memory": "strict"}`)
	options, err := ParseClaimConfigs([][]byte{strict, strict})
	assert.OK(t, err)
	assert.Equal(t, "the options", options, Placement{Memory: MemoryStrict})
	_, err = ParseClaimConfigs([][]byte{strict, []byte("{}")})
	assert.Mentions(t, err, "keep one")
}
