package all

import (
	"cmp"
	"errors"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const fifo10 = "scheduler: {policy: fifo, priority: 10}"

func withRT(t *testing.T, keys string) *node {
	t.Helper()
	return newNode(t, "pools: {rt: {type: exclusive, "+keys+"}}")
}

func inRT(options string) *workload.Pod {
	return app(2000, text{native.PodKey: "{pool: rt, " + options + "}"})
}

// tunings returns what each container of a pod gets. None may be refused.
func (n *node) tunings(t *testing.T, pod *workload.Pod) []config.Tuning {
	t.Helper()
	var tunings []config.Tuning
	for _, result := range n.resolveAll(pod) {
		assert.OK(t, result.Err)
		tunings = append(tunings, *cmp.Or(result.Tuning, &n.cfg.Pool(result.Request.Pool).Tuning))
	}
	return tunings
}

func TestPodSetsOnlyTheTuningThatItsPoolLists(t *testing.T) {
	for key, value := range map[string]string{
		"isolate":        "true",
		"balance":        "false",
		"irqs":           "away",
		"kernelWork":     "away",
		"maxWakeLatency": "0",
		"governor":       "performance",
		"rdtClass":       "gold",
		"scheduler":      "{policy: batch}",
		"requireTuning":  "true",
	} {
		option := key + ": " + value
		pod := inRT(option)
		withRT(t, "hold: pod").refuses(t, pod, native.PodKey, "option "+key, "list it in the pool's allow")
		withRT(t, "allow: [smt]").refuses(t, pod, "option "+key, "allow: [smt]")
		newNode(t, "").refuses(t, app(2000, text{native.PodKey: "{pool: shared, " + option + "}"}), key, "exclusive pool")

		tuned := withRT(t, option)
		want := []config.Tuning{tuned.cfg.Pool("rt").Tuning}
		assert.Equal(t, option+", where it is listed", withRT(t, "allow: "+key).tunings(t, pod), want)
		assert.Equal(t, option+", where the pool has it", tuned.tunings(t, pod), want)
	}
}

func TestPodWeakensOnlyTheTuningThatItsPoolLists(t *testing.T) {
	const tuned = "balance: false, irqs: away, kernelWork: away, maxWakeLatency: 0, governor: performance, " +
		"rdtClass: small, requireTuning: true, " + fifo10
	for _, option := range []string{
		"isolate: false", "balance: true", "irqs: stay", "kernelWork: stay", "maxWakeLatency: 1s", "governor: powersave",
		"rdtClass: large", "requireTuning: false", "scheduler: {policy: other}",
	} {
		result := withRT(t, tuned).resolve(inRT(option))
		assert.Mentions(t, result.Err, "does not let pods set")
		assert.Equal(t, "what a running container keeps of its own with "+option, result.Tuning, nil)
	}
	withRT(t, "balance: false, allow: isolate").refuses(t, inRT("isolate: false"), "option balance")
	got := withRT(t, "balance: false, irqs: away, allow: [isolate, balance]").tunings(t, inRT("isolate: false"))
	assert.Equal(t, "without the partition", got, []config.Tuning{{IRQsAway: true}})
}

func TestOnlyAPoolPermitsARealTimePolicy(t *testing.T) {
	pod := inRT(fifo10)
	withRT(t, "allow: scheduler").refuses(t, pod, "permits no real-time policy", "maxPriority: 10")
	withRT(t, "maxPriority: 10").refuses(t, pod, "option scheduler")
	withRT(t, "allow: scheduler, maxPriority: 9").refuses(t, pod, "up to 9, not 10")
	withRT(t, "allow: scheduler, scheduler: {policy: rr, priority: 9}").refuses(t, pod, "up to 9, not 10")
	want := []config.Tuning{{Scheduler: config.Scheduler{Policy: config.PolicyFIFO, Priority: 10}}}
	for _, leave := range []string{"maxPriority: 10", "scheduler: {policy: rr, priority: 11}"} {
		assert.Equal(t, leave, withRT(t, "allow: scheduler, "+leave).tunings(t, pod), want)
	}
}

func TestTunedContainerStaysOffSharedCPUs(t *testing.T) {
	n := withRT(t, "allow: [shared, scheduler, balance], allowUnrequested: true, "+fifo10)
	n.refuses(t, inRT("shared: shared"), "would starve")
	n.refuses(t, inRT("shared: shared, balance: false, scheduler: {policy: other}"), "no other CPUs")
	assert.OK(t, n.resolve(inRT("shared: shared, scheduler: {policy: other}")).Err)

	set := podOf(text{native.PodKey: "{pool: rt, scope: pod}"},
		container("log", requesting(100)), container("app", requesting(2000)))
	got := withRT(t, "irqs: away, "+fifo10).tunings(t, set)
	assert.Equal(t, "on the rest of a set", got[0], config.Tuning{IRQsAway: true})
	assert.Equal(t, "on a slice", got[1].Scheduler.Policy, config.PolicyFIFO)
}

func TestSiblingsLeaveARealTimeContainerSomeOfItsPodsCPUs(t *testing.T) {
	for _, annotation := range []string{"rt", "{pool: rt, scope: pod}"} {
		last := func(podMilliCPU int64) error {
			pod := podOf(text{native.PodKey: annotation})
			podLevel := requesting(podMilliCPU)
			podLevel.Limit.MilliCPU = podMilliCPU
			pod.SetSpec(podLevel, []workload.ContainerSpec{
				container("bare", workload.Written{}),
				container("a", requesting(2000)),
				container("b", requesting(2000)),
			})
			results := withRT(t, fifo10).resolveAll(pod)
			return errors.Join(results[0].Err, results[1].Err, results[2].Err)
		}
		assert.Mentions(t, last(4000), `none of its pod's CPUs to "bare"`)
		assert.OK(t, last(5000))
	}
}

func TestRuleTunesWithoutAllow(t *testing.T) {
	n := newNode(t, `pools: {rt: {type: exclusive, allow: [], irqs: away, governor: performance}}
rules: [{use: {pool: rt, irqs: stay, kernelWork: away}}]`)
	want := []config.Tuning{{KernelWorkAway: true, Governor: "performance"}}
	assert.Equal(t, "the tuning", n.tunings(t, app(2000, nil)), want)
}

func TestAnnotationTunesADialectsGrant(t *testing.T) {
	got := withRT(t, "allow: [irqs]").tunings(t, inClass("LSR", inRT("irqs: away")))
	assert.Equal(t, "the tuning", got, []config.Tuning{{IRQsAway: true}})
}

func TestCRIOsAnnotationCannotVoidRequiredTuning(t *testing.T) {
	pod := app(2000, text{native.PodKey: "rt", "cpu-quota.crio.io": "disable"})
	withRT(t, "irqs: away, requireTuning: true").refuses(t, pod, "cannot set irqs", "cpu-quota.crio.io")
	assert.OK(t, withRT(t, "irqs: away").resolve(pod).Err)
	assert.OK(t, withRT(t, "kernelWork: away, requireTuning: true").resolve(pod).Err)
}

func TestContainersThatShareCPUsAndDifferOnTuningAreReported(t *testing.T) {
	n := withRT(t, "allow: [irqs, governor]")
	findings := func(a, b string) []request.Finding {
		pod := podOf(text{native.PodKey: "{pool: rt, " + a + "}", native.ContainerPrefix + "b": "{pool: rt, " + b + "}"})
		pod.SetSpec(guaranteed(2000), []workload.ContainerSpec{
			container("a", workload.Written{}),
			container("b", workload.Written{}),
		})
		return Sources.Check(n.cfg, pod)
	}
	assert.Equal(t, "where both get what they ask", findings("irqs: away", "governor: performance"), nil)
	assert.Equal(t, "the quieter wins", findings("irqs: stay", "irqs: away")[0].Key, native.PodKey)
	assert.Equal(t, "the first wins", findings("governor: a", "governor: b")[0].Key, native.ContainerPrefix+"b")
}
