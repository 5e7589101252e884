package wao

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/simulate/curve"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

const (
	worldURL      = "https://lab.example"
	trustLab      = "credentialHosts: [lab.example]"
	metricsPath   = "/apis/metrics.k8s.io/v1beta1/nodes"
	configsPath   = "/apis/node.waok8s.github.io/v1beta1/namespaces/wao-system/nodeconfigs"
	templatesPath = "/apis/wao.bitmedia.co.jp/v1beta1/namespaces/wao-system/nodeconfigtemplates"
	secretPath    = "/api/v1/namespaces/wao-system/secrets/login"
	fakeSensors   = "metricsCollector: {inletTemp: {type: Fake}, deltaP: {type: Fake}}"
)

// world is one server, in memory, that plays the API server, the BMCs, the pressure API and the models.
type world struct {
	testing.TB
	*http.ServeMux
	logs        *logtest.Hook
	pages       sync.Map
	calls       sync.Map // counts, by path
	predictions atomic.Int32
	nodes       map[string]*corev1.Node
	pods        map[string][]*corev1.Pod
	curves      map[string]*curve.Curve
}

func newWorld(t testing.TB, cpus map[string]int) *world {
	w := &world{
		TB:       t,
		ServeMux: http.NewServeMux(),
		nodes:    map[string]*corev1.Node{},
		pods:     map[string][]*corev1.Pod{},
		curves:   map[string]*curve.Curve{},
	}
	const node = "{metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s}}, status: {capacity: {cpu: %d}}}"
	for name, count := range cpus {
		w.nodes[name] = parse[corev1.Node](t, fmt.Sprintf(node, name, count))
	}
	w.HandleFunc("GET /", w.servePage)
	w.logs = logtest.NewGlobal()
	w.setPassword("hunter2", "1")
	return w
}

func (w *world) setPassword(password, version string) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {resourceVersion: %q}, data: {username: YQ==, password: %s}}"
	w.put(secretPath, fmt.Sprintf(secret, version, base64.StdEncoding.EncodeToString([]byte(password))))
}

// RoundTrip needs no socket, so that tests can run on synctest's clock.
func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	w.callsOf(r.URL.Path).Add(1)
	reply := httptest.NewRecorder()
	w.ServeHTTP(reply, r.Clone(r.Context()))
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return reply.Result(), nil
}

func (w *world) callsOf(path string) *atomic.Int32 {
	count, _ := w.calls.LoadOrStore(path, new(atomic.Int32))
	return count.(*atomic.Int32)
}

// logged returns the lines of the log that have some words.
func (w *world) logged(words string) (lines []string) {
	for _, e := range w.logs.AllEntries() {
		if line := fmt.Sprint(e.Message, e.Data); strings.Contains(line, words) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (w *world) servePage(out http.ResponseWriter, r *http.Request) {
	page, found := w.pages.Load(r.URL.Path)
	_, password, _ := r.BasicAuth()
	switch {
	case strings.HasPrefix(r.URL.Path, "/redfish") && password != "hunter2":
		out.WriteHeader(http.StatusUnauthorized)
	case found:
		out.Header().Set("Content-Type", "application/json")
		fmt.Fprint(out, page)
	default:
		http.NotFound(out, r)
	}
}

func (w *world) put(path, text string) {
	page, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "$URL", worldURL)))
	assert.OK(w, err)
	w.pages.Store(path, string(page))
}

func (w *world) use(cpus map[string]int) {
	const item = `{metadata: {name: %q}, timestamp: "2026-01-01T00:00:00Z", window: 20s, usage: {cpu: %d000000000n}}`
	var items []string
	for name, count := range cpus {
		items = append(items, fmt.Sprintf(item, name, count))
	}
	w.put(metricsPath, "items: ["+strings.Join(items, ",")+"]")
}

// predictWith gives one node a NodeConfig with fake sensors.
func (w *world) predictWith(node, predictor string) {
	w.put(configsPath, fmt.Sprintf("items: [{spec: {nodeName: %s, %s, predictor: {%s}}}]", node, fakeSensors, predictor))
}

func (w *world) model(name string, predict func(inputs []float64) float64) {
	w.HandleFunc("POST /v2/models/"+name+"/infer", func(out http.ResponseWriter, r *http.Request) {
		var request struct{ Inputs []struct{ Data [][]float64 } }
		assert.Equal(w, "decoding", json.NewDecoder(r.Body).Decode(&request), nil)
		w.predictions.Add(1)
		fmt.Fprintf(out, `{"outputs": [{"data": [%v]}]}`, predict(request.Inputs[0].Data[0]))
	})
}

func (w *world) scorer(text string) *Scorer {
	api, err := client.New(&rest.Config{Host: worldURL, Transport: w})
	assert.OK(w, err)
	args, err := ParseArgs([]byte(text))
	assert.OK(w, err)
	return newScorer(w.Context(), api, w, args, Cluster{
		Node:  func(name string) *corev1.Node { return w.nodes[name] },
		Nodes: func() []*corev1.Node { return slices.Collect(maps.Values(w.nodes)) },
		Pods:  func(node string) []*corev1.Pod { return w.pods[node] },
		Curve: func(node string) *curve.Curve { return w.curves[node] },
	})
}

func (w *world) start(args string) *Scorer {
	s := w.scorer(args)
	s.start()
	return s
}

func asking(t testing.TB, cpu, metadata string) *corev1.Pod {
	const pod = "{metadata: {%s}, spec: {containers: [{resources: {requests: {cpu: %s}}}]}}"
	return parse[corev1.Pod](t, fmt.Sprintf(pod, metadata, cpu))
}

// settles gives the scorer ten minutes of synctest's clock to reach some points.
func settles(t *testing.T, s *Scorer, pod *corev1.Pod, nodes string, want ...int64) {
	t.Helper()
	var got []int64
	for range 600 {
		time.Sleep(time.Second)
		synctest.Wait()
		got = s.points(pod, strings.Fields(nodes))
		if slices.Equal(got, want) {
			return
		}
	}
	t.Fatalf("the points of %s are %v, want %v", nodes, got, want)
}

func line(idle, slope float64) *curve.Curve {
	var c curve.Curve
	for i := range c.Points {
		c.Points[i] = idle + slope*10*float64(i)
	}
	return &c
}
