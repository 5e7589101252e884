package wao

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/simulate/curve"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

// WAO's example has no NodeConfig for e, which here would give it a curve. Its model is missing instead.
func TestWorkedExample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]int{"a": 16, "b": 32, "c": 8, "d": 8, "e": 8})
		w.use(map[string]int{"a": 3, "b": 8, "c": 2, "d": 7, "e": 1})
		w.pods["a"] = []*corev1.Pod{asking(t, "2", "")}
		for name, m := range map[string][3]float64{"a": {100, 1, 5}, "b": {150, 1.5, 50}, "c": {60, 0.75, 50}} {
			w.model(name+"/versions/v1", func(in []float64) float64 {
				assert.Equal(t, "sensors", in[1:], []float64{22, 0.2})
				return m[0] + m[1]*in[0]
			})
			w.model("shop-"+name, func([]float64) float64 { return m[2] })
			w.put("/api/sensor/by_nodename/"+name, "sensor: [{pressure: 0.2}]")
		}
		w.put("/api/sensor/by_nodename/e", "sensor: [{pressure: 0.2}]")
		w.put("/redfish/v1/Chassis/1/Sensors/128L0", "{Name: Ambient Temp, Reading: 22}")
		const template = `
items:
  - spec:
      template:
        metricsCollector:
          inletTemp: {type: Redfish, endpoint: "$URL", basicAuthSecret: {name: login}}
          deltaP: {type: DifferentialPressureAPI, endpoint: "$URL"}
        predictor:
          powerConsumption: {type: V2InferenceProtocol, endpoint: "$URL/v2/models/{{.Hostname}}/versions/v1/infer"}
          %s`
		w.put(templatesPath, fmt.Sprintf(template, ""))
		s := w.start("cpuUsageFormat: Percent\n" + trustLab)
		pod := asking(t, "2", "labels: {app: other, app.kubernetes.io/name: shop}")
		settles(t, s, pod, "a b c d e unknown", 74, 100, 20, 1, 0, 0)
		settles(t, s, pod, "c b a", 20, 100, 74)
		assert.Equal(t, "predictions, each made once", w.predictions.Load(), 3*sampleCount)
		assert.Equal(t, "scores", s.Score(t.Context(), pod, strings.Fields("a b c d e")), []int64{7, 10, 2, 1, 0})

		const perApp = `{type: V2InferenceProtocol, endpoint: "$URL/v2/models/{{.App}}-{{.Hostname}}/infer"}`
		w.put(templatesPath, fmt.Sprintf(template, "responseTime: "+perApp))
		settles(t, s, pod, "a b c d e", 87, 60, 20, 1, 0)
		pod.Annotations = map[string]string{oldPrefix + "weight-power-consumption": "3"}
		settles(t, s, pod, "a b c d e", 80, 80, 20, 1, 0)
	})
}

func TestCurvesNeedNoCRDAndNoMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]int{"static": 8, "larger": 64, "frugal": 8, "hungry": 8, "full": 8})
		w.curves["frugal"] = line(50, 0.1)
		w.curves["hungry"] = line(50, 0.3)
		running := asking(t, "14", "")
		running.Status = runningStatus(t)
		w.pods["full"] = []*corev1.Pod{running}
		s := w.start("")
		pod := asking(t, "2", "")
		settles(t, s, pod, "static larger frugal hungry full", 60, 60, 100, 20, 1)
		settles(t, s, asking(t, "1", ""), "full", 20)
		w.pods["full"][0] = asking(t, "12", "")
		settles(t, s, pod, "full", 20)
		assert.Equal(t, "lines in the log", len(w.logged("")), 1)
		assert.Equal(t, "lines on the guess", len(w.logged("all the same")), 1)

		w.predictWith("static", "powerConsumption: {type: Psychic}")
		settles(t, s, pod, "static larger", 0, 20)
		w.predictWith("static", "powerConsumptionEndpointProvider: {type: Fake}")
		settles(t, s, pod, "static larger", 20, 20)
		w.predictWith("static", "powerConsumption: {type: Psychic}")
		settles(t, s, pod, "static larger", 0, 20)
		w.pages.Delete(configsPath)
		settles(t, s, pod, "static larger", 20, 20)
	})
}

func TestMissingMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]int{"a": 8, "b": 8})
		w.use(map[string]int{"a": 1})
		s := w.scorer("")
		assert.Equal(t, "before any list", s.Score(t.Context(), asking(t, "1", ""), []string{"a", "b"}), []int64{0, 0})
		s.start()
		settles(t, s, asking(t, "1", ""), "a b", 20, 0)
		assert.Equal(t, "lines", len(w.logged("gives no CPU use")), 1)
	})
}

func TestDiscoveryAndSecrets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]int{"a": 8, "b": 8})
		w.put("/redfish/v1/Systems", `Members: [{"@odata.id": /redfish/v1/Systems/1}]`)
		w.put("/redfish/v1/Systems/1/MachineLearningModel",
			`PowerConsumptionModel: {Type: V2InferenceProtocol, Url: "$URL", Name: found, Version: v1}`)
		w.HandleFunc("POST /v2/models/found/versions/v1/infer", func(out http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			assert.Equal(t, "password", password, "hunter2")
			fmt.Fprint(out, `{"outputs": [{"data": [100]}]}`)
		})
		item := func(node, secret string) string {
			return fmt.Sprintf(`
  - spec:
      nodeName: %s
      %s
      predictor:
        powerConsumption: {type: "", endpoint: "", basicAuthSecret: {name: %s}}
        powerConsumptionEndpointProvider: {type: Redfish, endpoint: "$URL", basicAuthSecret: {name: login}}`,
				node, fakeSensors, secret)
		}
		w.put(configsPath, "items:"+item("a", "login")+item("b", "missing"))
		s := w.start(trustLab)
		time.Sleep(time.Minute)
		settles(t, s, asking(t, "1", ""), "a b", 20, 0)
		assert.Equal(t, "lines on the Secret", len(w.logged(`Secret "missing"`)), 1)
		assert.Equal(t, "lines with the password", len(w.logged("hunter2")), 0)
	})
}

func TestLearnsFromRedfish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]int{"a": 10, "b": 10, "silent": 10})
		w.curves["a"] = line(100, 0.01) // the BMC's word goes first
		w.put("/redfish/v1/Chassis", `Members: [{"@odata.id": /redfish/v1/Chassis/1}]`)
		s := w.scorer(trustLab)
		m := &meter{scorer: s, node: "a"}
		var learnt *curve.Curve
		for i := range 200 {
			cpus := int64(i % 11)
			s.usages.set(usages{"a": {1000 * cpus, time.Unix(int64(i), 0)}, "b": {}, "silent": {}}, time.Hour)
			w.put("/redfish/v1/Chassis/1/Power", fmt.Sprintf("PowerControl: [{PowerConsumedWatts: %d}]", 100+20*cpus))
			var err error
			learnt, err = m.learn(t.Context(), s.keys.anonymous.As("admin", "hunter2"), worldURL)
			assert.OK(t, err)
		}
		if learnt == nil || learnt.Watts(0.5) < 195 || learnt.Watts(0.5) > 205 {
			t.Fatalf("learnt %+v, want about 200 W at half load", learnt)
		}
		taught := &site{metered: true}
		taught.learnt.set(learnt, time.Hour)
		frugal := &site{metered: true}
		frugal.learnt.set(line(100, 1), time.Hour)
		s.sites.Store(&map[string]*site{"a": taught, "b": frugal, "silent": {metered: true}})
		scores := s.Score(t.Context(), asking(t, "1", ""), []string{"a", "b", "silent"})
		assert.Equal(t, "scores", scores, []int64{2, 10, 0})
	})
}

func TestBMCWithoutMeter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]int{"a": 8, "locked": 8})
		w.put("/redfish/v1/Chassis", "Members: []")
		w.put(configsPath, `
items:
  - spec:
      nodeName: locked
      metricsCollector: {inletTemp: {type: Redfish, endpoint: "$URL"}}
  - spec:
      nodeName: a
      metricsCollector: {inletTemp: {type: Redfish, endpoint: "$URL", basicAuthSecret: {name: login}}}`)
		settles(t, w.start(trustLab), asking(t, "1", ""), "a locked", 20, 0)
	})
}

// BenchmarkScore has 30 pods a node, one of them pending, and a learnt curve on every other node.
func BenchmarkScore(b *testing.B) {
	const nodes = 5000
	cpus := map[string]int{}
	measured := usages{}
	for i := range nodes {
		cpus[fmt.Sprint("node-", i)] = 32 << (i % 3)
	}
	w := newWorld(b, cpus)
	names := slices.Sorted(maps.Keys(cpus))
	pod := asking(b, "500m", "")
	running := pod.DeepCopy()
	running.Status = runningStatus(b)
	for i, name := range names {
		measured[name] = usage{int64(i), time.Now()}
		w.pods[name] = []*corev1.Pod{pod.DeepCopy()}
		for range 29 {
			w.pods[name] = append(w.pods[name], running.DeepCopy())
		}
		if i%2 == 0 {
			w.curves[name] = line(100, float64(1+i%7))
		}
	}
	s := w.scorer("")
	for name, all := range map[string]usages{"metrics": measured, "no-metrics": nil} {
		b.Run(name, func(b *testing.B) {
			s.usages.set(all, time.Hour)
			b.ReportAllocs()
			for b.Loop() {
				assert.Equal(b, "the lowest score", slices.Min(s.Score(b.Context(), pod, names)), 2)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/nodes, "ns/node")
		})
	}
}

func TestUselessWeightIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]int{"a": 8})
		s := w.start("")
		settles(t, s, asking(t, "1", ""), "a", 20)
		assert.Equal(t, "lines for the default", len(w.logged("has no effect")), 0)
		for range 2 {
			settles(t, s, asking(t, "1", "annotations: {"+prefix+"weight-response-time: '5'}"), "a", 20)
		}
		assert.Equal(t, "lines", len(w.logged("has no effect")), 1)
	})
}

func TestRefusedListIsLoggedAndRarelyRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]int{"a": 8})
		var allowed atomic.Bool
		w.HandleFunc("GET "+configsPath, func(out http.ResponseWriter, r *http.Request) {
			if !allowed.Load() {
				out.WriteHeader(http.StatusForbidden)
				return
			}
			w.servePage(out, r)
		})
		w.predictWith("a", "powerConsumption: {type: Psychic}")
		s := w.start("")
		time.Sleep(time.Hour)
		assert.Equal(t, "lines", len(w.logged("set power.nodeConfigs")), 1)
		assert.Equal(t, "refused lists in an hour", w.callsOf(configsPath).Load(), 15)
		assert.Equal(t, "lists of a missing kind", w.callsOf(templatesPath).Load(), 15)
		allowed.Store(true)
		settles(t, s, asking(t, "1", ""), "a", 0)
	})
}

func TestRefusedLoginWaitsForANewSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]int{"a": 8})
		w.setPassword("swordfish", "1")
		w.put("/redfish/v1/Chassis", "Members: []")
		w.put(configsPath, `
items:
  - spec:
      nodeName: a
      metricsCollector: {inletTemp: {type: Redfish, endpoint: "$URL", basicAuthSecret: {name: login}}}`)
		s := w.start(trustLab)
		time.Sleep(time.Hour)
		settles(t, s, asking(t, "1", ""), "a", 0)
		assert.Equal(t, "tries", w.callsOf("/redfish/v1/Chassis").Load(), 1)
		assert.Equal(t, "lines", len(w.logged("until its Secret changes")), 1)
		w.setPassword("hunter2", "2")
		settles(t, s, asking(t, "1", ""), "a", 20)
	})
}

func TestBMCCannotNameAnUnlistedHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]int{"a": 8})
		w.put("/redfish/v1/Systems", `Members: [{"@odata.id": /redfish/v1/Systems/1}]`)
		w.put("/redfish/v1/Systems/1/MachineLearningModel",
			`PowerConsumptionModel: {Type: V2InferenceProtocol, Url: "https://other.example", Name: m, Version: v1}`)
		w.model("m/versions/v1", func([]float64) float64 { return 100 })
		w.predictWith("a", `powerConsumption: {basicAuthSecret: {name: login}},
  powerConsumptionEndpointProvider: {type: Redfish, endpoint: "$URL", basicAuthSecret: {name: login}}`)
		s := w.start(trustLab)
		time.Sleep(time.Minute)
		settles(t, s, asking(t, "1", ""), "a", 0)
		assert.Equal(t, "calls", w.predictions.Load(), 0)
		assert.Equal(t, "lines", len(w.logged("credentialHosts does not list https://other.example")), 1)
		settles(t, w.start("credentialHosts: [lab.example, other.example]"), asking(t, "1", ""), "a", 20)
	})
}
