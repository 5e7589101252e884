package native

import (
	"fmt"
	"strings"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const poolFile = `pools:
  RT: {type: exclusive, allowUnrequested: true}
  web: {type: shared}
rules:
  - {match: {qos: Guaranteed}, use: exclusive}
  - {match: {namespaces: [a, b], labels: {tier: ""}}, use: web}
  - {match: {container: poller, runtimeHandler: runc}, use: {pool: rt, cpus: 1}}
  - {match: {namespaces: c, wholeCPUs: false}, use: web}
  - {match: {namespaces: d}, use: {pool: exclusive, cpus: 2}}
`

const (
	appKey    = ContainerPrefix + "app"
	byAppKey  = " by annotation " + appKey
	byPodKey  = " by annotation " + PodKey
	byDefault = "shared by the default"
)

type text = map[string]string

var resolver = request.Resolver{Source}

func pools(t testing.TB) *config.Config {
	t.Helper()
	cfg, problems := config.Parse([]byte(poolFile))
	assert.Equal(t, "the problems", problems, nil)
	return cfg
}

// subject is a container and what it has of its pod.
type subject struct {
	namespace, container, handler string
	qos                           config.QoS
	labels, annotations           text
	milliCPU                      int64
}

func (s subject) pod() *workload.Pod {
	return &workload.Pod{
		Namespace:      s.namespace,
		RuntimeHandler: s.handler,
		QoS:            s.qos,
		Labels:         s.labels,
		Annotations:    s.annotations,
		Containers:     []workload.Container{{Name: s.container, Resources: workload.Resources{MilliCPU: s.milliCPU}}},
	}
}

// app has annotations by pairs of key and value, and one of another domain that starts as corral's does.
func app(milliCPU int64, pairs ...string) subject {
	s := subject{container: "app", milliCPU: milliCPU, annotations: text{"corral.nri.io.example/pod": "x"}}
	for i := 0; i < len(pairs); i += 2 {
		s.annotations[pairs[i]] = pairs[i+1]
	}
	return s
}

func resolve(cfg *config.Config, s subject) request.Result {
	return resolver.ResolvePod(cfg, s.pod(), request.NodeFacts{})[0]
}

func describe(result request.Result) string {
	if result.Err != nil {
		return "refused: " + result.Err.Error()
	}
	return fmt.Sprintf("%v by %s", result.Request.Placement, result.Origin.Text)
}

type example struct {
	name    string
	subject subject
	want    string
}

func check(t *testing.T, examples []example) {
	t.Helper()
	cfg := pools(t)
	for _, e := range examples {
		assert.Equal(t, e.name, describe(resolve(cfg, e.subject)), e.want)
	}
}

func TestAnnotations(t *testing.T) {
	const capitals = "Corral.nri.io/Container.App"
	check(t, []example{
		{"nothing", app(2000), byDefault},
		{"own key", app(2000, appKey, "exclusive"), "{pool: exclusive, cpus: 2}" + byAppKey},
		{"own key beats a bad pod key", app(2000, appKey, "web", PodKey, "{"), "web" + byAppKey},
		{"another container's bad value", app(2000, ContainerPrefix+"db", "{"), byDefault},
		{
			"letter case",
			app(1000, capitals, "{pool: rt, shared: WEB}"),
			"{pool: RT, cpus: 1, shared: web} by annotation " + capitals,
		},
		{"lower case wins", app(1000, capitals, "rt", appKey, "web"), "web" + byAppKey},
		{"pod key", app(3000, PodKey, "exclusive"), "{pool: exclusive, cpus: 3}" + byPodKey},
		{"pod key passes over a sidecar", app(100, PodKey, "{pool: rt, cpus: 2}"), byDefault},
		{"shared pod key takes a sidecar", app(100, PodKey, "web"), "web" + byPodKey},
		{"fewer than requested", app(1500, appKey, "{pool: exclusive, cpus: 1}"), "{pool: exclusive, cpus: 1}" + byAppKey},
		{"unrequested", app(0, appKey, "{pool: rt, cpus: 4}"), "{pool: RT, cpus: 4}" + byAppKey},
	})
}

func TestRules(t *testing.T) {
	tier := text{"tier": ""}
	check(t, []example{
		{
			"first rule",
			subject{qos: config.Guaranteed, milliCPU: 2000, namespace: "b", labels: tier},
			"{pool: exclusive, cpus: 2} by rule on line 5",
		},
		{
			"rule without a count",
			subject{qos: config.Guaranteed, milliCPU: 1500, namespace: "b", labels: tier},
			"web by rule on line 6",
		},
		{"sidecar takes a rule", subject{namespace: "c", annotations: text{PodKey: "rt"}}, "web by rule on line 8"},
		{"missing label", subject{namespace: "b"}, byDefault},
		{"other label value", subject{namespace: "b", labels: text{"tier": "x"}}, byDefault},
		{"whole CPUs", subject{namespace: "c", milliCPU: 1000}, byDefault},
		{"rule with a count", subject{container: "poller", handler: "runc"}, "{pool: RT, cpus: 1} by rule on line 7"},
		{"other handler", subject{container: "poller"}, byDefault},
		{"other container", subject{handler: "runc"}, byDefault},
		{"not written for gVisor", subject{qos: config.Guaranteed, milliCPU: 2000, handler: "runsc"}, byDefault},
	})
}

func TestRefusals(t *testing.T) {
	const notWhole = "refused: annotation " + appKey + `: the pool "exclusive" needs a whole number of CPUs, `
	const unknown = "refused: unknown annotation "
	check(t, []example{
		{
			"1500m by name",
			app(1500, appKey, "exclusive"),
			notWhole + "and the container requests 1500m; set resources.requests.cpu to 2, or write {pool: exclusive, cpus: 1}",
		},
		{
			"no request",
			app(0, appKey, "exclusive"),
			notWhole + "and the container requests none; set resources.requests.cpu to 1",
		},
		{
			"above the request",
			subject{namespace: "d", milliCPU: 1000},
			"refused: rule on line 9: cpus: 2 is more than the container requests (1); " +
				`set resources.requests.cpu to 2, or give the pool "exclusive" allowUnrequested: true`,
		},
		{
			"bad pod value",
			app(100, PodKey, "wbe"),
			`refused: annotation corral.nri.io/pod: unknown pool "wbe"; did you mean "web"?`,
		},
		{
			"misspelt pod",
			app(0, "corral.nri.io/pods", "web"),
			unknown + `"corral.nri.io/pods"; did you mean "corral.nri.io/pod"?`,
		},
		{
			"misspelt container",
			app(0, "corral.nri.io/containers.db", "web"),
			unknown + `"corral.nri.io/containers.db"; did you mean "corral.nri.io/container.db"?`,
		},
		{
			"no name",
			app(0, ContainerPrefix, "web"),
			unknown + `"corral.nri.io/container."; did you mean "corral.nri.io/container.app"?`,
		},
		{
			"bare domain",
			app(0, "corral.nri.io", "web"),
			unknown + `"corral.nri.io"; write "corral.nri.io/pod" or "corral.nri.io/container.app"`,
		},
	})
}

func TestLongValueRefusesOnlyItsContainer(t *testing.T) {
	cfg := pools(t)
	s := app(0, PodKey, "web", appKey, strings.Repeat("x", 1<<18))
	assert.Mentions(t, resolve(cfg, s).Err, appKey, "longer than 1024 bytes")
	s.container = "db"
	assert.Equal(t, "another container", describe(resolve(cfg, s)), "web"+byPodKey)
}

func TestOwn(t *testing.T) {
	assert.Equal(t, "without any", Own(app(0).annotations), nil)
	assert.Equal(t, "with one", Own(app(0, PodKey, "web").annotations), text{PodKey: "web"})
}

func TestProcesses(t *testing.T) {
	const key = ProcessesPrefix + "app"
	const pinnedAndNot = "[{command: [a, -v], cpus: 2}, {command: [b]}]"
	cfg := pools(t)
	pod := app(3000, appKey, "exclusive", key, pinnedAndNot).pod()
	in := request.Input{Config: cfg, Pod: resolver.Read(cfg, pod), Container: &pod.Containers[0]}
	resolved, err := request.Resolve(in)
	assert.OK(t, err)
	launch, err := resolver.ReadLaunches(cfg, pod).Of(in, &resolved)
	assert.OK(t, err)
	var got []string
	for _, p := range launch.Processes {
		got = append(got, fmt.Sprint(p.Command, " ", p.Count))
	}
	assert.Equal(t, "the processes", got, []string{"[a -v] 2", "[b] 0"})

	assert.OK(t, resolve(cfg, app(2000, appKey, "{pool: exclusive, shared: web}", key, pinnedAndNot)).Err)
	for list, want := range (text{
		pinnedAndNot:                "no CPU is left",
		"[{command: [a], cpus: 3}]": "need 3 exclusive CPUs, and the container asks for 2",
		"[{cpus: 1}]":               "has no command",
		"[]":                        "lists no process",
	}) {
		assert.Mentions(t, resolve(cfg, app(2000, appKey, "exclusive", key, list)).Err, key, want)
	}
}

func TestStrays(t *testing.T) {
	for key, want := range map[string]request.Finding{
		ContainerPrefix + "ap":       {Kind: request.Misspelt, Message: `does nothing; did you mean "app"?`},
		ProcessesPrefix + "injected": {Kind: request.Stray, Message: "names no container of the pod"},
		"coral.nri.io/Pod":           {Kind: request.Misspelt, Message: `did you mean "corral.nri.io/pod"?`},
	} {
		findings := resolver.Check(config.Default(), app(0, key, "web", ContainerPrefix+"APP", "web").pod())
		if len(findings) != 1 || !strings.Contains(findings[0].Message, want.Message) {
			t.Fatalf("%s: got %+v, want %q", key, findings, want.Message)
		}
		assert.Equal(t, "the key", findings[0].Key, key)
		assert.Equal(t, "the kind of "+key, findings[0].Kind, want.Kind)
	}
}

// withStrays returns a pod of so many containers, and as many keys that name none of them.
func withStrays(count int) *workload.Pod {
	pod := &workload.Pod{Annotations: text{}}
	for i := range count {
		pod.Containers = append(pod.Containers, workload.Container{Name: fmt.Sprintf("container-%04d", i)})
		pod.Annotations[fmt.Sprintf("%sstray-%04d", ContainerPrefix, i)] = "web"
	}
	return pod
}

func TestOnlyTheFirstStraysAreExplained(t *testing.T) {
	findings := resolver.Check(config.Default(), withStrays(1000))
	assert.Equal(t, "the number of findings", len(findings), maxStrays)
	for i, finding := range findings {
		assert.Equal(t, "the key", finding.Key, fmt.Sprintf("%sstray-%04d", ContainerPrefix, i))
	}
}

func FuzzAnnotation(f *testing.F) {
	f.Add(appKey, "{pool: rt, cpus: 2}", int64(1500))
	f.Add(PodKey, "exclusive"+strings.Repeat(" ", 2000), int64(2000))
	f.Add("corral.nri.io/containers."+strings.Repeat("x", 2000), "web", int64(0))
	cfg := pools(f)
	f.Fuzz(func(t *testing.T, key, value string, milliCPU int64) {
		result := resolve(cfg, app(milliCPU, key, value))
		if result.Err == nil && isExclusive(cfg, result.Request.Placement) != result.Exclusive() {
			t.Errorf("the count does not suit the pool: %v", result.Request.Placement)
		}
		if size := len(describe(result)); size > 4096 {
			t.Errorf("a message of %d bytes", size)
		}
	})
}

func BenchmarkResolve(b *testing.B) {
	cfg := pools(b)
	for name, s := range map[string]subject{
		"name": app(2000, appKey, "exclusive"),
		"map":  app(2000, appKey, "{pool: exclusive, numa: single}"),
		"rule": {namespace: "d", milliCPU: 2000},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				assert.OK(b, resolve(cfg, s).Err)
			}
		})
	}
}

func BenchmarkStrays(b *testing.B) {
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			pod := withStrays(count)
			for b.Loop() {
				resolver.Check(config.Default(), pod)
			}
		})
	}
}
