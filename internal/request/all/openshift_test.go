package all

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/internal/workload/crio"
)

const (
	withOpenShift = "dialects: [openshift]\n"
	mixedKey      = crio.SharedKey + "/app"
	twoExclusive  = "{pool: exclusive, cpus: 2}"
)

// onContainerd returns a pod as every program sees it, but a daemon beside CRI-O.
func onContainerd(pod *workload.Pod) *workload.Pod {
	pod.CRIO = crio.Pod{}
	return pod
}

func telco(annotations text) *workload.Pod { return onContainerd(app(2000, annotations)) }

// warnings returns what the webhook and plan say of a pod.
func (n *node) warnings(pod *workload.Pod) error {
	var all []error
	for _, finding := range Sources.Check(n.cfg, pod) {
		all = append(all, errors.New(finding.Message))
	}
	return errors.Join(all...)
}

func TestOpenShiftsAnnotationsBecomeRequiredTuning(t *testing.T) {
	n := newNode(t, withOpenShift)
	unbalanced := config.Tuning{Isolate: true, Unbalanced: true}
	for _, test := range []struct {
		key, value string
		want       config.Tuning
	}{
		{crio.LoadBalancingKey, "disable", unbalanced},
		{crio.LoadBalancingKey + "/app", "true", unbalanced},
		{crio.IRQKey, "true", config.Tuning{IRQsAway: true}},
		{crio.IRQKey + "/app", "housekeeping", config.Tuning{IRQsAway: true, Housekeeping: true}},
		{crio.CStatesKey, "disable", config.Tuning{MaxWakeLatency: new(time.Duration(0))}},
		{crio.CStatesKey, "max_latency:10", config.Tuning{MaxWakeLatency: new(10 * time.Microsecond)}},
		{crio.CStatesKey, "enable", config.Tuning{}},
		{crio.GovernorKey, "performance", config.Tuning{Governor: "performance"}},
	} {
		test.want.Required = true
		annotations := text{test.key: test.value}
		for _, pod := range []*workload.Pod{telco(annotations), app(2000, annotations)} {
			got := n.gives(t, pod, twoExclusive).Tuning
			assert.Equal(t, fmt.Sprint("what differs for ", annotations), got.Differences(test.want).String(), "")
			assert.OK(t, n.warnings(pod))
		}
	}
	assert.Equal(t, "the quota tunes", n.gives(t, telco(text{quotaKey: "disable"}), twoExclusive).Tuning != nil, false)
}

func TestOpenShiftPinsWhatCRIOActsOn(t *testing.T) {
	n := newNode(t, withOpenShift+usualPools+"rules: [{match: {container: ruled}, use: rt}]")
	annotations := text{crio.IRQKey: "disable", crio.IRQKey + "/exempt": "enable"}
	results := n.resolveAll(onContainerd(podOf(annotations, container("app", guaranteed(2000)),
		container("ruled", guaranteed(1000)), container("exempt", guaranteed(2000)), container("side", guaranteed(500)))))
	for i, want := range []string{twoExclusive, "{pool: rt, cpus: 1}", "shared", "shared"} {
		assert.OK(t, results[i].Err)
		assert.Equal(t, results[i].Request.Container, results[i].Request.String(), want)
		assert.Equal(t, "it is tuned", results[i].Tuning != nil, results[i].Exclusive())
	}
	assert.Mentions(t, errors.New(results[3].Origin.PassedOver), crio.IRQKey, "whole number")
	n.gives(t, onContainerd(podOf(annotations, container("app", requesting(2000)))), "shared")
}

func TestOpenShiftRefusesWhatCannotWork(t *testing.T) {
	n := newNode(t, withOpenShift+`pools:
  exclusive: {type: exclusive, allowUnrequested: true}
  strict: {type: exclusive, allow: [irqs], allowUnrequested: true}
  paid: {type: exclusive}
  caged: {type: exclusive, isolate: true, allowUnrequested: true}`)
	for _, value := range []string{"", "off", "max_latency:0", "max_latency:-1", "max_latency:1us", "10"} {
		n.refuses(t, telco(text{crio.CStatesKey: value}), crio.CStatesKey, "max_latency:N")
	}
	n.refuses(t, telco(text{crio.GovernorKey: "../x"}), crio.GovernorKey, "not a governor")
	n.refuses(t, telco(text{quotaKey: "disable", native.PodKey: "shared"}), quotaKey, native.PodKey)

	n.gives(t, telco(text{crio.IRQKey: "disable", native.PodKey: "strict"}), "{pool: strict, cpus: 2}")
	n.refuses(t, telco(text{crio.CStatesKey: "disable", native.PodKey: "strict"}), crio.CStatesKey, "maxWakeLatency")

	n.refuses(t, telco(text{mixedKey: "enable", crio.LoadBalancingKey: "disable"}), crio.SharedKey, "partition")
	n.refuses(t, telco(text{mixedKey: "enable", native.PodKey: "strict"}), mixedKey, "option shared")
	n.refuses(t, telco(text{mixedKey: "enable", native.PodKey: "paid"}), mixedKey, "void its CPU limit")
	n.refuses(t, telco(text{mixedKey: "enable", native.PodKey: "caged"}), mixedKey, "isolate")

	many := text{}
	for i := range crio.MaxContainerKeys + 1 {
		many[fmt.Sprint(quotaKey, "/c", i)] = "disable"
	}
	n.refuses(t, telco(many), "more than 128")
	newNode(t, usualPools).gives(t, telco(many), "shared")
}

func TestOpenShiftsSharedCPUsComeFromAPool(t *testing.T) {
	const pools = withOpenShift + "pools:\n  exclusive: {type: exclusive, allowUnrequested: true}\n"
	mixed := telco(text{mixedKey: "enable"})
	newNode(t, pools).gives(t, mixed, "{pool: exclusive, cpus: 2, shared: shared}")

	n := newNode(t, pools+"  openshift-shared: {type: shared, count: 2}\n  web: {type: shared}")
	n.gives(t, mixed, "{pool: exclusive, cpus: 2, shared: openshift-shared}")
	n.gives(t, telco(text{mixedKey: "enable", native.PodKey: "{pool: exclusive, shared: web}"}),
		"{pool: exclusive, cpus: 2, shared: web}")
}

func TestOpenShiftTellsOfWhatHasNoEffect(t *testing.T) {
	n := newNode(t, withOpenShift)
	for why, pod := range map[string]*workload.Pod{
		`did you mean "disable"?`:           telco(text{quotaKey: "Disable"}),
		`did you mean "cpu-quota.crio.io"?`: telco(text{"CPU-quotas.crio.io": "disable"}),
		"add /NAME":                         telco(text{crio.SharedKey: "enable"}),
		"remove the container's name":       telco(text{crio.GovernorKey + "/app": "performance"}),
		"not Guaranteed":                    onContainerd(podOf(text{quotaKey: "true"}, container("app", requesting(2000)))),
	} {
		assert.Mentions(t, n.warnings(pod), "has no effect", why)
		assert.Equal(t, "the node's warnings", n.gives(t, pod, "shared").QoS.Unsupported, []string{n.warnings(pod).Error()})
	}
	for _, key := range []string{"cpu-quota.cri-o.io", "cpu-quota.crio", "cpu-quota.crio.com/app", "cup-quota.crio.io"} {
		assert.Mentions(t, n.warnings(telco(text{key: "disable"})), `did you mean "cpu-quota.crio.io"?`)
	}
	assert.OK(t, n.warnings(telco(text{"cpu-quota.example.com": "disable", "cpu": "2"})))
	assert.Mentions(t, n.warnings(telco(text{quotaKey + "/db": "disable"})), "no such container")
	assert.Mentions(t, n.warnings(onContainerd(app(1500, text{quotaKey: "disable"}))), "whole number")
	assert.OK(t, n.warnings(telco(text{quotaKey: "enable", "skip-gomaxprocs.crio.io": "true"})))
}

func TestOpenShiftIsOffUnlessListed(t *testing.T) {
	n := newNode(t, usualPools)
	annotations := text{crio.IRQKey: "disable"}
	ignored := n.gives(t, telco(annotations), "shared")
	warning := n.warnings(telco(annotations))
	assert.Mentions(t, warning, crio.IRQKey, "unless the runtime is CRI-O", "leave out openshift")
	assert.Equal(t, "the node's warnings", ignored.QoS.Unsupported, []string{warning.Error()})

	hooked := n.gives(t, app(2000, annotations), twoExclusive)
	assert.Equal(t, "the warnings beside CRI-O", len(hooked.QoS.Unsupported), 0)
}

func TestOpenShiftCannotTuneAClaim(t *testing.T) {
	n := newNode(t, withOpenShift+"pools: {claims: {type: exclusive, count: 4, dra: true}}")
	claim := &workload.PreparedClaim{
		Claim: workload.Claim{UID: "0a", Namespace: "default", Name: "cpus", PodUIDs: []string{"uid"}},
		Pool:  "claims",
		CPUs:  bitset.Of(1, 17),
	}
	n.Claims = map[string]*workload.PreparedClaim{claim.UID: claim}
	onClaim := func(pod *workload.Pod) *workload.Pod {
		pod.Containers[0].Env = []string{claim.Variable()}
		return pod
	}
	n.refuses(t, onClaim(telco(text{crio.IRQKey: "disable"})), crio.IRQKey, "claim")
	n.gives(t, onClaim(telco(text{quotaKey: "disable"})), "{pool: claims, cpus: 2}")
	n.gives(t, onClaim(app(2000, text{crio.IRQKey: "disable"})), "{pool: claims, cpus: 2}")
}

func TestOpenShiftSaysThatKataKeepsItsQuota(t *testing.T) {
	pod := telco(text{quotaKey: "disable"})
	pod.RuntimeHandler = "kata"
	notes := newNode(t, withOpenShift).gives(t, pod, twoExclusive).QoS.Unsupported
	assert.Mentions(t, errors.New(fmt.Sprint(notes)), quotaKey, "lifts no quota")
}
