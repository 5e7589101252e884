package webhook

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/kube/cpuclaim"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

const (
	forClaims = "pools: {claims: {type: exclusive, count: 8, dra: true, allow: [memory]}}"
	fourCPUs  = "requests: [{name: cpus, exactly: {deviceClassName: dra.cpu, capacity: {requests: {dra.cpu/cpu: 4}}}}]"
	oneGPU    = "requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]"
	usesCores = "resourceClaims: [{name: cores, resourceClaimTemplateName: t}], "
)

// withClaim returns a policy under which every claim and template has the same spec.devices.
func withClaim(t *testing.T, file, devices string) *Policy {
	t.Helper()
	claim := &resourcev1.ResourceClaim{}
	assert.OK(t, yaml.UnmarshalStrict([]byte("{"+devices+"}"), &claim.Spec.Devices))
	p := policy(t, map[string]string{"pools.yaml": file})
	p.Claim = func(cpuclaim.Object) (*cpuclaim.Claim, error) { return cpuclaim.Read(claim), nil }
	return p
}

func claimant(name, cpu string) string {
	return fmt.Sprintf("{name: %s, resources: {requests: {cpu: %s}, claims: [{name: cores}]}}", name, cpu)
}

func claimingPod(cpu string) string {
	return podOf("", usesCores+"containers: ["+claimant("app", cpu)+"]")
}

func TestAPodsRequestCoversItsClaims(t *testing.T) {
	const (
		helper = "{name: log, resources: {requests: {cpu: 500m}}}"
		bare   = "{name: app, resources: {claims: [{name: cores}]}}"
	)
	p := withClaim(t, forClaims, fourCPUs)
	for spec, want := range map[string]string{
		"containers: [" + claimant("app", "4") + "]":                                 "",
		"containers: [" + claimant("app", "4") + ", " + helper + "]":                 "",
		"containers: [" + claimant("a", "3") + ", " + claimant("b", "1") + "]":       "",
		"resources: {limits: {cpu: 4}}, containers: [" + bare + ", {name: b}]":       "",
		"containers: [" + claimant("app", "3999m") + "]":                             "request of container app to 4 ",
		"containers: [" + bare + "]":                                                 "request is 0, and must be 4",
		"containers: [" + claimant("a", "1") + ", " + claimant("b", "1") + "]":       "request of container a to 3 ",
		"resources: {limits: {cpu: 4}}, containers: [" + bare + ", " + helper + "]":  "cpu to 4500m",
		"containers: [" + bare + ", {name: b, resources: {limits: {cpu: 4}}}]":       "4 for its other containers",
		"containers: [" + helper + "]":                                               "set spec.resources.requests.cpu",
		"initContainers: [" + claimant("i", "4") + "], containers: [" + helper + "]": "must be 4500m",
	} {
		_, err := admit(t, p, podOf("", usesCores+spec))
		if want == "" {
			assert.OK(t, err)
		} else {
			assert.Mentions(t, err, `4 for its claim "cores"`, want)
		}
	}
	waived := withClaim(t, strings.Replace(forClaims, "dra: true", "dra: true, allowUnrequested: true", 1), fourCPUs)
	_, err := admit(t, waived, claimingPod("1m"))
	assert.OK(t, err)
}

func TestWhatAClaimCountsAs(t *testing.T) {
	cpus := func(amount string) string {
		return "deviceClassName: dra.cpu, capacity: {requests: {dra.cpu/cpu: " + amount + "}}"
	}
	for request, want := range map[string]string{
		"exactly: {deviceClassName: dra.cpu}":                                          "must be 2:",
		"exactly: {" + cpus("3") + "}":                                                 "must be 4:",
		"exactly: {" + cpus("2001m") + "}":                                             "must be 4:",
		"exactly: {count: 2, " + cpus("3") + "}":                                       "must be 8:",
		"exactly: {" + cpus("9E") + "}":                                                "must be 8192:",
		"exactly: {deviceClassName: fast, capacity: {requests: {dra.cpu/cpu: 6}}}":     "must be 6:",
		"firstAvailable: [{name: a, " + cpus("2") + "}, {name: b, " + cpus("6") + "}]": "must be 6:",
		"exactly: {allocationMode: All, " + cpus("2") + "}":                            "give a count",
	} {
		_, err := admit(t, withClaim(t, forClaims, "requests: [{name: r, "+request+"}]"), claimingPod("1"))
		assert.Mentions(t, err, want)
	}
}

func TestAClaimThatAPodListsTwiceCountsOnceAndATemplateTwice(t *testing.T) {
	twice := func(key string) string {
		const spec = "resourceClaims: [{name: cores, %[1]s: x}, {name: more, %[1]s: x}], containers: [%s]"
		return podOf("", fmt.Sprintf(spec, key, claimant("app", "4")))
	}
	p := withClaim(t, forClaims, fourCPUs)
	_, err := admit(t, p, twice("resourceClaimName"))
	assert.OK(t, err)
	_, err = admit(t, p, twice("resourceClaimTemplateName"))
	assert.Mentions(t, err, "must be 8")
}

func TestAContainerThatNamesOnlyTheGPUOfAClaimRunsElsewhere(t *testing.T) {
	p := withClaim(t, forClaims, strings.Replace(fourCPUs, "[", "[{name: gpu, exactly: {deviceClassName: gpu}}, ", 1))
	naming := func(request string) string {
		return strings.Replace(claimingPod("4"), "[{name: cores}]", "[{name: cores, request: "+request+"}]", 1)
	}
	_, err := admit(t, p, naming("cpus"))
	assert.OK(t, err)
	_, err = admit(t, p, naming("gpu"))
	assert.Mentions(t, err, "4 for its other containers")
}

func TestThePoolsLimitsHoldForAClaim(t *testing.T) {
	closed := strings.Replace(forClaims, "dra: true", "dra: true, namespaces: [ml]", 1)
	_, err := admit(t, withClaim(t, closed, fourCPUs), claimingPod("4"))
	assert.Mentions(t, err, `claim "cores": pool "claims" is not open to namespace "default"`)

	configured := func(driver, parameters string) error {
		devices := fmt.Sprintf("%s, config: [{opaque: {driver: %s, parameters: %s}}]", fourCPUs, driver, parameters)
		_, err := admit(t, withClaim(t, forClaims, devices), claimingPod("4"))
		return err
	}
	assert.OK(t, configured("dra.cpu", "{memory: strict}"), configured("gpu.example.com", "{mig: true}"))
	assert.Mentions(t, configured("dra.cpu", "{l3: spread}"), "does not let pods set the option l3")
	assert.Mentions(t, configured("dra.cpu", "{cpuConfig: {cpuset: 2-5}}"), "corral picks the CPUs itself")
}

func TestAClaimsContainerGetsNoUnitsAndWaitsForCorral(t *testing.T) {
	const file = `pools: {claims: {type: exclusive, count: 8, dra: true}, rt: {type: exclusive, count: 8}}
rules: [{match: {wholeCPUs: true}, use: rt}]`
	p := withClaim(t, file, fourCPUs)
	admitted, err := admit(t, p, claimingPod("4"))
	assert.OK(t, err)
	assert.Equal(t, "its limits", admitted.Spec.Containers[0].Resources.Limits, nil)
	assert.Equal(t, "its mark", admitted.Annotations, map[string]string{mark.Required: `["corral"]`})

	denied, err := admit(t, p, pod("annotations: {corral.nri.io/pod: claims}", "requests: {cpu: 2}"))
	assert.Mentions(t, err, "serves only claims")
	assert.Equal(t, "the limits of an annotated one", denied.Spec.Containers[0].Resources.Limits, nil)
}

func TestOtherClaimsAreLeftAlone(t *testing.T) {
	withoutPool := policy(t, map[string]string{"pools.yaml": "pools: {}"}) // which has no way to read a claim
	closed := strings.Replace(forClaims, "dra: true", "dra: true, disabled: true", 1)
	for _, p := range []*Policy{withoutPool, withClaim(t, closed, oneGPU)} {
		admitted, err := admit(t, p, claimingPod("1m"))
		assert.OK(t, err)
		assert.Equal(t, "its annotations", admitted.Annotations, nil)
	}
}

func TestAClaimThatCannotBeReadIsAWarning(t *testing.T) {
	p := policy(t, map[string]string{"pools.yaml": forClaims})
	reads := 0
	p.Claim = func(cpuclaim.Object) (*cpuclaim.Claim, error) {
		reads++
		return nil, errors.New("it does not exist yet")
	}
	many := &corev1.Pod{}
	for i := range 1000 {
		name := fmt.Sprint("c", i)
		entry := corev1.PodResourceClaim{Name: name, ResourceClaimName: &name}
		many.Spec.ResourceClaims = append(many.Spec.ResourceClaims, entry)
	}
	warnings, err := p.Validate(many, false)
	assert.OK(t, err)
	assert.Equal(t, "the reads", reads, mostClaims)
	assert.Equal(t, "the warnings", len(warnings), 1)
	assert.Mentions(t, errors.New(warnings[0]), `claim "c0": it does not exist yet`)
}

func TestAMisspeltCapacityIsAWarning(t *testing.T) {
	claiming := &corev1.Pod{}
	assert.OK(t, yaml.Unmarshal([]byte(claimingPod("4")), claiming))
	warnings, err := withClaim(t, forClaims, fourCPUs).Validate(claiming, true)
	assert.OK(t, err)
	assert.Equal(t, "the warnings of a sound claim", len(warnings), 0)

	misspelt := strings.Replace(fourCPUs, "dra.cpu/cpu", "dra.cpu/cpus", 1)
	warnings, err = withClaim(t, forClaims, misspelt).Validate(claiming, true)
	assert.OK(t, err)
	assert.Mentions(t, errors.New(strings.Join(warnings, " ")), `"dra.cpu/cpus"`, `did you mean "dra.cpu/cpu"?`)
}

func TestAResizeStillCoversTheClaims(t *testing.T) {
	p := withClaim(t, forClaims, fourCPUs)
	resize := func(from, to string) error {
		before := &corev1.Pod{}
		assert.OK(t, yaml.Unmarshal([]byte(claimingPod(from)), before))
		before.Status.Phase = corev1.PodRunning
		after := before.DeepCopy()
		after.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(to)
		return p.ValidateUpdate(before, after)
	}
	assert.OK(t, resize("6", "4"), resize("4", "4500m"), resize("1", "2"))
	assert.Mentions(t, resize("4", "3"), "request is 3, and must be 4")
	assert.Mentions(t, resize("2", "1"), "must be 4")
}
