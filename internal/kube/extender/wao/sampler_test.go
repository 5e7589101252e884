package wao

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/corral-nri/corral/internal/base/scrape"
	"github.com/corral-nri/corral/internal/kube/run"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

const modelM = `powerConsumption: {type: V2InferenceProtocol, endpoint: "$URL/v2/models/m"}`

// curved are the shares of a machine's dynamic power at each utilisation.
var curved = []func(u float64) float64{
	func(u float64) float64 { return 2*u - math.Pow(u, 1.4) },
	func(u float64) float64 { return 0.4*u + 0.6*u*u*u },
	func(u float64) float64 { return math.Log1p(9*u) / math.Log(10) },
	func(u float64) float64 { return 0.7*u + 0.15*(1-math.Cos(math.Pi*u)) },
	func(u float64) float64 { return 1 - math.Exp(-3*u) },
	func(u float64) float64 { return 0.5*u + 0.5/(1+math.Exp(5-10*u)) },
}

// curvedWatts has another shape and height at each temperature, and so on each node.
func curvedWatts(percent, inlet, pressure float64) float64 {
	shape := curved[int(inlet)%len(curved)]
	return 90 + (150+3*inlet-pressure)*shape(percent/100)
}

// No two of the nodes have the same sensors, so none shares its samples. The readings are off the rounded values.
func TestThousandNodesOnOneSlowServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 1000
		cpus := map[string]int{}
		for i := range count {
			cpus[fmt.Sprintf("node-%03d", i)] = 16 << (i % 4)
		}
		w := newWorld(t, cpus)
		names := slices.Sorted(maps.Keys(cpus))
		turn := make(chan struct{}, 1)
		w.model("m", func(in []float64) float64 {
			turn <- struct{}{}
			run.Sleep(t.Context(), 5*time.Millisecond)
			<-turn
			return curvedWatts(in[0], in[1], in[2])
		})
		inlet := func(i int) float64 { return 15.2 + float64(i/50) }
		pressure := func(i int) float64 { return 1.04 + float64(i%50)/10 }
		for i, name := range names {
			w.put("/"+name+"/redfish/v1/Chassis/System.Embedded.1/Sensors/SystemBoardInletTemp",
				fmt.Sprint("Reading: ", inlet(i)))
			w.put("/api/sensor/by_nodename/"+name, fmt.Sprintf("sensor: [{pressure: %v}]", pressure(i)))
		}
		w.put(templatesPath, `
items:
  - spec:
      template:
        metricsCollector:
          inletTemp: {type: Redfish, endpoint: "$URL/{{.Hostname}}", fetchInterval: 1m}
          deltaP: {type: DifferentialPressureAPI, endpoint: "$URL", fetchInterval: 1m}
        predictor: {`+modelM+`}`)
		s := w.start("cpuUsageFormat: Percent")

		begun := time.Now()
		pod := asking(t, "1", "")
		time.Sleep(2 * time.Second)
		for slices.Contains(s.Score(t.Context(), pod, names), 0) && time.Since(begun) < 10*time.Minute {
			time.Sleep(time.Second)
		}
		assert.Equal(t, "the lowest score", slices.Min(s.Score(t.Context(), pod, names)), 2)
		warmUp := time.Since(begun)

		worst := 0.0
		r := s.newRound(pod, weights{power: 1})
		for i, name := range names {
			capacity := 1000 * float64(cpus[name])
			for _, demand := range []float64{100, 1000, 8000} {
				for step := range 38 {
					before := (capacity - demand) * float64(step) / 37
					l := load{before: before, after: before + demand, capacity: capacity}
					want := l.rise(func(u float64) float64 { return curvedWatts(100*u, inlet(i), pressure(i)) })
					got := r.addedWatts(name, (*s.sites.Load())[name], l).cost
					worst = max(worst, math.Abs(float64(got-want)/float64(want)))
				}
			}
		}
		t.Logf("%d calls and %v until all had a score; the worst error is %.2f%%", w.predictions.Load(), warmUp, 100*worst)
		assert.Equal(t, "calls", w.predictions.Load(), count*sampleCount)
		assert.Equal(t, "within 2% of the model's added watts", worst <= 0.02, true)
	})
}

func TestSilentModelIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]int{"slow": 8, "plain": 8})
		var awake atomic.Bool
		w.HandleFunc("POST /v2/models/m/infer", func(out http.ResponseWriter, r *http.Request) {
			if !awake.Load() {
				<-r.Context().Done()
			}
			fmt.Fprint(out, `{"outputs": [{"data": [100]}]}`)
		})
		w.predictWith("slow", modelM)
		s := w.start("")
		pod := asking(t, "1", "")
		time.Sleep(time.Minute)
		begun := time.Now()
		for range 3 {
			assert.Equal(t, "scores", s.Score(t.Context(), pod, []string{"slow", "plain"}), []int64{0, 2})
		}
		assert.Equal(t, "the wait", time.Since(begun), 0)
		assert.Equal(t, "lines that name the node", len(w.logged("nodes:slow")), 1)
		page := httptest.NewRecorder()
		scrape.Handler(s.AddTo).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		const sample = `corral_power_unscored_total{reason="model_failed"} 3` + "\n"
		assert.Equal(t, page.Body.String(), strings.Contains(page.Body.String(), sample), true)

		awake.Store(true)
		settles(t, s, pod, "slow plain", 20, 20)
		awake.Store(false)
		time.Sleep(s.args.PredictorCacheTTL + readingLife/2)
		assert.Equal(t, "points in a brief outage", s.points(pod, []string{"slow"}), []int64{20})
		settles(t, s, pod, "slow plain", 0, 20)
	})
}

func TestSamplesFollowTheSensors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, map[string]int{"a": 8, "b": 8})
		w.model("m", func(in []float64) float64 {
			run.Sleep(t.Context(), 200*time.Millisecond)
			return in[0] * in[2]
		})
		blow := func(node string, pascals float64) {
			w.put("/api/sensor/by_nodename/"+node, fmt.Sprintf("sensor: [{pressure: %v}]", pascals))
		}
		blow("a", 2)
		blow("b", 3)
		w.put(templatesPath, `
items:
  - spec:
      template:
        metricsCollector: {inletTemp: {type: Fake}, deltaP: {type: DifferentialPressureAPI, endpoint: "$URL"}}
        predictor: {`+modelM+`}`)
		s := w.start("")
		pod := asking(t, "1", "")
		settles(t, s, pod, "a b", 100, 20)
		blow("a", 4)
		blow("b", 3.01)
		for range 60 {
			time.Sleep(time.Second)
			assert.Equal(t, "the fewest points meanwhile", slices.Min(s.points(pod, []string{"a", "b"})), 20)
		}
		settles(t, s, pod, "a b", 20, 100)
		assert.Equal(t, "calls, with none for the noise", w.predictions.Load(), 3*sampleCount)
	})
}
