package config

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestFileIsChosenByNodeLabel(t *testing.T) {
	data := map[string]string{
		"a.yaml":       "nodeSelector: {role: rt, zone: a}\npools: {}",
		"b.yaml":       "nodeSelector: {role: rt}\npools: {rt: {type: exclusive}}",
		"poolconfig-x": "nodeSelector: {old: yes, older: yes}\npools: {default: {cpus: 0}}",
		"README":       "text",
	}
	chosen := func(labels map[string]string) string {
		files, problems := ParseData(data)
		assert.OK(t, problems.Err())
		file, err := Select(files, labels)
		assert.OK(t, err)
		return file.File.Name
	}
	assert.Equal(t, "both labels", chosen(map[string]string{"role": "rt", "zone": "a"}), "a.yaml")
	assert.Equal(t, "one of two labels", chosen(map[string]string{"role": "rt", "zone": "b"}), "b.yaml")
	assert.Equal(t, "any one of CPU-Pooler's", chosen(map[string]string{"old": "yes"}), "poolconfig-x")
	assert.Equal(t, "no match, so the defaults", chosen(map[string]string{"role": "web"}), "")
	data["0.yaml"] = "pools: {}"
	assert.Equal(t, "no match", chosen(map[string]string{"role": "web"}), "0.yaml")
	assert.Equal(t, "a match, though later by name", chosen(map[string]string{"role": "rt"}), "b.yaml")

	data["b.yaml"] = "nodeSelector: {role: rt}\npools: {rt: {type: exclusive, cuont: 1}}"
	_, problems := ParseData(data)
	assert.Mentions(t, problems.Err(), "b.yaml: line 2", `"count"`)
	_, problems = ParseData(map[string]string{"a.yaml": "{}", "b.yaml": "{}"})
	assert.Mentions(t, problems.Err(), "nodeSelector")
}

func TestNoFileIsDroppedInSilence(t *testing.T) {
	const rt = "pools: {rt: {type: exclusive}}"
	for name, c := range map[string]struct{ key, text, want string }{
		"a misspelt selector":      {"rt.yaml", "nodeSelecter: {role: rt}\n" + rt, `did you mean "nodeSelector"`},
		"a commented-out selector": {"old.yaml", "# nodeSelector: {role: rt}\n" + rt, "and neither has old.yaml"},
		"an empty selector":        {"rt.yaml", "nodeSelector: {}\n" + rt, "rt.yaml: has no nodeSelector"},
		"a copy":                   {"pools.yaml.bak", rt, "pools.yaml.bak: has no nodeSelector"},
		"no extension":             {"rt", "nodeSelector: {role: rt}\npools: [", "not valid YAML"},
		"an empty entry":           {"rt.yaml", "", "rt.yaml: the file is empty"},
	} {
		t.Run(name, func(t *testing.T) {
			data := map[string]string{"pools.yaml": "pools: {}", c.key: c.text}
			_, problems := ParseData(data)
			assert.Mentions(t, problems.Err(), c.want)

			manifest, err := json.Marshal(map[string]any{"kind": "ConfigMap", "data": data})
			assert.OK(t, err)
			_, problems = Parse(manifest)
			assert.Mentions(t, problems.Err(), c.want)
		})
	}
	files, problems := ParseData(map[string]string{"rt": "nodeSelector: {role: rt}\n" + rt, "Notes.MD": "a: ["})
	assert.Equal(t, "the problems", problems, nil)
	assert.Equal(t, "a key without an extension", files[0].File.Name, "rt")
}

func TestFileThatNoNodeGetsIsAWarning(t *testing.T) {
	const pooler = "pools: {default: {cpus: 0}}\n"
	for name, c := range map[string]struct{ key, text, want string }{
		"a narrower selector":     {"b.yaml", "nodeSelector: {role: rt, zone: a}", "since a.yaml comes first"},
		"CPU-Pooler's, with none": {"poolconfig-b", pooler, "give it a nodeSelector"},
		"CPU-Pooler's, the same":  {"poolconfig-b", pooler + "nodeSelector: {role: rt}", "since a.yaml comes first"},
		"CPU-Pooler's, wider":     {"poolconfig-b", pooler + "nodeSelector: {role: rt, zone: a}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			_, problems := ParseData(map[string]string{"a.yaml": "nodeSelector: {role: rt}", c.key: c.text})
			assert.OK(t, problems.Err())
			assert.Equal(t, "it is warned of", len(problems) == 1, c.want != "")
			for _, p := range problems {
				assert.Mentions(t, errors.New(p.Message), c.key+": no node gets this file", c.want)
			}
		})
	}
}

func TestSelectorsNeedLabelsUnlessTheFileIsNamedAlone(t *testing.T) {
	const file = "nodeSelector: {role: rt}\npools: {default: {cpus: 0}}"
	dir := t.TempDir()
	path := filepath.Join(dir, "poolconfig-a")
	assert.OK(t, os.WriteFile(path, []byte(file), 0o600))
	_, problems := Load(dir)
	assert.Mentions(t, problems.Err(), "--node-label")
	_, problems = Parse([]byte(inConfigMap(file)))
	assert.Mentions(t, problems.Err(), "--node-label")
	alone, problems := Load(path)
	assert.OK(t, problems.Err())
	assert.Equal(t, "the file", alone.File.Text, file)
}

func TestMixtureOfFormatsIsRefusedUnlessInForce(t *testing.T) {
	const selector = "nodeSelector: {role: rt}\n"
	for text, want := range map[string]string{
		"reserved: {cpus: 0}\npools: {default: {cpus: 1}}":       `line 2: reserved: "reserved" is a key`,
		"pools: {default: {cpus: 1}}\nRules: []":                 `line 3: Rules: "rules" is a key`,
		"pools: {exclusive-a: {cpus: 1, namespaces: [trading]}}": `"namespaces" is a key`,
		"pools: {exclusive-a: {cpus: 1, typ: exclusive}}":        `"type" is a key`,
		"pools: {rt: {cpus: 1}}":                                 "no name starts with exclusive",
	} {
		_, problems := Parse([]byte(selector + text))
		assert.Mentions(t, problems.Err(), want, "give each pool a type")

		inForce, problems := File{Name: "a.yaml", Text: selector + text}.Parse()
		assert.OK(t, problems.Err())
		assert.Equal(t, "it is still CPU-Pooler's", inForce.DevicePools, true)
	}
	const slips = "nodeselector: {a: b}\nresourceBaseName: x\npools: {default: {cpus: 0}, shared: {CPUs: 1}}"
	_, problems := ParseData(map[string]string{"poolconfig-a": slips})
	assert.OK(t, problems.Err())
}

func TestParseAndLoadChooseTheSameFile(t *testing.T) {
	const configMap = `kind: ConfigMap
data:
  a.yaml: "{nodeSelector: {role: rt}, pools: {default: {cpus: 0}, spare: {cpus: 1}}}"
  pools.yaml: "pools: {}"
`
	path := filepath.Join(t.TempDir(), "configmap.yaml")
	assert.OK(t, os.WriteFile(path, []byte(configMap), 0o600))
	for want, labels := range map[string]map[string]string{"pools.yaml": nil, "a.yaml": {"role": "rt"}} {
		parsed, parseWarnings := ParseFor([]byte(configMap), labels)
		loaded, loadWarnings := LoadFor(path, labels)
		assert.Equal(t, "the file", parsed.File.Name, want)
		assert.Equal(t, "what is loaded", loaded, parsed)
		assert.Equal(t, "the warnings", parseWarnings, loadWarnings)
	}
	parsed, warnings := Parse([]byte(configMap))
	assert.Equal(t, "the file without labels", parsed.File.Name, "pools.yaml")
	assert.Equal(t, "the warnings of another node's file", warnings, nil)
}
