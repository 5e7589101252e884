package agent

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func onlyPosted(t *testing.T, a *agent) notice {
	t.Helper()
	if len(a.outbox) != 1 {
		t.Fatalf("got %d events, want 1", len(a.outbox))
	}
	return <-a.outbox
}

func TestAMissingConfigMapIsToldOnce(t *testing.T) {
	for poolFile, warns := range map[string]bool{"pools: {}": true, "colocation: {offer: {}}": false} {
		a := &agent{outbox: make(chan notice, mostPosted)}
		a.report.Store(&status.Report{Config: status.Config{File: config.File{Text: poolFile}}})
		a.tellMissing(&corev1.Node{})
		a.tellMissing(&corev1.Node{})
		told := onlyPosted(t, a)
		assert.Equal(t, "the reason", told.reason, "SLOCfgMissing")
		assert.Equal(t, "it is a warning under "+poolFile, told.warning, warns)
	}
}

func TestABadLabelOfTheNodeIsToldOnce(t *testing.T) {
	a := &agent{outbox: make(chan notice, mostPosted)}
	node := parse[corev1.Node](t, "metadata: {labels: {node.koordinator.sh/numa-topology-policy: restricted}}")
	a.koordinator(&corev1.Node{})
	a.koordinator(node)
	a.koordinator(node)
	told := onlyPosted(t, a)
	assert.Equal(t, "the reason", told.reason, "SLOCfgIgnored")
	assert.Mentions(t, errors.New(told.message), `did you mean "Restricted"?`)
}
