package render

import (
	"errors"
	"strings"
	"testing"

	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func spannedPod() []status.Container {
	span := &status.Span{
		CPUs: list("8-15"), Caches: list("2-3"), NUMANodes: list("1"), UsedMilliCPU: 5250, Why: "narrowed",
	}
	return []status.Container{
		{Namespace: "shop", Pod: "web", Name: "app", CPUs: span.CPUs, Span: span},
		{Namespace: "shop", Pod: "web", Name: "logs", CPUs: span.CPUs, Span: span},
	}
}

func TestAPodsSpanIsListedOnce(t *testing.T) {
	p := &page{}
	addSpans(p, append(spannedPod(), status.Container{Pod: "roaming"}))
	var out strings.Builder
	assert.OK(t, p.writeTo(&out))
	assert.Equal(t, "the section", out.String(), `Spans
  POD       CPUS  L3   NODES  USES  WHY
  shop/web  8-15  2-3  1      5.25  narrowed
`)
}

func TestExplainHasTheSpan(t *testing.T) {
	var out strings.Builder
	assert.OK(t, Explain(&out, Explanation{Containers: spannedPod()[:1]}, Style{}))
	assert.Mentions(t, errors.New(out.String()), "8-15 (8 CPUs)", "Locality  NUMA node 1, L3 caches 2-3: narrowed")
}
