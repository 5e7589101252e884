package wao

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/kube/extender/wao/source"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func parse[T any](t testing.TB, text string) *T {
	t.Helper()
	value := new(T)
	assert.OK(t, yaml.Unmarshal([]byte(text), value))
	return value
}

func TestDefaultArgs(t *testing.T) {
	want := Args{
		MetricsCacheTTL:        30 * time.Second,
		PredictorCacheTTL:      30 * time.Minute,
		PodUsageAssumption:     0.5,
		CPUUsageFormat:         Raw,
		WeightPowerConsumption: 1,
		WeightResponseTime:     1,
		Namespace:              "wao-system",
	}
	for _, text := range []string{"", "{}", "null", "---\n# nothing\n", "---\n---\n{}\n---\n", "metricsCacheTTL: 0s"} {
		got, err := ParseArgs([]byte(text))
		assert.OK(t, err)
		assert.Equal(t, text, got, want)
	}
}

func TestWAOsArgsFromAnyEditor(t *testing.T) {
	const text = `---
apiVersion: kubescheduler.config.k8s.io/v1
kind: MinimizePowerArgs
metricsCacheTTL: 15s
podUsageAssumption: 0
cpuUsageFormat: Percent
weightPowerConsumption: 0
weightResponseTime: 2
---
`
	want := Args{
		APIVersion:         "kubescheduler.config.k8s.io/v1",
		Kind:               "MinimizePowerArgs",
		MetricsCacheTTL:    15 * time.Second,
		PredictorCacheTTL:  30 * time.Minute,
		CPUUsageFormat:     Percent,
		WeightResponseTime: 2,
		Namespace:          "wao-system",
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	assert.OK(t, err)
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	assert.OK(t, err)
	for name, encoded := range map[string]string{
		"plain":                      text,
		"a byte order mark and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":                     utf16,
		"JSON":                       string(asJSON),
	} {
		got, err := ParseArgs([]byte(encoded))
		assert.OK(t, err)
		assert.Equal(t, name, got, want)
	}
}

func TestBadArgs(t *testing.T) {
	for text, word := range map[string]string{
		"speed: 1":                                 "speed",
		"apiVersion: v1":                           "apiVersion",
		"credentialHosts: a.example":               "must be a list",
		"credentialHosts: [a.example, '*']":        "entry 2 of credentialHosts",
		"kind: Pod":                                "kind",
		"metricsCacheTTL: -1s":                     "metricsCacheTTL",
		"metricsCacheTTL: 30":                      "30",
		"predictorCacheTTL: soon":                  "soon",
		"podUsageAssumption: 1.1":                  "podUsageAssumption",
		"podUsageAssumption: .nan":                 "podUsageAssumption",
		"cpuUsageFormat: raw":                      "Raw or Percent",
		"weightResponseTime: -1":                   "weightResponseTime",
		"weightResponseTime: 0.5":                  "weightResponseTime",
		"weightResponseTime: 4294967297":           "4294967297",
		"namespace: a/b":                           "namespace",
		"{namespace: a, namespace: b}":             "already defined",
		"{caFile: a, insecureSkipTLSVerify: true}": "not both",
		"{}\n---\n{}":                              "one YAML document",
		"[":                                        "bad power arguments",
	} {
		_, err := ParseArgs([]byte(text))
		assert.Mentions(t, err, word)
	}
}

func TestNormalise(t *testing.T) {
	for values, want := range map[[3]float64][]int64{
		{0, 50, 100}:      {100, 60, 20},
		{33, 33, 33}:      {20, 20, 20},
		{0.2, 0.5, 0.9}:   {100, 66, 20},
		{-5, 0, 1e9}:      {100, 100, 20},
		{3, 3 + 1e-12, 3}: {20, 20, 20},
	} {
		assert.Equal(t, "scores", normalise([]cost{costOf(values[0]), costOf(values[1]), costOf(values[2])}), want)
	}
	assert.Equal(t, "special results", normalise([]cost{failed, overcommitted}), []int64{0, 1})
}

func TestWeights(t *testing.T) {
	assert.Equal(t, "merged evenly", weights{1, 1}.merge(74, 100), 87)
	assert.Equal(t, "merged for power", weights{3, 1}.merge(74, 100), 80)
	const (
		power    = "weight-power-consumption"
		response = "weight-response-time"
	)
	for _, c := range []struct {
		annotations map[string]string
		want        weights
	}{
		{map[string]string{"wao.bitmedia.co.jp/" + power: "7"}, weights{7, 3}},
		{map[string]string{"waok8s.github.io/" + response: "0", oldPrefix + response: "9"}, weights{2, 0}},
		{map[string]string{prefix + response: "-1", prefix + power: "x"}, weights{2, 3}},
		{map[string]string{prefix + response: "0", prefix + power: "0"}, weights{2, 3}},
		{map[string]string{prefix + response: "9223372036854775807"}, weights{2, 3}},
	} {
		var pod corev1.Pod
		pod.Annotations = c.annotations
		assert.Equal(t, fmt.Sprint(c.annotations), weights{2, 3}.of(&pod), c.want)
	}
}

func runningStatus(t testing.TB) corev1.PodStatus {
	return *parse[corev1.PodStatus](t, `
phase: Running
containerStatuses: [{state: {running: {startedAt: "2020-01-01T00:00:00Z"}}}]`)
}

func TestDemand(t *testing.T) {
	pod := parse[corev1.Pod](t, `spec:
  overhead: {cpu: 1m}
  initContainers: [{resources: {requests: {cpu: 8}}}, {restartPolicy: Always, resources: {requests: {cpu: 20m}}}]
  containers:
    - resources: {requests: {cpu: 0}, limits: {cpu: 300m}}
    - resources: {requests: {cpu: 4}, limits: {cpu: 9}}`)
	assert.Equal(t, "demand", demand(pod), 4321)
	podLevel := parse[corev1.Pod](t, "spec: {resources: {requests: {cpu: 2}}, containers: [{}]}")
	assert.Equal(t, "a pod's own request", demand(podLevel), 2000)

	pod.Status = runningStatus(t)
	pods := []*corev1.Pod{pod}
	assert.Equal(t, "started since the measurement", unmeasured(pods, started(pod).Add(-time.Second)), 4321)
	assert.Equal(t, "started before it", unmeasured(pods, started(pod).Add(time.Second)), 0)

	strict := Scorer{args: Args{RequireCPURequest: true}}
	assert.OK(t, strict.Refuse(pod))
	assert.OK(t, new(Scorer).Refuse(new(corev1.Pod)))
	assert.Mentions(t, strict.Refuse(new(corev1.Pod)), "CPU request")
}

func TestReadingGoesStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r reading[int]
		begun := time.Now()
		when := schedule{what: "a sensor", every: 15 * time.Second, timeout: 14 * time.Second}
		go r.poll(t.Context(), when, func(ctx context.Context) (int, error) {
			if time.Since(begun) > 0 {
				<-ctx.Done()
			}
			return 1, ctx.Err()
		})
		for _, want := range []bool{true, false} {
			time.Sleep(59 * time.Second)
			_, fresh := r.get(time.Now())
			assert.Equal(t, "fresh", fresh, want)
		}
	})
}

func TestBackoff(t *testing.T) {
	var v server
	now := time.Now()
	v.record(now, errors.New("status 404"))
	assert.OK(t, v.resting(now))
	for _, seconds := range []time.Duration{1, 3, 7, 15, 31, 60, 60} {
		v.record(now, source.ErrNoAnswer)
		v.record(now, source.ErrNoAnswer)
		assert.Mentions(t, v.resting(now), "no answer")
		assert.Equal(t, "pause", v.retry.Sub(now), seconds*time.Second)
		now = v.retry
	}
	v.record(now, nil)
	assert.OK(t, v.resting(now))
}

func TestScoresFitAnExtender(t *testing.T) {
	for points, want := range map[int64]int64{0: 0, 1: 1, 20: 2, 74: 7, 99: 9, 100: 10} {
		assert.Equal(t, fmt.Sprint(points), scoreOf(points), want)
	}
}

func TestNoOriginWinsByReportingLess(t *testing.T) {
	for _, share := range []float64{0.1, 0.6, 1, 5} {
		got := normalise(level([]draw{
			{cost: costOf(10), origin: fromBMC},
			{cost: costOf(30), origin: fromBMC},
			{cost: costOf(10 * share), origin: fromRAPL},
			{cost: costOf(30 * share), origin: fromRAPL},
			{cost: costOf(share), origin: guessed},
			{cost: 0, origin: fromModel},
			{cost: failed, origin: fromBMC},
			{cost: overcommitted},
		}))
		assert.Equal(t, fmt.Sprint("a share of ", share), got, []int64{100, 20, 100, 20, 60, 60, 0, 1})
	}
}

func TestProfileStaysWithinAStep(t *testing.T) {
	var values [sampleCount]float64
	for i := sampleCount / 2; i < sampleCount; i++ {
		values[i] = 50
	}
	p := profileOf(values)
	for i := range 1000 {
		from := p.at(float64(i) / 1000)
		to := p.at(float64(i+1) / 1000)
		if from < -1e-9 || to < from-1e-9 || to > 50+1e-9 {
			t.Fatalf("at %d thousandths, the profile goes from %v to %v", i, from, to)
		}
	}
}

func TestTwoDigits(t *testing.T) {
	for x, want := range map[float64]float64{0: 0, 0.001: 0, 0.204: 0.2, 7.46: 7.5, -12.4: -12, 123: 120} {
		assert.Equal(t, fmt.Sprint(x), twoDigits(x), want)
	}
}
