package scenarios

import (
	"testing"

	"github.com/containerd/nri/pkg/api"

	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestSchedulerIsInTheReplyToACreation(t *testing.T) {
	n := newNode(t, plain, "pools: {rt: {type: exclusive, allow: [scheduler], scheduler: {policy: fifo, priority: 10}}}")
	for annotation, want := range map[string]struct {
		policy   api.LinuxSchedulerPolicy
		priority int32
	}{
		"rt": {policy: api.LinuxSchedulerPolicy_SCHED_FIFO, priority: 10},
		"{pool: rt, scheduler: {policy: rr, priority: 3}}": {policy: api.LinuxSchedulerPolicy_SCHED_RR, priority: 3},
		"{pool: rt, scheduler: {policy: other}}":           {policy: api.LinuxSchedulerPolicy_SCHED_OTHER},
		"{pool: rt, scheduler: {policy: batch}}":           {policy: api.LinuxSchedulerPolicy_SCHED_BATCH},
		"{pool: rt, scheduler: {policy: idle}}":            {policy: api.LinuxSchedulerPolicy_SCHED_IDLE},
		"exclusive":                                        {},
		"shared":                                           {},
	} {
		c := n.run(n.pod(annotation), whole(2))
		got := c.Adjustment.GetLinux().GetScheduler()
		assert.Equal(t, "the policy with "+annotation, got.GetPolicy(), want.policy)
		assert.Equal(t, "the priority with "+annotation, got.GetPriority(), want.priority)
		assert.OK(t, c.Pod.Remove())
	}
}

func TestRealTimeContainerStaysOffTheSharedPoolAfterARestart(t *testing.T) {
	n := newNode(t, plain, "pools: {rt: {type: exclusive, scheduler: {policy: fifo, priority: 10}}}")
	c := n.run(n.annotated(map[string]string{"corral.nri.io/pod": "rt"}), whole(2))
	n.restart()
	assert.Mentions(t, c.Update(milli(500).Resources), "real-time policy")
}
