package agreement

import (
	"cmp"
	"math/rand/v2"
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/nri"
)

const tunedFile = `
pools:
  rt: {type: exclusive, allow: [scope, scheduler, rdtClass], scheduler: {policy: fifo, priority: 10}}
`

func TestAllReadersGiveOneTuning(t *testing.T) {
	const pods = 60
	cfg, problems := config.Parse([]byte(tunedFile))
	assert.OK(t, problems.Err())
	r := newRuntime(t, example.Example(), nri.Flavor{Cgroups: nri.V2})
	layout, problems := allocator.NewLayout(r.Machine, cfg)
	assert.OK(t, problems.Err())
	n := newNode(t, r, layout, kubelet{period: 100_000})
	a := &author{Rand: rand.New(rand.NewPCG(1, 0))}
	policies := map[config.SchedulerPolicy]bool{}
	for i := range pods {
		pod := a.pod(i)
		clear(pod.Labels)
		pod.Annotations = map[string]string{"corral.nri.io/pod": "{pool: rt, " + oneOf(a, "", "scope: pod, ") + oneOf(a,
			"rdtClass: gold", "scheduler: {policy: batch}", "scheduler: {policy: rr, priority: 10}",
			"scheduler: {policy: fifo, priority: 11}", "irqs: away") + "}"}
		n.compare(pod, coverage{})
		_, mutated := askWebhook(t, cfg, pod)
		pod = stored(mutated)
		want := askExtender(layout, pod)
		if !n.hasResourcesOf(pod) {
			continue
		}
		creations, _ := n.run(pod)
		for j, got := range creations {
			// One whose siblings have all of its pod's CPUs runs in a shared pool.
			if got.Exclusive() && got.tuning != (config.Tuning{}) {
				assert.Equal(t, "the tuning", got.tuning, *cmp.Or(want[j].Tuning, &cfg.Pool("rt").Tuning))
				policies[got.tuning.Scheduler.Policy] = true
			}
		}
		if t.Failed() {
			t.Fatalf("with the pod\n%s", manifestOf(t, pod))
		}
	}
	for _, policy := range []config.SchedulerPolicy{config.PolicyFIFO, config.PolicyRR, config.PolicyBatch} {
		assert.Equal(t, "whether any container got "+string(policy), policies[policy], true)
	}
}
