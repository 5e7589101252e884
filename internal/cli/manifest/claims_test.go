package manifest

import (
	"strings"
	"testing"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const claimant = `kind: Pod
metadata: {name: p}
spec:
  resourceClaims: [{name: own, resourceClaimTemplateName: t}]
  containers: [{name: a, resources: {claims: [{name: own}]}}, {name: b}]
---
`

func claimTemplate(devices string) string {
	return object("ResourceClaimTemplate", "t", "spec: {spec: {devices: {"+devices+"}}}")
}

func TestEveryFieldOfAClaim(t *testing.T) {
	file := claimant + claimTemplate(`
  requests: [
    {name: cores, exactly: {deviceClassName: dra.cpu, capacity: {requests: {dra.cpu/cpu: "6"}}}},
    {name: gpu, firstAvailable: [{name: two, deviceClassName: a.io, count: 2}]}],
  constraints: [{requests: [cores, gpu/two], matchAttribute: a.io/b}, {distinctAttribute: a.io/c}],
  config: [{opaque: {driver: a.io, parameters: {b: c}}}, {opaque: {driver: dra.cpu, parameters: {memory: strict}}}]`)
	options, err := config.ParseClaimOptions([]byte(`{"memory": "strict"}`))
	assert.OK(t, err)
	spec := &workload.ClaimSpec{
		Requests: []workload.DeviceRequest{
			{{Names: []string{"cores"}, Class: "dra.cpu", Count: 1, MilliCPU: 6000}},
			{{Names: []string{"gpu", "gpu/two"}, Class: "a.io", Count: 2}},
		},
		Constraints: []workload.DeviceConstraint{
			{Requests: []string{"cores", "gpu/two"}, Attribute: "a.io/b"},
			{Attribute: "a.io/c", Distinct: true},
		},
		Options: options,
	}
	users := []workload.ClaimUser{{Container: "a"}}
	want := []workload.ClaimUse{{Name: "own", Users: users, Object: "t", FromTemplate: true, Spec: spec}}
	for _, text := range []string{file, "\ufeff---\n" + strings.ReplaceAll(file, "\n", "\r\n")} {
		pods, warnings, err := Parse("f", []byte(text))
		assert.OK(t, err)
		assert.Equal(t, "the claims", pods[0].ClaimUses, want)
		assert.Equal(t, "the warnings", warnings, nil)
	}
}

func TestWhatPlanCannotEvaluateIsAWarning(t *testing.T) {
	withCEL := claimTemplate("requests: [{name: r, exactly: {deviceClassName: a.io, selectors: [{cel: {}}]}}]")
	all := claimTemplate("requests: [{name: r, exactly: {deviceClassName: a.io, allocationMode: All}}]")
	for file, want := range map[string]string{
		claimant + withCEL: `f: line 7: the ResourceClaimTemplate "t" has a CEL selector`,
		claimant + all:     "asks for all devices",
		claimant:           `needs the ResourceClaimTemplate "t", which is in no manifest`,
		claimant + object("ResourceClaimTemplate", "t", "spec: {devices: {}}"): "has no spec.spec.devices",
	} {
		_, warnings, err := Parse("f", []byte(file))
		assert.OK(t, err)
		if len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%s has the warnings %q, want %q", file, warnings, want)
		}
	}
	_, warnings, err := Parse("f", []byte(withCEL))
	assert.OK(t, err)
	assert.Equal(t, "the warnings of a claim that no pod has", warnings, nil)
}

func TestBadClaims(t *testing.T) {
	cpus := func(rest string) string {
		return claimTemplate("requests: [{name: r, exactly: {deviceClassName: dra.cpu, " + rest + "}}]")
	}
	for file, want := range map[string]string{
		cpus("capacity: {requests: {dra.cpu/cpus: 2}}"):                                `did you mean "dra.cpu/cpu"?`,
		cpus("adminAccess: true"):                                                      "is not for CPUs",
		cpus("count: 33"):                                                              "from 1 to 32",
		claimTemplate("requests: [{name: r, deviceClassName: dra.cpu}]"):               "either exactly or firstAvailable",
		claimTemplate("constraints: [{requests: [r], matchAttribute: a.io/b}]"):        `has no request "r"`,
		claimTemplate("config: [{opaque: {driver: dra.cpu, parameters: {smt: odd}}}]"): `unknown value "odd"`,
		claimTemplate("") + "\n---\n" + claimTemplate(""):                              "already defined",
		withResources("claims: [{name: own}]"):                                         "add it to spec.resourceClaims",
	} {
		_, _, err := Parse("f", []byte(file))
		assert.Mentions(t, err, "f: line", want)
	}
}

func TestANameThatWasMeantForCorralsDriverIsAWarning(t *testing.T) {
	class := func(name string) string {
		return "requests: [{name: r, exactly: {deviceClassName: " + name + ", capacity: {requests: {dra.cpu/cpu: 6}}}}]"
	}
	driver := func(name string) string {
		return "config: [{opaque: {driver: " + name + ", parameters: {memory: strict}}}]"
	}
	for devices, want := range map[string]string{
		class("dra.cpus"):       `the class "dra.cpus", which is not corral's; did you mean "dra.cpu"?`,
		class("DRA.CPU"):        `the class "DRA.CPU"`,
		class("dra.cpu"):        "",
		class("dra.cpu-fast"):   "",
		driver("corral"):        `the driver "corral", which corral does not read; did you mean "dra.cpu"?`,
		driver("corral.nri.io"): `the driver "corral.nri.io"`,
		driver("dra-cpu"):       `the driver "dra-cpu"`,
		driver("dra.cpu"):       "",
		driver("dra.net"):       "",
		"requests: [{name: r, firstAvailable: [{name: s, deviceClassName: dra.cup}]}]": `the class "dra.cup"`,
	} {
		_, warnings, err := Parse("f", []byte(claimant+claimTemplate(devices)))
		assert.OK(t, err)
		if len(warnings) != min(len(want), 1) || !strings.Contains(strings.Join(warnings, ""), want) {
			t.Errorf("%s has the warnings %q, want %q", devices, warnings, want)
		}
	}
}
