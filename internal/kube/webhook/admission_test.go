package webhook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

const pools = `pools:
  rt: {type: exclusive, count: 8}
  web: {type: shared, count: 4}
  desk: {type: exclusive, namespaces: [trading]}
rules: [{match: {labels: {tier: web}}, use: web}]`

func policy(t testing.TB, data map[string]string) *Policy {
	t.Helper()
	files, problems := config.ParseData(data)
	assert.OK(t, problems.Err())
	return &Policy{
		Resolver: all.Sources,
		Files:    Candidates(files),
		Threads:  func(string) int { return 2 },
		Handler:  func(*corev1.Pod) string { return "" },
		Quotas:   func(string) []string { return nil },
	}
}

func post(p *Policy, route string, body []byte) *httptest.ResponseRecorder {
	routes := &Routes{}
	w := httptest.NewRecorder()
	routes.ReviewPods(func() *Policy { return p })
	routes.ReviewPools()
	routes.ServeHTTP(w, httptest.NewRequest(http.MethodPost, route, bytes.NewReader(body)))
	return w
}

func ask(t testing.TB, p *Policy, route string, object, before []byte) (*admissionv1.AdmissionResponse, error) {
	t.Helper()
	var kind metav1.TypeMeta
	assert.OK(t, json.Unmarshal(object, &kind))
	review := admissionv1.AdmissionReview{Request: &question{UID: "u", Namespace: "default"}}
	review.Request.Kind.Kind = kind.Kind
	review.Request.Object.Raw = object
	review.Request.OldObject.Raw = before
	body, err := json.Marshal(review)
	assert.OK(t, err)
	assert.OK(t, json.Unmarshal(post(p, route, body).Body.Bytes(), &review))
	assert.Equal(t, "the UID", review.Response.UID, "u")
	if !review.Response.Allowed {
		return nil, errors.New(review.Response.Result.Message)
	}
	return review.Response, nil
}

// admit does as the API server does, a second call of the mutation included.
func admit(t *testing.T, p *Policy, text string) (*corev1.Pod, error) {
	t.Helper()
	pod := &corev1.Pod{}
	assert.OK(t, yaml.Unmarshal([]byte(text), pod))
	pod.Kind = "Pod"
	object := encode(t, pod)
	for call := range 2 {
		response, err := ask(t, p, "/mutate", object, nil)
		if err != nil {
			return nil, err
		}
		if response.Patch == nil {
			break
		}
		assert.Equal(t, "the call that changed the pod", call, 0)
		patch, err := jsonpatch.DecodePatch(response.Patch)
		assert.OK(t, err)
		object, err = patch.Apply(object)
		assert.OK(t, err)
	}
	pod = &corev1.Pod{}
	assert.OK(t, json.Unmarshal(object, pod))
	_, err := ask(t, p, "/validate", object, nil)
	return pod, err
}

func encode(t testing.TB, pod *corev1.Pod) []byte {
	t.Helper()
	data, err := json.Marshal(pod)
	assert.OK(t, err)
	return data
}

func pod(metadata, resources string) string {
	return fmt.Sprintf("{metadata: {%s}, spec: {containers: [{name: app, resources: {%s}}]}}", metadata, resources)
}

func podOf(metadata, spec string) string {
	return fmt.Sprintf("{metadata: {%s}, spec: {%s}}", metadata, spec)
}

func placed(value string) string {
	return fmt.Sprintf("annotations: {corral.nri.io/container.app: %q}", value)
}

func limits(c *corev1.Container) map[string]string {
	amounts := map[string]string{}
	for name, amount := range c.Resources.Limits {
		amounts[strings.TrimPrefix(string(name), "corral.nri.io/")] = amount.String()
	}
	return amounts
}

func TestUnitsAndMark(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pools})
	type amounts = map[string]string
	const (
		marked     = `["corral"]`
		twoPlugins = "annotations: {corral.nri.io/pod: exclusive, required-plugins.noderesource.dev: '[other]'}"
	)
	mixed := placed("{pool: rt, cpus: 2, shared: web}")
	for _, c := range []struct {
		pod   string
		units amounts
		mark  string
	}{
		{pod("", "requests: {cpu: 2}"), amounts{}, ""},
		{pod(placed("exclusive"), "requests: {cpu: 2}"), amounts{}, marked},
		{pod(placed("RT"), "requests: {cpu: 3}"), amounts{"rt": "4"}, marked},
		{pod(placed("{pool: rt, smt: any}"), "requests: {cpu: 3}"), amounts{"rt": "3"}, marked},
		{pod(placed("{pool: rt, smt: one-per-core}"), "requests: {cpu: 3}"), amounts{"rt": "6"}, marked},
		{pod(mixed, "requests: {cpu: 2500m}"), amounts{"rt": "2", "web": "50"}, marked},
		{pod(placed("web"), "requests: {cpu: 255m}"), amounts{"web": "26"}, ""},
		{pod("labels: {tier: web}", "requests: {cpu: 1}"), amounts{"web": "100"}, ""},
		{pod(placed("rt"), "requests: {cpu: 4}, limits: {corral.nri.io/rt: 1}"), amounts{"rt": "4"}, marked},
		{pod(placed("rt"), "requests: {cpu: 4}, limits: {corral.nri.io/rt: 6}"), amounts{"rt": "6"}, marked},
		{pod(twoPlugins, "requests: {cpu: 1}"), amounts{}, `["other","corral"]`},
	} {
		got, err := admit(t, p, c.pod)
		assert.OK(t, err)
		assert.Equal(t, c.pod, limits(&got.Spec.Containers[0]), c.units)
		assert.Equal(t, c.pod, got.Annotations[mark.Required], c.mark)
	}
}

func TestRuleThatDiffersByNodeGivesNoUnit(t *testing.T) {
	p := policy(t, map[string]string{"web.yaml": "nodeSelector: {a: b}\n" + pools})
	got, err := admit(t, p, pod("labels: {tier: web}", "requests: {cpu: 1}"))
	assert.OK(t, err)
	assert.Equal(t, "units", limits(&got.Spec.Containers[0]), map[string]string{})
}

func TestMistakesAreDeniedWithTheFix(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pools})
	for metadata, fix := range map[string]string{
		placed("exclusiv"):                                   `did you mean "exclusive"?`,
		placed("{pool: rt, numa: singel}"):                   `did you mean "single"?`,
		placed("{pool: rt, cpus: 9000}"):                     "from 1 to",
		placed("desk"):                                       "not open to namespace",
		"annotations: {corral.nri.io/contaner.app: rt}":      `did you mean "corral.nri.io/container.app"?`,
		"annotations: {corral.nri.io/container.ap: rt}":      `did you mean "app"?`,
		"annotations: {coral.nri.io/pod: rt}":                `did you mean "corral.nri.io/pod"?`,
		"annotations: {corral.nri.io/processes.app: '[{}]'}": "has no command",
	} {
		_, err := admit(t, p, pod(metadata, "requests: {cpu: 2}"))
		assert.Mentions(t, err, fix)
		for _, workload := range []string{
			"{kind: Deployment, spec: {template: %s}}",
			"{kind: CronJob, spec: {jobTemplate: {spec: {template: %s}}}}",
		} {
			object, err := yaml.YAMLToJSON(fmt.Appendf(nil, workload, pod(metadata, "")))
			assert.OK(t, err)
			_, err = ask(t, p, "/validate", object, nil)
			assert.Mentions(t, err, fix)
			_, err = ask(t, p, "/validate", object, object)
			assert.Equal(t, "an update that leaves the template alone", err, nil)
		}
	}
}

func TestTemplateMayLackWhatIsAddedLater(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pools})
	text := pod("annotations: {corral.nri.io/container.app: rt, corral.nri.io/container.mesh-proxy: web}", "")
	object, err := yaml.YAMLToJSON([]byte("{kind: Job, spec: {template: " + text + "}}"))
	assert.OK(t, err)
	response, err := ask(t, p, "/validate", object, nil)
	assert.OK(t, err)
	assert.Equal(t, "warnings", len(response.Warnings), 1)
	_, err = admit(t, p, text)
	assert.Mentions(t, err, "whole number")
}

func TestWithoutPoolFilesNoPodIsReviewed(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pools})
	p.Files = nil
	for _, route := range []string{"/mutate", "/validate"} {
		w := post(p, route, []byte(`{"request": {"kind": {"kind": "Pod"}, "object": {}}}`))
		assert.Equal(t, route, w.Code, http.StatusInternalServerError)
		assert.Mentions(t, errors.New(w.Body.String()), "no valid pool file")
	}
}

func TestUpdatesStayWithinTheUnits(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pools})
	admitted, err := admit(t, p, pod(placed("rt"), "requests: {cpu: 3}"))
	assert.OK(t, err)
	before := encode(t, admitted)
	update := func(from, to string) error {
		_, err := ask(t, p, "/validate", bytes.Replace(before, []byte(from), []byte(to), 1), before)
		return err
	}
	assert.OK(t, update(`"cpu":"3"`, `"cpu":"4"`))
	assert.OK(t, update(`"cpu":"3"`, `"cpu":"1"`))
	assert.Mentions(t, update(`"cpu":"3"`, `"cpu":"5"`), "would need 6 of corral.nri.io/rt and has 4")
	assert.Mentions(t, update(`:"rt"`, `:"exclusive"`), "cannot change")
}

func TestBadRequestsGetAClearStatus(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pools})
	for body, want := range map[string]int{
		"": 400, "{": 400, "{}": 400, `{"request": {}}`: 400,
		`{"request": {"kind": {"kind": "Pod"}, "object": {"spec": 1}}}`: 400,
		strings.Repeat("[", 100_000):                                    400, strings.Repeat(" ", MaxRequestBytes+1): 413,
	} {
		for _, route := range []string{"/mutate", "/validate"} {
			w := post(p, route, []byte(body))
			assert.Equal(t, fmt.Sprintf("%s %.40q: %s", route, body, w.Body), w.Code, want)
		}
	}
}

func TestTemplateWithoutRequestsMayAskForAnyCount(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": pools})
	for _, placement := range []string{"rt", "{pool: rt, cpus: 256}", "{pool: rt, cpus: 300}"} {
		template := &corev1.Pod{}
		assert.OK(t, yaml.Unmarshal([]byte(pod(placed(placement), "")), template))
		_, err := p.Validate(template, true)
		assert.Equal(t, placement, err, nil)
	}
}

func TestOnlyThePodsOwnMistakesAreDenied(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": `pools: {rt: {type: exclusive, count: 8}}
rules: [{match: {labels: {tier: rt}}, use: {pool: rt, cpus: 4}}]`})
	const other = "annotations: {corral.nri.io/container.other: shared}"
	_, err := admit(t, p, podOf("labels: {tier: rt}, "+other, "containers: [{name: app}, {name: other}]"))
	assert.Equal(t, "a rule that wants more than it requests", err, nil)
	_, err = admit(t, p, pod("", "limits: {nokia.k8s.io/exclusive: 2}"))
	assert.Equal(t, "a resource that no pool file has", err, nil)
}

func TestComplaintIsThatOfAFileWithThePool(t *testing.T) {
	p := policy(t, map[string]string{"a.yaml": "nodeSelector: {a: b}\npools: {}", "b.yaml": pools})
	_, err := admit(t, p, pod(placed("rt"), "requests: {cpu: 500m}"))
	assert.Mentions(t, err, "whole number")
}

func TestRequestsAreByFileAndThenByContainer(t *testing.T) {
	p := policy(t, map[string]string{"a.yaml": "nodeSelector: {a: b}\npools: {}", "b.yaml": pools})
	object := &corev1.Pod{}
	text := podOf(placed("rt"), "containers: [{name: other}, "+requesting("app", "2")+"]")
	assert.OK(t, yaml.Unmarshal([]byte(text), object))
	byFile := p.Requests(object)
	assert.Equal(t, "files", len(byFile), 2)
	assert.Mentions(t, byFile[0][1].Err, `unknown pool "rt"`)
	assert.OK(t, byFile[1][0].Err, byFile[1][1].Err)
	assert.Equal(t, "the first container's pool", byFile[1][0].Request.Pool, config.SharedPool)
	assert.Equal(t, "the second's CPUs", byFile[1][1].Request.CPUs, 2)
}

func TestPodThatPinsNoContainerIsAdmittedWithAWarning(t *testing.T) {
	p := policy(t, map[string]string{"a.yaml": "nodeSelector: {a: b}\npools: {}", "b.yaml": pools})
	fractional := &corev1.Pod{}
	assert.OK(t, yaml.Unmarshal([]byte(pod("annotations: {corral.nri.io/pod: rt}", "requests: {cpu: 500m}")), fractional))
	for _, template := range []bool{false, true} {
		warnings, err := p.Validate(fractional, template)
		assert.OK(t, err)
		assert.Mentions(t, fmt.Errorf("%q", warnings), "pins no container", "requests 500m")
	}
}
