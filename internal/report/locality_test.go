package report

import (
	"testing"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/policy/locality"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestASpanFollowsItsPodAndNothingElseDoes(t *testing.T) {
	r := newRig(t, "pools: {shared: {type: shared, locality: l3}}")
	r.run(podOf("db", "exclusive"), 2)
	r.run(podOf("web", ""), 1)
	view := r.View()
	var tracker locality.Tracker
	tracker.Reset(view.Layout)
	tracker.Start(r.ViewOfPod("web"))
	describe := func() *status.Report {
		spans := tracker.Snapshot()
		described := Of(r.View(), target.Overlay{SpanCPUs: spans.SpanCPUs(view.Machine, view.Pods)})
		AddSpans(described, view, spans)
		return described
	}
	wide := describe().Containers[1]
	assert.Equal(t, "caches at the start", wide.Span.Caches.String(), "0-1")

	const enoughToNarrow = 60
	for range enoughToNarrow {
		round := tracker.Begin(view)
		round.Survey()
		round.Step(locality.Sample{
			Busy:    map[int]float64{0: 0.5},
			Use:     map[string]int64{"web": 500},
			Waiting: map[string]float64{"web": 0.005},
		})
		tracker.Finish(round)
	}
	got := describe()
	narrow := got.Containers[1]
	assert.Equal(t, "caches", narrow.Span.Caches.Len(), 1)
	assert.Equal(t, "cpuset", narrow.CPUs, narrow.Span.CPUs)
	assert.Equal(t, "why", narrow.Span.Why, "narrowed to what it uses")
	assert.Equal(t, "use", narrow.Span.UsedMilliCPU, 500)
	assert.Equal(t, "counts", got.Locality, status.Locality{Narrowed: 1, WaitingSeconds: 0.3})
	assert.Equal(t, "the exclusive container's span", got.Containers[0].Span, nil)

	// The agent publishes these.
	assert.Equal(t, "steady CPUs", narrow.SteadyCPUs(), wide.CPUs)
	assert.Equal(t, "the container's reasons", narrow.Why, wide.Why)
}

func TestAFirstSpanIsSaidToHoldTheLimitOnlyIfItDoes(t *testing.T) {
	for limit, want := range map[int64]string{
		0:    "has all that it may use, as it has no CPU limit",
		2000: "holds its CPU limit",
		2001: "has all that it may use, which is below its CPU limit",
	} {
		pod := &locality.Pod{Allowed: bitset.Of(0, 1), Limit: limit}
		assert.Equal(t, "why", reasonOfSpan(locality.Span{Reason: locality.Started}, pod), want)
	}
}
