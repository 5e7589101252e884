package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/base/scrape"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestAnnotationOutsideTheTemplateWarns(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pools})
	const outside = "metadata: {" + inRT + "}"
	for _, c := range []struct{ workload, own, place string }{
		{"{kind: Deployment, " + outside + ", spec: {template: %s}}", "", "Deployment"},
		{"{kind: CronJob, spec: {jobTemplate: {" + outside + ", spec: {template: %s}}}}", "", "jobTemplate"},
		{"{kind: Deployment, " + outside + ", spec: {template: %s}}", inRT, ""},
	} {
		object, err := yaml.YAMLToJSON(fmt.Appendf(nil, c.workload, pod(c.own, "requests: {cpu: 2}")))
		assert.OK(t, err)
		response, err := ask(t, p, "/validate", object, nil)
		assert.OK(t, err)
		if c.place == "" {
			assert.Equal(t, "the warnings where both have it", response.Warnings, nil)
			continue
		}
		assert.Mentions(t, errors.New(strings.Join(response.Warnings, "")), "does nothing on a "+c.place, "template")
	}
}

func TestOnlyAPodWithAMistakeIsRechecked(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pools})
	for metadata, want := range map[string]string{
		"":                                     "",
		"annotations: {" + RecheckKey + ": x}": "",
		"annotations: {coral.nri.io/pod: rt}":  "true",
		"annotations: {katalyst.kubewharf.io/qos_level: dedicated}": "true",
	} {
		got, _ := admit(t, p, pod(metadata, "requests: {cpu: 2}"))
		assert.Equal(t, metadata, got.Annotations[RecheckKey], want)
	}
}

func TestBadPoolsAreDenied(t *testing.T) {
	configMap := func(file string) []byte {
		data, err := json.Marshal(map[string]map[string]string{"data": {"pools.yaml": file}})
		assert.OK(t, err)
		return data
	}
	p := policy(t, map[string]string{"pools.yaml": pools})
	p.Files = nil
	_, err := ask(t, p, "/pools", configMap(pools), configMap("?"))
	assert.OK(t, err)
	for file, words := range map[string][]string{
		"pools:\n  rt: {type: exclusive, namespace: [a]}": {"pools.yaml: line 2", `"namespaces"`},
		"\n": {"pools.yaml", "empty"},
	} {
		_, err := ask(t, p, "/pools", configMap(file), configMap(pools))
		assert.Mentions(t, err, words...)
		_, err = ask(t, p, "/pools", configMap(file), configMap(file))
		assert.Equal(t, "an update that leaves the files alone", err, nil)
	}
}

func TestReviewsAreCountedByResult(t *testing.T) {
	routes := &Routes{}
	routes.ReviewPools()
	for _, data := range []string{`{"pools.yaml": "pools: {}"}`, `{"pools.yaml": "?"}`, `{"pools.yaml": ""}`} {
		body := strings.NewReader(`{"request": {"object": {"data": ` + data + `}}}`)
		routes.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/pools", body))
	}
	page := httptest.NewRecorder()
	scrape.Handler(routes.Metrics.AddTo).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	assert.Mentions(t, errors.New(page.Body.String()),
		`route="pools",result="allowed"} 1`, `result="denied"} 2`, `result="failed"} 0`, "review_seconds_count 3")
}
