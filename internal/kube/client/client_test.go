package client

import (
	"net/http"
	"net/http/httptest"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestBuiltInKindsAreWatchedInProtobuf(t *testing.T) {
	accepted := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case accepted <- r.Header.Get("Accept"):
		default:
		}
		http.NotFound(w, r)
	}))
	defer server.Close()
	api, err := New(&rest.Config{Host: server.URL})
	assert.OK(t, err)

	_, err = api.NodeStates().Get(t.Context(), "a", metav1.GetOptions{})
	assert.Mentions(t, err, "could not find")
	assert.Equal(t, "for corral's own kind", <-accepted, "application/json")
	api.WatchRuntimeHandlers(t.Context())
	assert.Equal(t, "for a built-in kind", <-accepted, "application/vnd.kubernetes.protobuf,application/json")
}
