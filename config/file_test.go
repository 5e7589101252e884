package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/utils/cpuset"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

const everyKey = `reserved: {cpus: "0,16", strict: true}
pools:
  rt: {type: exclusive, cpus: "2-5,18", namespaces: [trading], isolate: true, irqs: away,
    maxWakeLatency: 10us, governor: performance, rdtClass: Gold}
  web: {type: shared, count: 8}
  batch: {type: reclaimed}
  dpdk: {type: exclusive, cpus: isolated, maxPerNamespace: 16, hold: pod, allowUnrequested: true}
  shared: {type: shared, min: 4}
rules:
  - match: {qos: Guaranteed, wholeCPUs: true, namespaces: [a, b], labels: {tier: Gold},
      container: app, runtimeHandler: runc}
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
			{
				Name:       "rt",
				Type:       Exclusive,
				CPUs:       cpuset.New(2, 3, 4, 5, 18),
				Namespaces: []string{"trading"},
				Tuning: Tuning{
					Isolate:        true,
					IRQsAway:       true,
					MaxWakeLatency: new(10 * time.Microsecond),
					Governor:       "performance",
					RDTClass:       "Gold",
				},
				Line: 3,
			},
			{Name: "web", Type: Shared, Count: 8, Line: 5},
			{Name: "batch", Type: Reclaimed, Line: 6},
			{
				Name:             "dpdk",
				Type:             Exclusive,
				Isolated:         true,
				MaxPerNamespace:  16,
				HoldForPod:       true,
				AllowUnrequested: true,
				Line:             7,
			},
			{Name: "shared", Type: Shared, Min: 4, Line: 8},
			{Name: "exclusive", Type: Exclusive},
		},
		Rules: []Rule{
			{
				Match: Match{
					QoS:            Guaranteed,
					WholeCPUs:      new(true),
					Namespaces:     []string{"a", "b"},
					Labels:         map[string]string{"tier": "Gold"},
					Container:      "app",
					RuntimeHandler: "runc",
				},
				Use: Placement{
					Pool:   "dpdk",
					CPUs:   2,
					NUMA:   NUMASingle,
					L3:     L3Spread,
					SMT:    SMTAny,
					Memory: MemoryLocal,
					Near:   "eth0",
					Shared: "web",
				},
				Line: 10,
			},
			{Use: Placement{Pool: "batch"}, Line: 13},
		},
	}
	assert.Equal(t, "the config", mustParse(t, everyKey), want)
}

func inConfigMap(file string) string {
	const head = "apiVersion: v1\nkind: ConfigMap\ndata:\n  README: text\n  pools.yaml: |\n    "
	return head + strings.ReplaceAll(file, "\n", "\n    ")
}

func TestOtherFormsReadTheSame(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	assert.OK(t, err)
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(everyKey) }
	otherCase := edit(
		"pools", "Pools",
		"type", "TYPE",
		"exclusive", "Exclusive",
		"shared", "SHARED",
		"isolated", "Isolated",
		"Guaranteed", "guaranteed",
		"true", "True",
		"use: batch", "use: Batch",
		"wholeCPUs", "wholecpus",
	)
	quoted := edit("count: 8", `count: "8"`, "true", `"true"`, "use: batch", `use: "{pool: batch}"`)
	for name, form := range map[string]struct {
		file  string
		shift int // of every line
	}{
		"CRLF":             {file: edit("\n", "\r\n")},
		"BOM":              {file: "\ufeff" + everyKey},
		"UTF-16":           {file: utf16},
		"no last newline":  {file: strings.TrimSpace(everyKey)},
		"document markers": {file: "---\n\n" + everyKey + "---\n", shift: 2},
		"ConfigMap":        {file: inConfigMap(everyKey), shift: 5},
		"letter case":      {file: otherCase},
		"spaces in a list": {file: edit("2-5,18", " 2 - 5, 18 ")},
		"sequence":         {file: edit(`"2-5,18"`, "[2, 3-5, 18]")},
		"one namespace":    {file: edit("[trading]", "trading")},
		"quoted values":    {file: quoted},
		"merge key":        {file: edit("web: {type: shared,", "web: {<<: {type: shared, count: 1},")},
	} {
		want := mustParse(t, strings.Repeat("\n", form.shift)+everyKey)
		assert.Equal(t, name, mustParse(t, form.file), want)
	}
}

func TestEmptyFile(t *testing.T) {
	for file, empty := range map[string]bool{
		"":                     true,
		"# later\n\n":          true,
		"---\n":                true,
		inConfigMap("# later"): true,
		"{}":                   false,
	} {
		want := Default()
		want.Empty = empty
		assert.Equal(t, file, mustParse(t, file), want)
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
	poolsByTopology,
	"rules: [{use: {pool: exclusive, memory: strict, memoryKinds: [dram, hbm], scope: pod}}]",
	"",
	"nodeSelector: {role: rt}",
	"colocation: {offer: {}, suppress: {}, burst: {}, " +
		"evict: {memory: {}, starvation: {}, tolerance: {}, overcommit: 'cpu=0.8,,memory=2'}}",
	"colocation: {period: 500ms, classes: {batch: {memory: {highPercent: 80}, cache: {endPercent: 30}}}}",
	"katalyst: {aliases: {reclaimed_cores: {tier: batch}}, defaults: {numa_binding: 'true'}}",
	"reserved: {cpus: []}",
	`reserved: {cpus: ""}`,
	"pools: {a: {type: shared, cpus: 3, namespaces: web}, " +
		"b: {type: exclusive, cpus: [4, 6-7], maxWakeLatency: 0, hold: container, irqs: stay}}",
	"reserved: {cpus: 0}\npools: {shared: {type: shared, cpus: 0-3, namespaces: [a], min: 0}}",
	"pools: {a: &a {type: exclusive, count: 2}, b: *a}",
	`rules: [{match: {labels: {n: 1}}, use: {pool: exclusive, near: "3b:00.1"}}]`,
}

type badFile struct {
	file string
	want string // in its one problem
}

// malformedFiles are refused by the schema too. Each has exactly one problem.
var malformedFiles = []badFile{
	{file: "colocation: {suppres: {}}", want: `did you mean "suppress"?`},
	{
		file: "colocation: {suppress: {percent: 101}}",
		want: "colocation.suppress.percent: must be a whole number from 0 to 100",
	},
	{file: "colocation: {period: 1}", want: "must be a duration from 100ms"},
	{file: "colocation: {evict: {tolerance: {maxRate: 0}}}", want: "must be a number above 0"},
	{file: "pool: {}", want: `line 1: unknown key "pool"; did you mean "pools"?`},
	{file: "pools:\n", want: "line 1: pools: has no value"},
	{file: tooManyPools(), want: "more than 256 pools"},
	{file: "- a", want: "line 1: must be a map of key: value, not a list"},
	{file: "pools:\n  a:\n    count: 2", want: "line 2: pools.a: has no type"},
	{
		file: "pools:\n  a:\n    type: excl",
		want: `line 3: pools.a.type: unknown value "excl"; did you mean "exclusive"?`,
	},
	{file: "reserved: {cpus: 0,16}", want: "a CPU list needs quotes"},
	{file: "reserved: {strict:true}", want: "put a space after the colon"},
	{file: "reserved: {strict: maybe}", want: "must be true or false"},

	{file: "pools: {a b: {type: shared}}", want: `pools."a b": a pool's name must be`},
	{file: "pools: {shared: {type: exclusive}}", want: "must keep type: shared"},
	{file: "pools: {exclusive: {type: shared}}", want: "must keep type: exclusive"},
	{file: "pools: {a: {type: shared, cpus: 0-4000000000}}", want: "goes past 8191"},
	{file: "pools: {a: {type: shared, cpus: 2-}}", want: "is not a number or a range"},
	{file: "pools: {a: {type: shared, cpus: isolate}}", want: `did you mean "isolated"?`},
	{file: `pools: {a: {type: shared, cpus: ""}}`, want: "cpus: is empty"},
	{file: "pools: {a: {type: shared, cpus: 1, count: 1}}", want: "count: cannot go with cpus"},
	{file: "pools: {a: {type: shared, count: 0}}", want: "from 1 to 8192"},
	{file: "pools: {a: {type: shared, count: 1.5}}", want: "must be a whole number"},
	{file: "pools: {a: {type: shared, min: 2}}", want: "only for the pool named shared"},
	{file: "pools: {a: {type: shared, isolate: true}}", want: "only for exclusive pools"},
	{file: "pools: {a: {type: shared, namespaces: []}}", want: "namespaces: is empty"},
	{file: `pools: {a: {type: shared, namespaces: "a, b"}}`, want: "is not a namespace"},
	{file: "pools: {a: {type: reclaimed, count: 2}}", want: "no CPUs of its own"},
	{file: "pools: {a: {type: exclusive, hold: forever}}", want: "use one of: container, pod"},
	{file: "pools: {a: {type: exclusive, maxWakeLatency: 10}}", want: "such as 10us"},
	{file: "pools: {a: {type: exclusive, maxWakeLatency: -1us}}", want: "such as 10us"},
	{file: "pools: {a: {type: exclusive, governor: ../x}}", want: "is not a name"},
	{file: "rules:\n- match: {qos: Burstable}", want: "line 2: rules[0]: has no use"},
	{file: "rules: [{match: {namespace: a}, use: shared}]", want: `did you mean "namespaces"?`},
	{file: "rules: [{use: {numa: spread}}]", want: "write pool: exclusive"},
	{
		file: "rules:\n- use:\n    pool: exclusive\n    numa: singel ",
		want: `line 4: rules[0].use.numa: unknown value "singel"; did you mean "single"?`,
	},
}

// unsoundFiles have one problem that a schema cannot see.
var unsoundFiles = []badFile{
	{file: "pools: {}\npools: {}", want: "line 2: pools: is already set on line 1"},
	{file: "pools: {}\nPools: {}", want: "line 2: Pools: is already set on line 1"},
	{file: "pools: {}\n---\nrules: []", want: "line 3: a second YAML document"},
	{file: "pools:\n\ta: {}", want: "line 2: not valid YAML"},
	{
		file: "pools:\n  a: {type: shared",
		want: "line 2: not valid YAML: did not find expected ',' or '}'; close the bracket",
	},
	{file: "pools: &a {a: *a}", want: "nest more than 64 deep"},
	{file: "kind: Pod", want: `unknown value "Pod"`},
	{file: "apiVersion: v1", want: "without a kind"},
	{file: "kind: ConfigMap", want: "under the key pools.yaml"},
	{file: "rules: [{use: exclusiv}]", want: `unknown pool "exclusiv"; did you mean "exclusive"?`},
	{file: inConfigMap("pools: {}\nx: 1"), want: `line 7: pools.yaml: unknown key "x"`},
	{file: inConfigMap("\npools: {a: 'b}"), want: "line 7: not valid YAML"},

	{file: "kind: ConfigMap\ndata:\n  a: \"pools: {}\\n\\nx: 1\"", want: `line 3: a: unknown key "x"`},
	{
		file: "pools:\n  a: {type: shared}\n  A: {type: shared}",
		want: "line 3: pools.A: differs only in letter case from the pool on line 2",
	},
	{
		file: "pools:\n  a: {type: shared, cpus: 1-4}\n  b: {type: shared, cpus: 3-6}",
		want: "line 3: pools.b.cpus: overlaps the pool a on CPUs 3-4",
	},
	{file: "pools: {a: {type: shared, cpus: 0-4}}\nreserved: {cpus: 0}", want: "overlaps reserved.cpus on CPUs 0"},
	{
		file: "reserved: {cpus: 0, strict: yes}\npools: {shared: {type: shared, cpus: 0}}",
		want: "overlaps reserved.cpus",
	},
	{
		file: "pools: {a: {type: shared, cpus: isolated}, b: {type: shared, cpus: isolated}}",
		want: "already has the isolated CPUs",
	},
	{file: "pools: {shared: {type: shared, count: 2, min: 3}}", want: "more than the pool's 2 CPUs"},

	{file: billionLaughs(), want: "aliases stand for more than 256 KiB"},
	{file: strings.Repeat("#", MaxFileBytes+1), want: "larger than 128 KiB"},
	{file: strings.Repeat("[", MaxFileBytes), want: "nest at most 64 deep"},

	{file: strings.ReplaceAll(everyKey, " ", "\u00a0"), want: "no-break space (U+00A0)"},
	{file: inConfigMap("pools:\n\u00a0\u00a0a: {}"), want: "line 7: has a no-break space"},
	{file: "pools: {}\n# caf\xe9\n", want: "line 2: not valid YAML: the byte 0xe9 is not UTF-8"},
}

func TestBadFiles(t *testing.T) {
	for _, bad := range slices.Concat(malformedFiles, unsoundFiles) {
		t.Run(bad.want, func(t *testing.T) {
			config, problems := Parse([]byte(bad.file))
			assert.Equal(t, "the config", config, nil)
			assert.Equal(t, "problems", len(problems), 1)
			assert.Mentions(t, problems.Err(), bad.want)
		})
	}
}

func TestAllProblemsInOrderOfLine(t *testing.T) {
	_, problems := Parse([]byte("rules: [{use: nowhere}]\npools: {a: {type: x}}\nreserved: {cpus: y}\nz: 1"))
	var lines []int
	for _, problem := range problems {
		lines = append(lines, problem.Line)
	}
	assert.Equal(t, "the lines", lines, []int{1, 2, 3, 4})
}

func TestProblemsAreCapped(t *testing.T) {
	_, problems := Parse([]byte("rules:\n" + strings.Repeat("- x\n", 5000)))
	assert.Equal(t, "problems", len(problems), 101)
	assert.Mentions(t, problems[100:].Err(), "too many problems")
}

func TestUnreachableRuleIsAWarning(t *testing.T) {
	config, problems := Parse([]byte("rules:\n- use: exclusive\n- use: shared\n- use: exclusive"))
	assert.OK(t, problems.Err())
	assert.Equal(t, "rules", len(config.Rules), 3)
	assert.Equal(t, "warnings", len(problems), 1)
	assert.Equal(t, "the line", problems[0].Line, 4)
}

func TestFileCutMidLineIsAnError(t *testing.T) {
	// Nothing shows that a file which ends after a finished entry was cut.
	whole := regexp.MustCompile(`(^|\}|\n) *$|use: batch$`)
	for end := range len(everyKey) {
		config, _ := Parse([]byte(everyKey[:end]))
		if config != nil && !whole.MatchString(everyKey[:end]) {
			t.Errorf("accepted:\n%s", everyKey[:end])
		}
	}
}

func TestLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pools.yaml")
	_, problems := Load(path)
	assert.Mentions(t, problems.Err(), path)

	assert.OK(t, os.WriteFile(path, []byte(everyKey), 0o600))
	want := mustParse(t, everyKey)
	want.File = File{Name: filepath.Base(path), Text: everyKey}
	got, problems := Load(path)
	assert.OK(t, problems.Err())
	assert.Equal(t, "the config", got, want)

	assert.OK(t, os.Truncate(path, 64<<30)) // sparse
	_, problems = Load(path)
	assert.Mentions(t, problems.Err(), "larger than")
}

func FuzzParse(f *testing.F) {
	for _, file := range goodFiles {
		f.Add(file)
		f.Add(inConfigMap(file))
	}
	for _, bad := range malformedFiles {
		f.Add(bad.file)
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
