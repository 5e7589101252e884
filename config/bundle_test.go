package config

import (
	"os"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func parseBundle(text string) (Bundle, Problems) {
	return ParseBundle("input", []byte(text), func(c DataMap) bool { return c.Name == "foreign" })
}

const (
	rtFile  = "pools: {rt: {type: exclusive, count: 4}}"
	service = "kind: Service\nmetadata: {name: corral-pools}\n---\n"
)

func configMap(name, key, text string) string {
	return "kind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  " + key + ": '" + text + "'\n---\n"
}

func TestPoolFileIsFoundInEachForm(t *testing.T) {
	rendered := configMap("corral-pools", "a.yaml", rtFile)
	for name, text := range map[string]string{
		"bare":               rtFile,
		"a ConfigMap":        configMap("any", "a", rtFile),
		"values, as text":    "pools:\n  a.yaml: |\n    " + rtFile,
		"values, as YAML":    "nodeSelector: {role: rt}\npools:\n  a.yaml:\n    " + rtFile + "\n  dropped.yaml:",
		"Helm's output":      "---\n# Source: a\n" + service + configMap("b", "b.json", "{") + rendered,
		"beside other pools": configMap("balancer", "config", "pools: [a]") + rendered,
		"under another name": service + configMap("mine", "a.yaml", rtFile) + configMap("foreign", "a", "b"),
		"a long stream":      strings.Repeat(service, MaxFileBytes/len(service)+1) + rendered,
		"a list":             `{"kind": "List", "items": [{"kind": "ConfigMap", "data": {"a": "` + rtFile + `"}}]}`,
	} {
		for form, text := range map[string]string{
			"clean": text, "from Windows": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		} {
			t.Run(name+", "+form, func(t *testing.T) {
				bundle, problems := parseBundle(text)
				assert.Equal(t, "the problems", problems, nil)
				assert.Equal(t, "files", len(bundle.Files), 1)
				assert.Equal(t, "it is bare", bundle.Bare, name == "bare")
				assert.Equal(t, "the count", bundle.Files[0].Pool("rt").Count, 4)
			})
		}
	}
}

func TestBadBundles(t *testing.T) {
	const typo = "pools: {rt: {type: exclusive, cuont: 4}}"
	rendered := configMap("corral-pools", "a.yaml", rtFile)
	for _, c := range []struct{ text, want string }{
		{service + configMap("corral-pools", "a.yaml", typo), `line 7: a.yaml: pools.rt: unknown key "cuont"`},
		{service + configMap("corral-pools", "a.yaml", "pols: {}"), `did you mean "pools"`},
		{"pools:\n  a.yaml: |\n    " + typo, `line 3: a.yaml: pools.rt: unknown key "cuont"`},
		{"pools:\n  a.yaml:\n    " + typo, `line 3: pools.a.yaml.pools.rt: unknown key "cuont"`},
		{"pools:\n  a:\n    " + rtFile, "end it in .yaml"},
		{"pools: {a.yaml: {}, b.yaml: {}}", "b.yaml: has no nodeSelector"},
		{"pools: {a.yaml: {}}\npoolsConfigMap: {name: a}", "cannot go with pools"},
		{rtFile + "\ndryRun: true", `remove "dryRun" if this is a pool file`},
		{"image: {tag: x}\n" + rtFile, "under a file name; write pools: {pools.yaml:"},
		{"dialects:", "write [] for none"},
		{rtFile + "\n---\n" + rtFile, "a second YAML document"},
		{rendered + rtFile, "line 6: this document is no Kubernetes object"},
		{rendered + rendered, "line 6: a second ConfigMap"},
		{service + service, "none of the 2 objects"},
		{configMap("corral-pools", "a.yaml", rtFile+strings.Repeat(" ", MaxFileBytes)), "larger than 128 KiB"},
		{strings.Repeat("#", MaxFileBytes+1), "larger than 128 KiB"},
		{strings.Repeat("#", MaxBundleBytes+1), "larger than 8 MiB"},
	} {
		bundle, problems := parseBundle(c.text)
		assert.Mentions(t, problems.Err(), c.want)
		assert.Equal(t, "files", len(bundle.Files), 0)
	}
}

func TestValuesWithoutPoolFiles(t *testing.T) {
	for text, want := range map[string]string{
		"image: {tag: a}\npools: {}":              "",
		"image: {tag: a}":                         "these values have none",
		"poolsConfigMap: {name: a, namespace: b}": "kubectl -n b get configmap a -o yaml | corral check -",
	} {
		_, problems := parseBundle(text)
		assert.OK(t, problems.Err())
		if (len(problems) == 0) != (want == "") || want != "" && !strings.Contains(problems[0].Message, want) {
			t.Errorf("%q has the warnings %v, want %q", text, problems, want)
		}
	}
}

func TestTheChartsOwnFilesAreRead(t *testing.T) {
	for path, files := range map[string]int{"../contrib/corral.yaml": 1, "../contrib/helm/corral/values.yaml": 0} {
		text, err := os.ReadFile(path)
		assert.OK(t, err)
		bundle, problems := parseBundle(string(text))
		assert.Equal(t, "the problems of "+path, problems, nil)
		assert.Equal(t, "the pool files of "+path, len(bundle.Files), files)
	}
}
