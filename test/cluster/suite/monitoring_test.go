//go:build cluster

package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/corral-nri/corral/test/cluster"
	"github.com/corral-nri/corral/test/lab/labtest"
)

func TestPrometheusAnswersEveryQuery(t *testing.T) {
	e := newEnv(t)
	labtest.Require(t, e.CheckPrometheus())
	objects := e.monitoringObjects()
	r := newReader(e)

	e.run(exclusivePod("unnamed"))
	require.Contains(t, r.runMonitoringExample("/proxy/metrics"), `corral_pool_containers{pool="exclusive"} 1`)
	e.requireNoMetricMentions(objects, e.namespace, "unnamed")
	e.remove("unnamed")

	e.restoreInstall()
	r.runMonitoringExample("podSeries=true")
	e.ok(e.WaitCorral(e.ctx))
	rt := e.useFixedPool()
	e.run(e.fixedPod("db"))
	prometheus := e.startPrometheus(objects)
	e.waitValue(prometheus, `count(up{job=~"corral|corral-agent|corral-webhook"} == 1)`, "3")
	e.waitValue(prometheus, fmt.Sprintf(
		`corral_container_exclusive_cpus{instance=%q, namespace=%q, pod="db", container="app", pool="rt", cpus=%q}`,
		cluster.Node, e.namespace, rt), fmt.Sprint(rt.Size()))
	e.waitValue(prometheus, `corral_pool_excess_cpus{pool="shared"}`, "0")
	e.waitValue(prometheus, "corral_unrestartable_containers", "0")

	// This pod also gives the histograms something to count between two scrapes.
	tooMuch := fmt.Sprint(1000*e.host.Without(rt).Size()+100, "m")
	e.run(podOf("web", nil, container("app", tooMuch)))
	e.waitValue(prometheus, `ALERTS{alertname="CorralPoolOverfilled", alertstate="firing", pool="shared"}`, "1")
	for _, query := range slices.Concat(e.dashboardQueries(), alertSelectors(t, objects), e.documentedMetrics()) {
		e.waitData(prometheus, query)
	}

	e.writePools(object{"fixed.yaml": strings.Replace(e.fixedPool(), "rt:", "renamed:", 1)})
	e.waitValue(prometheus, `ALERTS{alertname="CorralRestartWouldFail", alertstate="firing"}`, "1")
	warnings := regexp.MustCompile(
		`(?s)A restart would refuse\s+-\s+` + e.namespace + `/db/app: .*pool "shared" is overfilled`)
	e.eventually(func() error {
		if shown := r.runMonitoringExample("kubectl corral status"); !warnings.MatchString(shown) {
			return errors.New("the status lacks a warning:\n" + shown)
		}
		return nil
	})
	e.event("Pod", "db", "RestartAtRisk", `"rt"`)
	const falseAlarms = `ALERTS{alertname=~".*(Down|CutOff|Rejected|Expiring)"}`
	e.waitValue(prometheus, "absent("+falseAlarms+")", "1")
}

func (e *env) readRepoFile(path string) string {
	e.t.Helper()
	content, err := os.ReadFile(filepath.Join(e.Repo, path))
	e.ok(err)
	return string(content)
}

// runMonitoringExample runs the commands of the block in docs/monitoring.md that has a text.
func (r *reader) runMonitoringExample(text string) string {
	r.t.Helper()
	blocks := blocksOf(r.readRepoFile("docs/monitoring.md"))
	at := slices.IndexFunc(blocks, func(b block) bool { return strings.Contains(b.body, text) })
	require.GreaterOrEqual(r.t, at, 0, "no example has %q", text)
	output, err := r.shell(blocks[at].body)
	r.ok(err)
	return output
}

// requireNoMetricMentions reads every port that a PodMonitor names.
func (e *env) requireNoMetricMentions(objects []monitoringObject, names ...string) {
	e.t.Helper()
	var pages []string
	for _, monitor := range objects {
		for _, endpoint := range monitor.Spec.PodMetricsEndpoints {
			for _, target := range e.targets(monitor, endpoint.Port) {
				path := fmt.Sprintf("%s/%s:%d/proxy/metrics", corralPods, target.pod.Metadata.Name, target.port)
				var page string
				e.ok(e.Get(e.ctx, path, &page))
				pages = append(pages, page)
			}
		}
	}
	require.Len(e.t, pages, 3, "the daemon, the agent and the webhook")
	for _, name := range names {
		require.NotContains(e.t, strings.Join(pages, ""), name)
	}
}

// dashboardQueries returns those of the panels and the variables, as Grafana would send them for the node.
func (e *env) dashboardQueries() (queries []string) {
	e.t.Helper()
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	e.ok(json.Unmarshal([]byte(e.readRepoFile("contrib/monitoring/dashboard.json")), &dashboard))
	labelValues := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, `$1{$2!=""}`))
		}
	}
	variables := strings.NewReplacer("$instance", cluster.Node, "$__rate_interval", "5m")
	require.NotEmpty(e.t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		require.NotEmpty(e.t, panel.Targets)
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	return queries
}

// alertSelectors returns what the alerts read, since an alert itself has no data while all is well.
func alertSelectors(t *testing.T, objects []monitoringObject) (selectors []string) {
	t.Helper()
	selector := regexp.MustCompile(`\b(up|\w+_\w+)\b(\{[^}]*\})?\(?`)
	isFunction := func(match string) bool { return strings.HasSuffix(match, "(") }
	for _, o := range objects {
		for _, group := range o.Spec.Groups {
			for _, rule := range group.Rules {
				found := slices.DeleteFunc(selector.FindAllString(rule.Expr, -1), isFunction)
				require.NotEmpty(t, found, rule.Alert)
				selectors = append(selectors, found...)
			}
		}
	}
	require.NotEmpty(t, selectors)
	return selectors
}

// documentedMetrics returns selectors for the agent's and the webhook's. A unit test checks the daemon's.
func (e *env) documentedMetrics() (selectors []string) {
	e.t.Helper()
	page := e.readRepoFile("docs/monitoring.md")
	for _, name := range regexp.MustCompile(`corral_(agent|webhook)_\w+`).FindAllString(page, -1) {
		selectors = append(selectors, fmt.Sprintf(`{__name__=~"%s(_count)?"}`, name))
	}
	require.NotEmpty(e.t, selectors)
	return selectors
}

// waitData waits until a query returns a number.
func (e *env) waitData(prometheus *cluster.Prometheus, query string) {
	e.t.Helper()
	e.eventually(func() error {
		samples, err := prometheus.Query(e.ctx, query)
		e.ok(err)
		if !slices.ContainsFunc(samples, func(s cluster.Sample) bool { return s.Value != "NaN" }) {
			return errors.New("no data for " + query)
		}
		return nil
	})
}

// waitValue waits until a query returns one series, with that value.
func (e *env) waitValue(prometheus *cluster.Prometheus, query, want string) {
	e.t.Helper()
	e.eventually(func() error {
		samples, err := prometheus.Query(e.ctx, query)
		e.ok(err)
		if len(samples) != 1 || samples[0].Value != want {
			return fmt.Errorf("%s returns %v, want %s", query, samples, want)
		}
		return nil
	})
}
