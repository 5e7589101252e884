package agent

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/agent/publish"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/request/volcano"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestWhatCannotBePublishedIsToldOnce(t *testing.T) {
	withoutCRDs := httptest.NewServer(http.NotFoundHandler())
	defer withoutCRDs.Close()
	api, err := client.New(&rest.Config{Host: withoutCRDs.URL})
	assert.OK(t, err)
	a := &agent{Options: Options{PublishVolcano: true}, api: api, outbox: make(chan notice, mostPosted)}
	p := newPublisher(t.Context(), a)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{policyLabel: "restrictd"}}}
	report := &status.Report{Machine: example.Generate(example.Shape{Sockets: 1, CoresPerSocket: 2})}
	policies := publish.PoliciesOf(config.Default(), volcano.SingleNode)

	for range 2 {
		assert.OK(t, p.objects.Publish(t.Context(), &publish.Node{Object: node, Report: report, Policies: policies}))
		p.postNew(p.notices(node, policies))
	}
	want := []string{"CRD nodestates", "CRD numatopologies.nodeinfo.volcano.sh", "restricted", "add the rule"}
	if len(a.outbox) != len(want) {
		t.Fatalf("there are %d events, want %d", len(a.outbox), len(want))
	}
	for _, words := range want {
		assert.Mentions(t, errors.New((<-a.outbox).message), words)
	}
}
