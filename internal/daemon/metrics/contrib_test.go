package metrics

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

const (
	repository = "../../../"
	monitoring = repository + "contrib/monitoring/"
	page       = repository + "docs/monitoring.md"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	assert.OK(t, err)
	return string(data)
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("promtool is not on the PATH; Debian's package prometheus has it")
	}
	if output, err := exec.Command("promtool", args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

func TestAlerts(t *testing.T) {
	promtool(t, "check", "rules", monitoring+"alerts.yaml")
	promtool(t, "test", "rules", monitoring+"alerts_test.yaml")
}

func TestEveryAlertIsTestedAndDocumented(t *testing.T) {
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(read(t, monitoring+"alerts.yaml"), -1)
	if alerts == nil {
		t.Fatal("found no alert")
	}
	for _, path := range []string{monitoring + "alerts_test.yaml", page} {
		for _, alert := range alerts {
			if !strings.Contains(read(t, path), alert[1]) {
				t.Errorf("%s lacks %s", path, alert[1])
			}
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	assert.OK(t, json.Unmarshal([]byte(read(t, monitoring+"dashboard.json")), &dashboard))
	if dashboard.Panels == nil {
		t.Fatal("the dashboard has no panels")
	}
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			query := strings.ReplaceAll(target.Expr, "$__rate_interval", "5m")
			rules += "  - record: query\n    expr: |\n      " + query + "\n"
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	assert.OK(t, os.WriteFile(path, []byte(rules), 0o644))
	promtool(t, "check", "rules", path)
}

func TestNamedMetricsExistAndAllAreDocumented(t *testing.T) {
	scraped := scrapeOf(t, withPodSeries(knownReport()))
	// The cluster suite and the power scorer's tests look for these in the programs that serve them.
	ofOtherPrograms := regexp.MustCompile(`^corral_(agent|webhook|power)_`)
	paths, err := filepath.Glob(repository + "docs/*.md")
	assert.OK(t, err)
	paths = append(paths, repository+"README.md")
	paths = append(paths, monitoring+"alerts.yaml", monitoring+"alerts_test.yaml", monitoring+"dashboard.json")
	for _, path := range paths {
		for _, name := range regexp.MustCompile(`\b(corral|process)_[a-z_]+`).FindAllString(read(t, path), -1) {
			if ofOtherPrograms.MatchString(name) {
				continue
			}
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(scraped) {
				t.Errorf("%s names %s, which does not exist", path, name)
			}
		}
	}
	for _, family := range regexp.MustCompile(`# TYPE (corral_\w+)`).FindAllStringSubmatch(scraped, -1) {
		if !strings.Contains(read(t, page), "`"+family[1]+"`") {
			t.Errorf("%s lacks %s", page, family[1])
		}
	}
}
