package nodeconfig

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func resolve(t *testing.T, texts ...string) (map[string]Resolved, []string) {
	t.Helper()
	objects := make([]Object, len(texts))
	for i, text := range texts {
		assert.OK(t, yaml.Unmarshal([]byte(text), &objects[i]))
	}
	var nodes []*corev1.Node
	assert.OK(t, yaml.Unmarshal([]byte(`
- metadata: {name: worker-0}
- metadata: {name: worker-1, labels: {kubernetes.io/hostname: w1, node.kubernetes.io/instance-type: hoge}}
  status:
    addresses:
      - {type: ExternalIP, address: 192.0.2.9}
      - {type: InternalIP, address: "2001:db8::1"}
      - {type: InternalIP, address: 198.51.100.7}
`), &nodes))
	return Resolve(objects, nodes)
}

func TestSamples(t *testing.T) {
	for file, node := range map[string]string{"nodeconfig": "worker-0", "nodeconfigtemplate": "worker-1"} {
		all, _ := resolve(t, string(assert.Sample(t, "wao/node_v1beta1_"+file+".yaml")))
		got := all[node]
		every, err := got.MetricsCollector.InletTemp.Interval()
		assert.OK(t, err)
		assert.Equal(t, "nodes", len(all), 1)
		assert.Equal(t, "interval", every, 10*time.Second)
		assert.Equal(t, "problem", got.Problem, "")
		assert.Equal(t, "Secret", got.MetricsCollector.InletTemp.BasicAuthSecret.Name, "worker-0-redfish-basicauth")
		assert.Equal(t, "sensor", got.MetricsCollector.DeltaP.Type, PressureAPI)
		assert.Equal(t, "predictor", got.Predictor.PowerConsumption.Type, V2)
	}
}

func TestTemplates(t *testing.T) {
	all, _ := resolve(t, `
spec:
  nodeSelector: {}
  template:
    predictor:
      responseTime:
        type: V2InferenceProtocol
        endpoint: "http://{{ .Hostname }}/{{ .IPv4.Address }}/{{ add .IPv4.Octet3 10 }}/{{.App}}"
        basicAuthSecret: {name: "s-{{ .IPv4.Octet4 }}"}`)
	for node, want := range map[string][]string{
		"worker-0": {"http://undefined.example.com/x.x.x.x/10/{{.App}}", "s-x"},
		"worker-1": {"http://w1/198.51.100.7/110/{{.App}}", "s-7"},
	} {
		got := all[node].Predictor.ResponseTime
		assert.Equal(t, node, []string{got.URL, got.BasicAuthSecret.Name}, want)
	}
}

func TestPrecedence(t *testing.T) {
	const spec = "metricsCollector: {inletTemp: {type: Fake, endpoint: "
	all, problems := resolve(t,
		`{metadata: {ownerReferences: [{kind: NodeConfigTemplate}]}, spec: {nodeName: worker-1, `+spec+`derived}}}}`,
		`spec: {nodeName: worker-0, `+spec+`first}}}`,
		`spec: {nodeName: worker-0, `+spec+`second}}}`,
		`spec: {nodeName: gone, `+spec+`gone}}}`,
		`spec: {nodeSelector: {matchExpressions: [{key: a, operator: Near}]}, template: {`+spec+`bad}}}}`,
		`spec: {template: {`+spec+`template}}}}`)
	got := map[string]string{}
	for node, r := range all {
		got[node] = r.MetricsCollector.InletTemp.URL
	}
	assert.Equal(t, "objects", got, map[string]string{"worker-0": "first", "worker-1": "template"})
	assert.Equal(t, "problems", len(problems), 4)
	for i, words := range []string{"a template owns", "comes first", `no node "gone"`, "nodeSelector"} {
		assert.Mentions(t, errors.New(problems[i]), words)
	}
	_, problems = resolve(t, `{metadata: {name: rack}, spec: {nodeSelector: {matchLabels: {a: b}}, template: {}}}`)
	assert.Mentions(t, errors.New(strings.Join(problems, "")), "NodeConfigTemplate rack", "selects no node")
}

func TestProblems(t *testing.T) {
	inletAt := func(endpoint string) string {
		return "metricsCollector: {inletTemp: {type: Redfish, endpoint: '" + endpoint + "'}}"
	}
	for spec, problem := range map[string]string{
		inletAt(`{{ env "HOME" }}`):                   `"env" not defined`,
		inletAt(`{{ expandenv "$HOME" }}`):            `"expandenv" not defined`,
		inletAt("http://{{ .Rack }}"):                 "Rack",
		inletAt("bmc.example"):                        "inletTemp: the endpoint must be",
		"metricsCollector: {deltaP: {type: Redfish}}": "deltaP: the type must be DifferentialPressureAPI",

		"metricsCollector: {deltaP: {type: Fake, fetchInterval: often}}": "fetchInterval",
		"predictor: {powerConsumption: {type: Fake}}":                    "inletTemp: the type",
	} {
		all, _ := resolve(t, `{metadata: {name: rack}, spec: {template: {`+spec+`}}}`)
		assert.Mentions(t, errors.New(all["worker-0"].Problem), "NodeConfigTemplate rack", problem)
	}
}
