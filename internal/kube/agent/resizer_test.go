package agent

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/corral-nri/corral/internal/kube/agent/resize"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func podAskingFor(t *testing.T, cpu string) []*corev1.Pod {
	pod := parse[corev1.Pod](t, "spec: {containers: [{name: app, resources: {requests: {cpu: 1}}}]}")
	pod.UID = "u"
	pod.Annotations = map[string]string{resize.ResourcesKey: `{"app":{"requests":{"cpu":"` + cpu + `"}}}`}
	return []*corev1.Pod{pod}
}

func TestAnAnnotationIsParsedOnce(t *testing.T) {
	r := resizer{agent: &agent{}}
	assert.OK(t, r.resizeAll(t.Context(), podAskingFor(t, "1")))
	first := r.resizes["u"]

	assert.OK(t, r.resizeAll(t.Context(), podAskingFor(t, "1")))
	assert.Equal(t, "the same text is parsed again", r.resizes["u"] != first, false)

	assert.OK(t, r.resizeAll(t.Context(), podAskingFor(t, "1000m")))
	assert.Equal(t, "a new text is parsed", r.resizes["u"] != first, true)

	assert.OK(t, r.resizeAll(t.Context(), nil))
	assert.Equal(t, "what is kept once the pod has gone", len(r.resizes), 0)
}

func TestAHugeQuantityIsRefusedOnce(t *testing.T) {
	r := resizer{agent: &agent{outbox: make(chan notice, mostPosted)}}
	assert.OK(t, r.resizeAll(t.Context(), podAskingFor(t, "1e999999999")))
	assert.OK(t, r.resizeAll(t.Context(), podAskingFor(t, "1e999999999")))
	if len(r.agent.outbox) != 1 {
		t.Fatalf("got %d events, want 1", len(r.agent.outbox))
	}
	refusal := <-r.agent.outbox
	assert.Equal(t, "the reason", refusal.reason, "ResizeRefused")
}

func TestAClusterWithoutResizeIsToldFromAPodThatHasGone(t *testing.T) {
	const notFound = `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound", "code": 404, `
	for answer, want := range map[string]int{
		notFound + `"details": {}}`:                            1,
		"404 page not found":                                   1,
		notFound + `"details": {"name": "p", "kind": "pods"}}`: 0,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, answer)
		}))
		t.Cleanup(server.Close)
		api, err := client.New(&rest.Config{Host: server.URL})
		assert.OK(t, err)
		r := resizer{agent: &agent{api: api, outbox: make(chan notice, mostPosted)}}
		pods := podAskingFor(t, "2")
		pods[0].Namespace = "default"
		pods[0].Name = "p"
		assert.OK(t, r.resizeAll(t.Context(), pods))
		assert.Equal(t, "the events for "+answer, len(r.agent.outbox), want)
		for range len(r.agent.outbox) {
			assert.Mentions(t, errors.New((<-r.agent.outbox).message), "pods/resize", "1.33")
		}
	}
}
