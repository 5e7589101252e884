package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/utils/cpuset"
)

const everyKey = `reserved: {cpus: "0,16", strict: true}
pools:
  rt: {type: exclusive, cpus: "2-5,18", namespaces: [trading], isolate: true, irqs: away, maxWakeLatency: 10us, governor: performance, rdtClass: Gold}
  web: {type: shared, count: 8}
  batch: {type: reclaimed}
  dpdk: {type: exclusive, cpus: isolated, maxPerNamespace: 16, hold: pod, allowUnrequested: true}
  shared: {type: shared, min: 4}
rules:
  - match: {qos: Guaranteed, wholeCPUs: true, namespaces: [a, b], labels: {tier: Gold}, container: app, runtimeHandler: runc}
    use: {pool: dpdk, cpus: 2, numa: single, l3: spread, smt: any, memory: local, near: eth0, shared: web}
  - use: batch
`

// mustParse leaves out the text, so that two spellings of one file compare equal.
func mustParse(t *testing.T, file string) *Config {
	t.Helper()
	config, problems := Parse([]byte(file))
	if problems != nil {
		t.Fatalf("%v\nin:\n%s", problems, file)
	}
	config.File = File{}
	return config
}

func TestEveryKey(t *testing.T) {
	want := &Config{
		Reserved: Reserved{CPUs: new(cpuset.New(0, 16)), Strict: true, Line: 1},
		Pools: []Pool{
			{Name: "rt", Type: Exclusive, CPUs: cpuset.New(2, 3, 4, 5, 18), Namespaces: []string{"trading"}, Line: 3, Tuning: Tuning{
				Isolate: true, IRQsAway: true, MaxWakeLatency: new(10 * time.Microsecond), Governor: "performance", RDTClass: "Gold",
			}},
			{Name: "web", Type: Shared, Count: 8, Line: 4},
			{Name: "batch", Type: Reclaimed, Line: 5},
			{Name: "dpdk", Type: Exclusive, Isolated: true, MaxPerNamespace: 16, HoldForPod: true, AllowUnrequested: true, Line: 6},
			{Name: "shared", Type: Shared, Min: 4, Line: 7},
			{Name: "exclusive", Type: Exclusive},
		},
		Rules: []Rule{{
			Match: Match{Guaranteed, new(true), []string{"a", "b"}, map[string]string{"tier": "Gold"}, "app", "runc"},
			Use:   Placement{"dpdk", 2, NUMASingle, L3Spread, SMTAny, MemoryLocal, "eth0", "web"},
			Line:  9,
		}, {Use: Placement{Pool: "batch"}, Line: 11}},
	}
	if got := mustParse(t, everyKey); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func inConfigMap(file string) string {
	return "apiVersion: v1\nkind: ConfigMap\ndata:\n  README: text\n  pools.yaml: |\n    " + strings.ReplaceAll(file, "\n", "\n    ")
}

func TestOtherFormsReadTheSame(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	if err != nil {
		t.Fatal(err)
	}
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(everyKey) }
	for name, form := range map[string]struct {
		file  string
		shift int // of every line
	}{
		"CRLF":             {file: edit("\n", "\r\n")},
		"BOM":              {file: "\ufeff" + everyKey},
		"no-break spaces":  {file: edit(" ", "\u00a0")},
		"UTF-16":           {file: utf16},
		"Latin-1 comment":  {file: everyKey + "# caf\xe9"},
		"no last newline":  {file: strings.TrimSpace(everyKey)},
		"document markers": {"---\n\n" + everyKey + "---\n", 2},
		"ConfigMap":        {inConfigMap(everyKey), 5},
		"letter case":      {file: edit("pools", "Pools", "type", "TYPE", "exclusive", "Exclusive", "shared", "SHARED", "isolated", "Isolated", "Guaranteed", "guaranteed", "true", "True", "use: batch", "use: Batch", "wholeCPUs", "wholecpus")},
		"spaces in a list": {file: edit("2-5,18", " 2 - 5, 18 ")},
		"sequence":         {file: edit(`"2-5,18"`, "[2, 3-5, 18]")},
		"one namespace":    {file: edit("[trading]", "trading")},
		"quoted values":    {file: edit("count: 8", `count: "8"`, "true", `"true"`, "use: batch", `use: "{pool: batch}"`)},
		"merge key":        {file: edit("web: {type: shared,", "web: {<<: {type: shared, count: 1},")},
	} {
		want := mustParse(t, strings.Repeat("\n", form.shift)+everyKey)
		if got := mustParse(t, form.file); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", name, got, want)
		}
	}
}

func TestEmptyFile(t *testing.T) {
	for file, empty := range map[string]bool{"": true, "# later\n\n": true, "---\n": true, inConfigMap("# later"): true, "{}": false} {
		want := Default()
		want.Empty = empty
		if got := mustParse(t, file); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v", file, got)
		}
	}
}

func billionLaughs() string {
	file := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		file += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	return file
}

func tooManyPools() string {
	file := "pools:\n"
	for i := range MaxPools + 1 {
		file += fmt.Sprintf("  p%d: {type: shared}\n", i)
	}
	return file
}

var goodFiles = []string{
	everyKey,
	"",
	"nodeSelector: {role: rt}",
	"colocation: {offer: {}, suppress: {}, burst: {}, evict: {memory: {}, starvation: {}, tolerance: {}, overcommit: 'cpu=0.8,,memory=2'}}",
	"colocation: {period: 500ms, classes: {batch: {memory: {highPercent: 80}, cache: {endPercent: 30}}}}",
	"katalyst: {aliases: {reclaimed_cores: {tier: batch}}, defaults: {numa_binding: 'true'}}",
	"reserved: {cpus: []}",
	`reserved: {cpus: ""}`,
	"pools: {a: {type: shared, cpus: 3, namespaces: web}, b: {type: exclusive, cpus: [4, 6-7], maxWakeLatency: 0, hold: container, irqs: stay}}",
	"reserved: {cpus: 0}\npools: {shared: {type: shared, cpus: 0-3, namespaces: [a], min: 0}}",
	"pools: {a: &a {type: exclusive, count: 2}, b: *a}",
	`rules: [{match: {labels: {n: 1}}, use: {pool: exclusive, near: "3b:00.1"}}]`,
}

// malformedFiles are refused by the schema too. Each has exactly one problem.
var malformedFiles = map[string]string{
	"colocation: {suppres: {}}":                      `did you mean "suppress"?`,
	"colocation: {suppress: {percent: 101}}":         "colocation.suppress.percent: must be a whole number from 0 to 100",
	"colocation: {period: 1}":                        "must be a duration from 100ms",
	"colocation: {evict: {tolerance: {maxRate: 0}}}": "must be a number above 0",
	"pool: {}":                     `line 1: unknown key "pool"; did you mean "pools"?`,
	"pools:\n":                     "line 1: pools: has no value",
	tooManyPools():                 "more than 256 pools",
	"- a":                          "line 1: must be a map of key: value, not a list",
	"pools:\n  a:\n    count: 2":   "line 2: pools.a: has no type",
	"pools:\n  a:\n    type: excl": `line 3: pools.a.type: unknown value "excl"; did you mean "exclusive"?`,
	"reserved: {cpus: 0,16}":       "a CPU list needs quotes",
	"reserved: {strict:true}":      "put a space after the colon",
	"reserved: {strict: maybe}":    "must be true or false",

	"pools: {a b: {type: shared}}":                           `pools."a b": a pool's name must be`,
	"pools: {shared: {type: exclusive}}":                     "must keep type: shared",
	"pools: {exclusive: {type: shared}}":                     "must keep type: exclusive",
	"pools: {a: {type: shared, cpus: 0-4000000000}}":         "goes past 8191",
	"pools: {a: {type: shared, cpus: 2-}}":                   "is not a number or a range",
	"pools: {a: {type: shared, cpus: isolate}}":              `did you mean "isolated"?`,
	`pools: {a: {type: shared, cpus: ""}}`:                   "cpus: is empty",
	"pools: {a: {type: shared, cpus: 1, count: 1}}":          "count: cannot go with cpus",
	"pools: {a: {type: shared, count: 0}}":                   "from 1 to 8192",
	"pools: {a: {type: shared, count: 1.5}}":                 "must be a whole number",
	"pools: {a: {type: shared, min: 2}}":                     "only for the pool named shared",
	"pools: {a: {type: shared, isolate: true}}":              "only for exclusive pools",
	"pools: {a: {type: shared, namespaces: []}}":             "namespaces: is empty",
	`pools: {a: {type: shared, namespaces: "a, b"}}`:         "is not a namespace",
	"pools: {a: {type: reclaimed, count: 2}}":                "no CPUs of its own",
	"pools: {a: {type: exclusive, hold: forever}}":           "use one of: container, pod",
	"pools: {a: {type: exclusive, maxWakeLatency: 10}}":      "such as 10us",
	"pools: {a: {type: exclusive, maxWakeLatency: -1us}}":    "such as 10us",
	"pools: {a: {type: exclusive, governor: ../x}}":          "is not a name",
	"rules:\n- match: {qos: Burstable}":                      "line 2: rules[0]: has no use",
	"rules: [{match: {namespace: a}, use: shared}]":          `did you mean "namespaces"?`,
	"rules: [{use: {numa: single}}]":                         "write pool: exclusive",
	"rules:\n- use:\n    pool: exclusive\n    numa: singel ": `line 4: rules[0].use.numa: unknown value "singel"; did you mean "single"?`,
}

// unsoundFiles have one problem that a schema cannot see.
var unsoundFiles = map[string]string{
	"pools: {}\npools: {}":          "line 2: pools: is already set on line 1",
	"pools: {}\nPools: {}":          "line 2: Pools: is already set on line 1",
	"pools: {}\n---\nrules: []":     "line 3: a second YAML document",
	"pools:\n\ta: {}":               "line 2: not valid YAML",
	"pools:\n  a: {type: shared":    "line 2: not valid YAML: did not find expected ',' or '}'; close the bracket",
	"pools: &a {a: *a}":             "nest more than 64 deep",
	"kind: Pod":                     `unknown value "Pod"`,
	"apiVersion: v1":                "without a kind",
	"kind: ConfigMap":               "under the key pools.yaml",
	"rules: [{use: exclusiv}]":      `unknown pool "exclusiv"; did you mean "exclusive"?`,
	inConfigMap("pools: {}\nx: 1"):  `line 7: unknown key "x"`,
	inConfigMap("\npools: {a: 'b}"): "line 7: not valid YAML",

	"kind: ConfigMap\ndata:\n  a: \"pools: {}\\n\\nx: 1\"":                          `line 3: unknown key "x"`,
	"pools:\n  a: {type: shared}\n  A: {type: shared}":                              "line 3: pools.A: differs only in letter case from the pool on line 2",
	"pools:\n  a: {type: shared, cpus: 1-4}\n  b: {type: shared, cpus: 3-6}":        "line 3: pools.b.cpus: overlaps the pool a on CPUs 3-4",
	"pools: {a: {type: shared, cpus: 0-4}}\nreserved: {cpus: 0}":                    "overlaps reserved.cpus on CPUs 0",
	"reserved: {cpus: 0, strict: yes}\npools: {shared: {type: shared, cpus: 0}}":    "overlaps reserved.cpus",
	"pools: {a: {type: shared, cpus: isolated}, b: {type: shared, cpus: isolated}}": "already has the isolated CPUs",
	"pools: {shared: {type: shared, count: 2, min: 3}}":                             "more than the pool's 2 CPUs",

	billionLaughs():                     "aliases stand for more than 256 KiB",
	strings.Repeat("#", MaxFileBytes+1): "larger than 128 KiB",
	strings.Repeat("[", MaxFileBytes):   "nest at most 64 deep",
}

func TestBadFiles(t *testing.T) {
	for _, files := range []map[string]string{malformedFiles, unsoundFiles} {
		for file, want := range files {
			config, problems := Parse([]byte(file))
			if config != nil || len(problems) != 1 || !strings.Contains(problems.Err().Error(), want) {
				t.Errorf("%.100q:\ngot  %v\nwant %s", file, problems, want)
			}
		}
	}
}

func TestAllProblemsInOrderOfLine(t *testing.T) {
	_, problems := Parse([]byte("rules: [{use: nowhere}]\npools: {a: {type: x}}\nreserved: {cpus: y}\nz: 1"))
	var lines []int
	for _, problem := range problems {
		lines = append(lines, problem.Line)
	}
	if !reflect.DeepEqual(lines, []int{1, 2, 3, 4}) {
		t.Errorf("got %v", problems)
	}
}

func TestProblemsAreCapped(t *testing.T) {
	_, problems := Parse([]byte("rules:\n" + strings.Repeat("- x\n", 5000)))
	if len(problems) != 101 || !strings.Contains(problems[100].Message, "too many problems") {
		t.Errorf("got %d problems", len(problems))
	}
}

func TestUnreachableRuleIsAWarning(t *testing.T) {
	config, problems := Parse([]byte("rules:\n- use: exclusive\n- use: shared\n- use: exclusive"))
	if config == nil || problems.Err() != nil || len(problems) != 1 || problems[0].Line != 4 {
		t.Errorf("got %v", problems)
	}
}

func TestFileCutMidLineIsAnError(t *testing.T) {
	// Nothing shows that a file which ends after a finished entry was cut.
	whole := regexp.MustCompile(`(^|\}|\n) *$|use: batch$`)
	for end := range len(everyKey) {
		if config, _ := Parse([]byte(everyKey[:end])); config != nil && !whole.MatchString(everyKey[:end]) {
			t.Errorf("accepted:\n%s", everyKey[:end])
		}
	}
}

func TestLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pools.yaml")
	if _, problems := Load(path); !strings.Contains(fmt.Sprint(problems.Err()), path) {
		t.Errorf("a missing file: %v", problems)
	}
	if err := os.WriteFile(path, []byte(everyKey), 0o600); err != nil {
		t.Fatal(err)
	}
	want := mustParse(t, everyKey)
	want.File = File{filepath.Base(path), everyKey}
	if got, problems := Load(path); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, problems)
	}
	if err := os.Truncate(path, 1<<36); err != nil {
		t.Fatal(err)
	}
	if _, problems := Load(path); !strings.Contains(fmt.Sprint(problems.Err()), "larger than") {
		t.Errorf("a sparse file of 64 GiB: %v", problems)
	}
}

func FuzzParse(f *testing.F) {
	for _, file := range goodFiles {
		f.Add(file)
		f.Add(inConfigMap(file))
	}
	for file := range malformedFiles {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		config, problems := Parse([]byte(file))
		if (config == nil) != (problems.Err() != nil) {
			t.Fatalf("config %v with problems %v", config, problems)
		}
		if config == nil {
			return
		}
		if config.Pool(SharedPool).Type != Shared || config.Pool(ExclusivePool).Type != Exclusive {
			t.Errorf("a built-in pool changed its type: %+v", config.Pools)
		}
		for _, rule := range config.Rules {
			if err := config.Validate(rule.Use); err != nil {
				t.Error(err)
			}
		}
	})
}
