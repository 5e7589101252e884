package config

import (
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

const fleetFile = `dialects: [koordinator]
pools:
  upf: {type: exclusive, count: 4, allow: [smt, near], namespaces: ["telco-*", "lab-?"], defaults: {numa: single}}
  burst: {type: exclusive, counted: true, allow: []}
  exclusive: {type: exclusive, disabled: true}
  web: {type: shared, allowUnrequested: true}
rules:
  - {name: platform, match: {namespaces: "kube-*"}, use: web}
  - {use: web}
`

func TestFleetFile(t *testing.T) {
	schema, err := loadSchema(t).Resolve(nil)
	assert.OK(t, err, validate(t, schema, fleetFile))
	config := mustParse(t, fleetFile)
	assert.Equal(t, "the dialects", config.Dialects, []Dialect{Koordinator})
	assert.Equal(t, "burst is counted", config.Pool("burst").Counted, true)
	assert.Equal(t, "the named rule", config.Rules[0].String(), `rule "platform"`)
	assert.Equal(t, "the other", config.Rules[1].String(), "rule on line 9")
	assert.Mentions(t, config.Pool("exclusive").CheckOpenTo("default"), "disabled")
}

func TestDialectsThatAreOn(t *testing.T) {
	for file, want := range map[string]bool{
		"pools: {}":           true,
		"dialects: []":        false,
		"dialects: katalyst":  false,
		"dialects: [Volcano]": true,
	} {
		assert.Equal(t, file, mustParse(t, file).Speaks(Volcano), want)
	}
}

func TestNamespacesMatchByPatternAndStaySecret(t *testing.T) {
	pool := mustParse(t, fleetFile).Pool("upf")
	for namespace, want := range map[string]bool{
		"telco-a": true, "lab-1": true, "telco": false, "my-telco-a": false, "lab-12": false, "": false,
	} {
		assert.Equal(t, namespace, pool.CheckOpenTo(namespace) == nil, want)
	}
	const want = `pool "upf" is not open to namespace "web"; use another pool, or add the namespace to this one`
	assert.Equal(t, "the refusal", pool.CheckOpenTo("web").Error(), want)
}

func TestAllowCoversEveryOptionOfAPlacement(t *testing.T) {
	options := map[string]string{
		"cpus": "1", "numa": "spread", "l3": "exclusive", "smt": "any", "memory": "any",
		"memoryKinds": "hbm", "near": "eth0", "shared": "shared", "scope": "pod",
	}
	for _, option := range placementKeys[1:] {
		asked, err := ParsePlacement("{pool: a, " + option + ": " + options[option] + "}")
		assert.OK(t, err)
		assert.OK(t, (&Pool{}).CheckAllows(asked), (&Pool{Allow: []string{option}}).CheckAllows(asked))
		assert.Mentions(t, (&Pool{Allow: []string{}}).CheckAllows(asked), "the option "+option+" ")
	}
}

func TestAllowGuardsAPoolsDefaults(t *testing.T) {
	pool := mustParse(t, fleetFile).Pool("upf")
	assert.OK(t, pool.CheckAllows(Placement{NUMA: NUMASingle}))
	assert.Mentions(t, pool.CheckAllows(Placement{Stated: OptionNUMA}), "numa", "allow: [smt, near]")
}

func TestBadAccessKeys(t *testing.T) {
	schema, err := loadSchema(t).Resolve(nil)
	assert.OK(t, err)
	for _, bad := range []badFile{
		{"dialects: [katalist]", `did you mean "katalyst"?`},
		{"pools: {a: {type: exclusive, allow: [nuna]}}", `did you mean "numa"?`},
		{"pools: {a: {type: shared, allow: [smt]}}", "only for exclusive pools"},
		{"pools: {a: {type: exclusive, namespaces: ['team-[a']}}", "is not a namespace"},
		{"pools: {a: {type: exclusive, namespaces: []}}", "disabled: true closes a pool"},
		{"pools: {a: {type: exclusive, count: 2, counted: false}}", "always counted"},
		{"pools: {a: {type: reclaimed, counted: true}}", "not for a reclaimed pool"},
		{"pools: {shared: {type: shared, disabled: true}}", "where containers go by default"},
		{"pools: {shared: {type: shared, counted: true}}", "where containers go by default"},
		{"rules: [{name: a b, use: shared}]", "is not a name"},
	} {
		_, problems := Parse([]byte(bad.file))
		assert.Mentions(t, problems.Err(), "line 1", bad.want)
		if validate(t, schema, bad.file) == nil {
			t.Errorf("the schema takes %q", bad.file)
		}
	}
}

func TestRulesThatContradictTheFile(t *testing.T) {
	for file, want := range map[string]string{
		"rules:\n- {name: a, use: exclusive}\n- {name: A, use: shared}":  "the rule on line 2 too",
		"pools: {a: {type: shared, disabled: true}}\nrules:\n- {use: a}": `the pool "a" is disabled`,
	} {
		_, problems := Parse([]byte(file))
		assert.Mentions(t, problems.Err(), "line 3", want)
	}
}
