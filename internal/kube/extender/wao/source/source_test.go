package source

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func replying(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

// trusting returns a client that may log in to some hosts.
func trusting(t *testing.T, transport http.RoundTripper, hosts ...string) Client {
	patterns := make([]HostPattern, len(hosts))
	for i, host := range hosts {
		var err error
		patterns[i], err = ParseHostPattern(host)
		assert.OK(t, err)
	}
	return New(transport, patterns)
}

func client(t *testing.T) Client { return trusting(t, http.DefaultTransport, "http://127.0.0.1") }

// pages are a BMC's resources, by their names below its service root.
type pages map[string]string

func redfish(all pages, calls *atomic.Int32) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		page := all[strings.TrimPrefix(r.URL.Path, "/redfish/v1/")]
		user, password, _ := r.BasicAuth()
		switch {
		case user != "admin" || password != "hunter2":
			http.Error(w, `{"error": {"message": "not `+password+`"}}`, http.StatusUnauthorized)
		case page == "":
			http.NotFound(w, r)
		default:
			fmt.Fprint(w, page)
		}
	}
}

const (
	dell    = "Chassis/System.Embedded.1/Sensors/SystemBoardInletTemp"
	lenovo  = "Chassis/1/Sensors/128L0"
	ambient = `{"Name": "Ambient Temp", "Reading": 22}`
)

func TestRedfishReadings(t *testing.T) {
	const (
		chassis    = `{"Members": [{"@odata.id": "/redfish/v1/Chassis/Backplane"}, {"@odata.id": "/redfish/v1/Chassis/1/"}]}`
		oldChassis = `{"Links": {"Members": [{"@odata.id": "/redfish/v1/Chassis/1"}]}}`
		power      = `{"PowerControl": [{"PowerConsumedWatts": 344}]}`
		thermal    = `{"Temperatures": [{"Name": "CPU", "ReadingCelsius": 60},
			{"Name": "System Temp", "ReadingCelsius": 23}]}`
	)
	inlet := (*BMC).InletTemperature
	watts := (*BMC).Watts
	for name, c := range map[string]struct {
		read    func(*BMC, context.Context, Client, string) (float64, error)
		pages   pages
		want    float64
		problem string
	}{
		"Dell":     {read: inlet, pages: pages{dell: `{"Reading": 21.5}`}, want: 21.5},
		"zero":     {read: inlet, pages: pages{dell: `{"Reading": 0}`}, want: 0},
		"Lenovo":   {read: inlet, pages: pages{lenovo: ambient}, want: 22},
		"null":     {read: inlet, pages: pages{dell: `{"Reading": null}`}, problem: "no such reading"},
		"not JSON": {read: inlet, pages: pages{dell: `<html>`}, problem: "expected JSON"},
		"Power":    {read: watts, pages: pages{"Chassis": chassis, "Chassis/1/Power": power}, want: 344},
		"Links":    {read: watts, pages: pages{"Chassis": oldChassis, "Chassis/1/Power": power}, want: 344},
		"Supermicro": {
			read:  inlet,
			pages: pages{lenovo: `{"Name": "Fan", "Reading": 9000}`, "Chassis/1/Thermal": thermal},
			want:  23,
		},
		"EnvironmentMetrics": {
			read:  watts,
			pages: pages{"Chassis": chassis, "Chassis/1/EnvironmentMetrics": `{"PowerWatts": {"Reading": 374}}`},
			want:  374,
		},
		"no meter": {
			read:    watts,
			pages:   pages{"Chassis": chassis, "Chassis/1/Power": `{"PowerControl": []}`},
			problem: "no such reading",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			var bmc BMC
			url := serve(t, redfish(c.pages, &calls))
			web := client(t).As("admin", "hunter2")
			got, err := c.read(&bmc, t.Context(), web, url+"/")
			if c.problem != "" {
				assert.Mentions(t, err, c.problem)
				return
			}
			calls.Store(0)
			again, errAgain := c.read(&bmc, t.Context(), web, url)
			assert.OK(t, err, errAgain)
			assert.Equal(t, "readings", []float64{got, again}, []float64{c.want, c.want})
			assert.Equal(t, "calls once the sensor is known", calls.Load(), 1)
		})
	}
}

func TestWrongPassword(t *testing.T) {
	var calls atomic.Int32
	url := serve(t, redfish(nil, &calls))
	_, err := new(BMC).InletTemperature(t.Context(), client(t).As("admin", "swordfish"), url)
	assert.Mentions(t, err, "401")
	assert.Equal(t, "the password is in the error", strings.Contains(fmt.Sprint(err), "swordfish"), false)
	assert.Equal(t, "tries", calls.Load(), 1)
}

func TestDiscover(t *testing.T) {
	url := serve(t, redfish(pages{
		"Systems": `{"Members": [{"@odata.id": "/redfish/v1/Systems/S.1"}]}`,
		"Systems/S.1/MachineLearningModel": `{
			"ResponseTimeModel": {"Type": "V2InferenceProtocol", "Url": "http://models.example"},
			"PowerConsumptionModel": {
				"Type": "V2InferenceProtocol", "Url": "http://models.example:8080", "Name": "pc-r650", "Version": "v0.1.0"
			}
		}`,
	}, new(atomic.Int32)))
	web := client(t).As("admin", "hunter2")
	found, err := web.Discover(t.Context(), url, PowerConsumptionModel)
	assert.OK(t, err)
	assert.Equal(t, "endpoint", found, "http://models.example:8080/v2/models/pc-r650/versions/v0.1.0/infer")
	_, err = web.Discover(t.Context(), url, ResponseTimeModel)
	assert.Mentions(t, err, "ResponseTimeModel", "Name")
	_, err = web.Discover(t.Context(), serve(t, replying(`{"Members": []}`)), PowerConsumptionModel)
	assert.Mentions(t, err, "no system")
}

func TestPressure(t *testing.T) {
	got, err := client(t).Pressure(t.Context(), serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "path", r.URL.Path, "/api/sensor/by_nodename/worker-0")
		fmt.Fprint(w, `{"code": 500, "sensor": [{"sensorid": "1", "pressure": 0.2, "temperature": 24.5}]}`)
	}), "worker-0")
	assert.OK(t, err)
	assert.Equal(t, "pascals", got, 0.2)
	for _, body := range []string{`{"sensor": []}`, `{"sensor": [{"temperature": 24.5}]}`} {
		_, err := client(t).Pressure(t.Context(), serve(t, replying(body)), "worker-0")
		assert.Mentions(t, err, "no pressure")
	}
}

func TestInfer(t *testing.T) {
	got, err := client(t).Infer(t.Context(), serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "method", r.Method, "POST")
		assert.Equal(t, "type", r.Header.Get("Content-Type"), "application/json")
		assert.Equal(t, "body", string(body),
			`{"inputs":[{"name":"predict-prob","shape":[1,3],"datatype":"FP32","data":[[37.5,22,0.2]]}]}`)
		fmt.Fprint(w, `{"outputs": [{"name": "predict", "shape": [1, 1], "datatype": "FP64", "data": [137.5]}]}`)
	}), []float64{37.5, 22, 0.2})
	assert.OK(t, err)
	assert.Equal(t, "watts", got, 137.5)
	for body, problem := range map[string]string{
		`{"outputs": []}`:                  "no prediction",
		`{"outputs": [{"data": []}]}`:      "no prediction",
		`{"outputs": [{"data": [null]}]}`:  "no prediction",
		`{"outputs": [{"data": [1e300]}]}`: "out of range",
		`{"outputs": [{"data": ["x"]}]}`:   "expected JSON",
	} {
		_, err := client(t).Infer(t.Context(), serve(t, replying(body)), []float64{1})
		assert.Mentions(t, err, problem)
	}
}

func TestEveryCallFailsCleanly(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed to another host") })
	web := client(t).As("admin", "hunter2")
	calls := []func(context.Context, string) error{
		func(ctx context.Context, url string) error {
			_, err := web.Infer(ctx, url, []float64{1})
			return err
		},
		func(ctx context.Context, url string) error {
			_, err := web.Pressure(ctx, url, "n")
			return err
		},
		func(ctx context.Context, url string) error {
			_, err := new(BMC).Watts(ctx, web, url)
			return err
		},
		func(ctx context.Context, url string) error {
			_, err := web.Discover(ctx, url, ResponseTimeModel)
			return err
		},
	}
	for problem, handler := range map[string]http.HandlerFunc{
		"status 503":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"status 202":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) },
		"over 1 MiB":   replying(strings.Repeat(" ", maxReply+1)),
		"another host": http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP,
		"too many":     http.RedirectHandler("/again", http.StatusTemporaryRedirect).ServeHTTP,
	} {
		url := serve(t, handler)
		for _, call := range calls {
			assert.Mentions(t, call(t.Context(), url), problem)
		}
	}
	hung := serve(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	for _, call := range calls {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		assert.Equal(t, "a time-out is silence", errors.Is(call(ctx, hung), ErrNoAnswer), true)
		cancel()
	}
}

func TestLoginFollowsARedirectOnTheSameHost(t *testing.T) {
	bmc := redfish(pages{dell + "/": `{"Reading": 21}`}, new(atomic.Int32))
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/") {
			http.Redirect(w, r, r.URL.Path+"/", http.StatusPermanentRedirect)
			return
		}
		bmc(w, r)
	})
	got, err := new(BMC).InletTemperature(t.Context(), client(t).As("admin", "hunter2"), url)
	assert.OK(t, err)
	assert.Equal(t, "the reading", got, 21)
}

func TestTLS(t *testing.T) {
	server := httptest.NewTLSServer(redfish(pages{lenovo: ambient}, new(atomic.Int32)))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	assert.OK(t, os.WriteFile(ca, certificate, 0o600))
	read := func(caFile string, insecure bool) error {
		transport, err := Transport(caFile, insecure)
		if err == nil {
			web := trusting(t, transport, server.URL)
			_, err = new(BMC).InletTemperature(t.Context(), web.As("admin", "hunter2"), server.URL)
		}
		return err
	}
	assert.Mentions(t, read("", false), "certificate")
	assert.OK(t, read(ca, false), read("", true))
	assert.Mentions(t, read(ca+".missing", false), "caFile")
	assert.Mentions(t, read("source_test.go", false), "no PEM certificate")
}

func TestPowerModelURL(t *testing.T) {
	for endpoint, want := range map[string]string{
		"http://m.example:80/v2/models/a/versions/v1/infer": "http://m.example:80/v2/models/a/versions/v1/infer",
		"https://m.example/models/a":                        "https://m.example/v2/models/a/infer",
		"http://m.example/models/eu/v2/models/a/":           "http://m.example/models/eu/v2/models/a/infer",
	} {
		got, err := PowerConsumptionModel.URL(endpoint, "")
		assert.OK(t, err)
		assert.Equal(t, endpoint, got, want)
	}
	for endpoint, problem := range map[string]string{
		"http://m.example/v2/models/":        "name a model",
		"file:///v2/models/a":                "http or https",
		"http://me:pw@m.example/v2/models/a": "basicAuthSecret",
	} {
		assert.Mentions(t, PowerConsumptionModel.Check(endpoint), problem)
	}
}

func TestResponseModelURL(t *testing.T) {
	const perApp = "http://m.example/v2/models/rt:{{.App}}/infer"
	for app, escaped := range map[string]string{
		"shop":                   "shop",
		"":                       "",
		"../a b?c=d&e#{{.App}}@": "..%2Fa%20b%3Fc%3Dd%26e%23%7B%7B.App%7D%7D%40",
	} {
		got, err := ResponseTimeModel.URL(perApp, app)
		assert.OK(t, err)
		assert.Equal(t, app, got, "http://m.example/v2/models/rt:"+escaped+"/infer")
	}
	for _, c := range []struct{ endpoint, app, problem string }{
		{perApp, "..", "only dots"},
		{"http://m.example{{.App}}/infer", ".other.example", "in its host"},
		{"http://m.example/{{.Node}}", "shop", "only variable"},
	} {
		_, err := ResponseTimeModel.URL(c.endpoint, c.app)
		assert.Mentions(t, err, c.problem)
	}
}
