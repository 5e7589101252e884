package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/quantity"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const (
	podSpec  = "spec: {containers: [{name: c}]}"
	template = "template: {" + podSpec + "}"
)

func object(kind, name, rest string) string {
	return fmt.Sprintf("{kind: %s, metadata: {name: %s}, %s}", kind, name, rest)
}

func withResources(resources string) string {
	return object("Pod", "p", "spec: {containers: [{name: c, resources: {"+resources+"}}]}")
}

func names(pods []workload.Pod) string {
	var list []string
	for _, pod := range pods {
		list = append(list, pod.Name)
	}
	return strings.Join(list, " ")
}

func TestEveryField(t *testing.T) {
	const file = `kind: Deployment
metadata: {name: web, namespace: shop, annotations: {not: inherited}}
spec:
  template:
    metadata: {creationTimestamp: null, labels: {v: 1.10}, annotations: {corral.nri.io/pod: rt}}
    spec:
      runtimeClassName: sandboxed
      containers:
        - name: app
          env: [{name: A, value: b}, {name: C, valueFrom: {}}, {name: PCIDEVICE_NIC, value: "0000:3b:00.1"}]
          resources: {requests: {cpu: 1.5}, limits: {cpu: 2, memory: 1Gi, hugepages-2Mi: 64Mi, a.io/nic: 1}}
      initContainers:
        - {name: setup, resources: {limits: {cpu: 250m}}}
        - {name: proxy, restartPolicy: Always, resources: null}
---
{kind: RuntimeClass, metadata: {name: sandboxed}, handler: kata}
`
	app := workload.Container{
		Name:      "app",
		Resources: workload.Resources{MilliCPU: 1500, Quota: 200_000, MemoryLimit: 1 << 30},
		Hugepages: map[int64]int64{2 << 20: 64 << 20},
		Extended:  map[string]int64{"a.io/nic": 1},
		Env:       []string{"A=b", "PCIDEVICE_NIC=0000:3b:00.1"},
		Devices:   workload.Devices{PCI: []string{"0000:3b:00.1"}},

		RequestedMilliCPU: 1500,
	}
	setup := workload.Container{
		Name:              "setup",
		Role:              workload.Init,
		Resources:         workload.Resources{MilliCPU: 250, Quota: 25_000},
		RequestedMilliCPU: 250,
	}
	want := []workload.Pod{{
		Namespace:         "shop",
		Name:              "web-0",
		RuntimeHandler:    "kata",
		QoS:               config.Burstable,
		Labels:            map[string]string{"v": "1.10"},
		Annotations:       map[string]string{"corral.nri.io/pod": "rt"},
		Resources:         workload.Resources{MilliCPU: 1500, Quota: 200_000, MemoryLimit: 1 << 30},
		RequestedMilliCPU: 1500,
		Hugepages:         app.Hugepages,
		Containers: []workload.Container{
			setup,
			{Name: "proxy", Role: workload.Sidecar},
			app,
		},
	}}
	byHand := strings.NewReplacer("\n", "\r\n", "kind: Deployment", "Kind: deployment", "cpu", "CPU")
	for file, wrongCase := range map[string]int{file: 0, "\ufeff---\n" + byHand.Replace(file): 4} {
		got, notes, err := Parse("f", []byte(file))
		assert.OK(t, err)
		assert.Equal(t, "the pods", got, want)
		assert.Equal(t, "notes of keys in the wrong case", len(notes), wrongCase)
	}
}

func TestMisspeltKeys(t *testing.T) {
	deployment := func(spec string) string { return object("Deployment", "d", "spec: {"+spec+"}") }
	const lookalikes = "spec: {priorityClassName: a, resourceClaims: [], " +
		"containers: [{name: c, envFrom: [], resizePolicy: [], resources: {claims: []}}]}"
	for file, want := range map[string]string{
		deployment("template: {metadata: {annotation: {a: b}}, " + podSpec + "}"): `did you mean "annotations"?`,
		deployment("template: {metadata: {notes: a}, " + podSpec + "}"):           `unknown key "notes"`,
		deployment("replica: 2, " + template):                                     `did you mean "replicas"?`,
		"{Kind: Pod, metadata: {name: p}, " + podSpec + "}":                       `did you mean "kind"?`,
		object("Pod", "p", "spec: {containers: [{name: c, resource: {}}]}"):       `did you mean "resources"?`,
		withResources("limit: {cpu: 1}"):                                          `did you mean "limits"?`,
		withResources("limits: {cpus: 1}"):                                        `did you mean "cpu"?`,
		object("Pod", "p", lookalikes):                                            "",
	} {
		_, notes, err := Parse("f", []byte(file))
		assert.OK(t, err)
		if want == "" && len(notes) > 0 || want != "" && (len(notes) != 1 || !strings.Contains(notes[0], want)) {
			t.Errorf("%s has the notes %q, want %q", file, notes, want)
		}
	}
}

func TestKinds(t *testing.T) {
	const (
		jsonPod = `{
	"kind": "Pod",
	"metadata": {"generateName": "a-"},
	"spec": {"containers": [{"name": "c"}]}
}`
		jobsPod = "{kind: Pod, metadata: {name: x, ownerReferences: [{kind: Job, name: a}]}, " + podSpec + "}"
	)
	list := "kind: List\nitems:\n- " + object("Pod", "a", podSpec) + "\n- " + object("Service", "s", "spec: 1")
	job := object("Job", "a", "spec: {"+template+"}")
	cronJob := object("CronJob", "a", "spec: {jobTemplate: {spec: {parallelism: 2, "+template+"}}}")
	for _, c := range []struct{ file, pods, note string }{
		{file: jsonPod, pods: "a"},
		{file: object("ReplicaSet", "a", "spec: {replicas: 2, "+template+"}"), pods: "a-0 a-1"},
		{file: object("ReplicationController", "a", "spec: {"+template+"}"), pods: "a-0"},
		{file: object("StatefulSet", "a", "spec: {replicas: 0, "+template+"}"), note: "0 replicas"},
		{file: object("DaemonSet", "a", "spec: {"+template+"}"), pods: "a"},
		{file: object("Job", "a", "spec: {parallelism: 5, completions: 2, "+template+"}"), pods: "a-0 a-1"},
		{file: cronJob, pods: "a-0 a-1"},
		{file: list, pods: "a"},
		{file: "{kind: PodList, items: [{metadata: {name: a}, " + podSpec + "}]}", pods: "a"},
		{file: object("Deploymnet", "a", "spec: {}"), note: `did you mean "Deployment"?`},
		{file: jobsPod + "\n---\n" + job, pods: "a-0"},
	} {
		pods, notes, err := Parse("f", []byte(c.file))
		assert.OK(t, err)
		assert.Equal(t, c.file, names(pods), c.pods)
		if c.note == "" {
			assert.Equal(t, c.file+": the notes", notes, nil)
		} else {
			assert.Mentions(t, fmt.Errorf("%s", notes), c.note)
		}
	}
}

func TestQoS(t *testing.T) {
	const fixed = "resources: {limits: {cpu: 1, memory: 1Gi}}"
	for want, files := range map[config.QoS][]string{
		config.BestEffort: {
			withResources(""),
			withResources("requests: {cpu: 0}, limits: {hugepages-2Mi: 2Mi}"),
		},
		config.Burstable: {
			withResources("limits: {cpu: 1}"),
			withResources("requests: {cpu: 0}, limits: {cpu: 1, memory: 1Gi}"),
			object("Pod", "p", "spec: {containers: [{name: c, "+fixed+"}], initContainers: [{name: i}]}"),
		},
		config.Guaranteed: {
			withResources("requests: {cpu: 1000m}, limits: {cpu: 1, memory: 1Gi}"),
			object("Pod", "p", "spec: {containers: [{name: c}], "+fixed+"}"),
		},
	} {
		for _, file := range files {
			pods, _, err := Parse("f", []byte(file))
			assert.OK(t, err)
			assert.Equal(t, file, pods[0].QoS, want)
		}
	}
}

func TestContainersAreBoundedWithTheirReplicas(t *testing.T) {
	var containers []string
	for i := range 20 {
		containers = append(containers, fmt.Sprintf("{name: c%d}", i))
	}
	parse := func(replicas int) error {
		const spec = "spec: {replicas: %d, template: {spec: {containers: [%s]}}}"
		file := object("Deployment", "a", fmt.Sprintf(spec, replicas, strings.Join(containers, ",")))
		_, _, err := Parse("f", []byte(file))
		return err
	}
	assert.OK(t, parse(5000))
	assert.Mentions(t, parse(5001), `f: line 1: the Deployment "a" makes more than 100000 containers`)
}

func TestQuantities(t *testing.T) {
	for text, want := range map[string]int64{
		"2": 2000, "+.5": 500, "1.": 1000, "010": 10_000, "0.07": 70, "1500m": 1500, "100u": 1,
		"1e3": 1e6, "1E-2": 10, "2k": 2e6, "1.5Ki": 1_536_000,
		"": -1, "-1": -1, "m": -1, "1,5": -1, "1/2": -1, "0x10": -1,
		"1GB": -1, "1.2.3": -1, "1E": -1, "1e999999999": -1,
	} {
		if got, ok := quantity.Parse(text, 1000); ok != (want >= 0) || ok && got != want {
			t.Errorf("%q: got %d, %t; want %d", text, got, ok, want)
		}
	}
}

func TestBadManifests(t *testing.T) {
	const badCPU = "f: line 2: spec.containers[0].resources.limits.cpu: must be a quantity"
	pod := object("Pod", "a", podSpec)
	for file, want := range map[string]string{
		"pools: {}":                 "f: line 1: the object has no kind",
		"kind: Pod.":                `not a plain word; did you mean "Pod"?`,
		"hello":                     "must be a map",
		`kind: "\ud83d\udc69"`:      "write the character itself",
		"kind: Pod\nspec: [":        "f: line 3: not valid YAML",
		"kind: Pod\n" + podSpec:     "has no name",
		object("Job", "a", podSpec): "has no containers",
		pod + "\n---\n" + pod:       `f: line 3: the Pod "a" is already defined (f: line 1)`,

		object("Pod", "a", "spec: {containers: [{image: x}]}"):             "spec.containers[0]: has no name",
		object("Pod", "a", "spec: {containers: [{name: c}, {name: c}]}"):   "also named",
		object("Deployment", "a", "spec: {replicas: 10001, "+template+"}"): "more than 10000 pods",
		object("Deployment", "a", "spec: {replicas: -1, "+template+"}"):    "spec.replicas: must be a whole number",
		"\n" + withResources("limits: {cpu: two}"):                         badCPU,
		withResources("requests: {cpu: 2}, limits: {cpu: 1}"):              "more than the limit",
		withResources("limits: {hugepages-big: 1}"):                        "page size",
		"{kind: Pod, metadata: {name: a, annotations: {k: {pool: rt}}}}":   "put the value in quotes",
		strings.Repeat("#", MaxFileBytes+1):                                "larger than 8 MiB",
	} {
		if pods, _, err := Parse("f", []byte(file)); pods != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.100q:\ngot  %v\nwant %s", file, err, want)
		}
	}
}

func TestLoad(t *testing.T) {
	folder := t.TempDir()
	if _, _, err := Load([]string{folder}, nil, Options{}); err == nil {
		t.Error("accepted an empty folder")
	}
	for _, name := range []string{"b.YML", "a.json", "c.md", ".d.yaml"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(object("Pod", name, podSpec)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]string{
		folder:                           "a.json b.YML",
		filepath.Join(folder, "c.md"):    "c.md",
		"-":                              "piped",
		filepath.Join(folder, "missing"): "",
	} {
		pods, _, err := Load([]string{path}, strings.NewReader(object("Pod", "piped", podSpec)), Options{})
		if names(pods) != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", path, names(pods), err, want)
		}
	}
}

func TestExampleResolvesWithNoPoolFile(t *testing.T) {
	var counts []int
	for _, pod := range Example(Options{}) {
		for _, result := range all.Sources.ResolvePod(config.Default(), &pod, request.NodeFacts{}) {
			assert.OK(t, result.Err)
			counts = append(counts, result.Request.CPUs)
		}
	}
	assert.Equal(t, "exclusive CPUs", counts, []int{6, 0, 4, 0, 3, 0, 0, 0})
}

func FuzzParse(f *testing.F) {
	f.Add(string(example))
	f.Add("kind: List\nitems: [" + withResources("limits: {cpu: 1e1, hugepages-1Gi: 2Gi}") + "]")
	f.Fuzz(func(t *testing.T, file string) {
		pods, _, _ := Parse("f", []byte(file))
		for _, pod := range pods {
			if pod.Name == "" || pod.Namespace == "" || pod.QoS == "" || len(pod.Containers) == 0 {
				t.Fatalf("incomplete: %+v", pod)
			}
			for _, c := range pod.Containers {
				if c.Name == "" || c.MilliCPU < 0 || c.MemoryLimit < 0 {
					t.Fatalf("makes no sense: %+v", c)
				}
			}
		}
	})
}

func TestContainersRequestNoMoreThanTheirPod(t *testing.T) {
	const spec = "spec: {resources: {%s}, initContainers: [{name: i, resources: {requests: {cpu: 5}}}], " +
		"containers: [{name: a, resources: {requests: {cpu: 4}}}, {name: b, resources: {limits: {cpu: 2}}}]}"
	parse := func(resources string) error {
		_, _, err := Parse("f", []byte(object("Pod", "a", fmt.Sprintf(spec, resources))))
		return err
	}
	assert.OK(t, parse("requests: {cpu: 6}"), parse("limits: {cpu: 6}"), parse("limits: {memory: 1Gi}"))
	assert.Mentions(t, parse("requests: {cpu: 5}"), "spec.resources", "request is 5000m", "containers request 6000m")
	assert.Mentions(t, parse("limits: {cpu: 5}"), "limit is 5000m")
}
