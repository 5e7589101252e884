package server

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/cpuclaim"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestClaimsAreReadOnceForAReview(t *testing.T) {
	const (
		folder = "GET /apis/resource.k8s.io/v1/namespaces/a/"
		spec   = `{"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "dra.cpu"}}]}}`
	)
	var reads atomic.Int32
	routes := http.NewServeMux()
	serve := func(path, kind, spec string) {
		routes.HandleFunc(folder+path, func(w http.ResponseWriter, _ *http.Request) {
			reads.Add(1)
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"apiVersion": "resource.k8s.io/v1", "kind": "`+kind+`", "spec": `+spec+`}`)
		})
	}
	serve("resourceclaims/c", "ResourceClaim", spec)
	serve("resourceclaimtemplates/t", "ResourceClaimTemplate", `{"spec": `+spec+`}`)
	server := httptest.NewServer(routes)
	defer server.Close()
	api, err := client.New(&rest.Config{Host: server.URL})
	assert.OK(t, err)

	reader := newClaimReader(api)
	reader.deadline = time.Now().Add(time.Hour)
	claim := cpuclaim.Object{Namespace: "a", Name: "c"}
	for _, object := range []cpuclaim.Object{claim, {Namespace: "a", Name: "t", Template: true}, claim} {
		read, err := reader.read(t.Context(), object)
		assert.OK(t, err)
		assert.Equal(t, "the CPUs of "+object.Name, read.CPUs(2), 2)
	}
	assert.Equal(t, "the reads", reads.Load(), 2)
	_, err = reader.read(t.Context(), cpuclaim.Object{Namespace: "a", Name: "missing"})
	assert.Mentions(t, err, "does not exist yet")

	reader.deadline = time.Now()
	_, err = reader.read(t.Context(), cpuclaim.Object{Namespace: "a", Name: "late"})
	assert.Mentions(t, err, "did not give it")
}
