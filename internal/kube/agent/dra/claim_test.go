package dra

import (
	"fmt"
	"strings"
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const (
	fourCPUs = "{request: cores/big, driver: dra.cpu, pool: node, device: cpudevnuma001, shareID: s, " +
		"consumedCapacity: {dra.cpu/cpu: 4}}"
	gpu = "{request: gpu, driver: gpu.example, pool: node, device: gpu-0}"
)

// allocated returns the claim ml/train, which is reserved for the pod with the UID "pod".
func allocated(t *testing.T, results, configs string) *resourcev1.ResourceClaim {
	t.Helper()
	object := &resourcev1.ResourceClaim{}
	assert.OK(t, yaml.UnmarshalStrict(fmt.Appendf(nil, `
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {namespace: ml, name: train, uid: c-1}
status:
  reservedFor: [{resource: pods, name: a, uid: pod}, {apiGroup: example, resource: pods, name: b, uid: other}]
  allocation: {devices: {results: [%s], config: [%s]}}`, results, configs), object))
	return object
}

func opaque(source, driver, parameters string) string {
	return fmt.Sprintf("{source: From%s, opaque: {driver: %s, parameters: {%s}}},", source, driver, parameters)
}

func TestAClaimHasOnlyItsCPUsAndPods(t *testing.T) {
	claim, err := ClaimOf(allocated(t, gpu+","+fourCPUs, opaque("Claim", "gpu.example", "sharing: mps")), "node")
	assert.OK(t, err)
	assert.Equal(t, "the claim", claim, &workload.Claim{
		UID:       "c-1",
		Namespace: "ml",
		Name:      "train",
		PodUIDs:   []string{"pod"},
		Results:   []workload.ClaimResult{{Device: "cpudevnuma001", CPUs: 4}},
	})
}

func TestAClaimsConfigReplacesItsClasses(t *testing.T) {
	class := opaque("Class", "dra.cpu", "numa: single")
	own := opaque("Claim", "dra.cpu", "memory: strict")
	for configs, parameters := range map[string]string{
		class:             `{"numa": "single"}`,
		class + own + own: `{"memory": "strict"}`,
	} {
		want, err := config.ParseClaimOptions([]byte(parameters))
		assert.OK(t, err)
		claim, err := ClaimOf(allocated(t, fourCPUs, configs), "node")
		assert.OK(t, err)
		assert.Equal(t, configs, claim.Options, want)
	}
}

func TestABadClaimIsToldWhatToChange(t *testing.T) {
	with := func(old, replacement string) string { return strings.Replace(fourCPUs, old, replacement, 1) }
	strict := opaque("Claim", "dra.cpu", "memory: strict")
	for _, c := range []struct{ results, configs, word string }{
		{with("cpu: 4", "cpu: 1500m"), "", "whole number"},
		{with("cpu: 4", "cpu: 0"), "", "whole number"},
		{with("cpu: 4", "cpu: 8E"), "", "whole number"},
		{with("dra.cpu/cpu: 4", ""), "", "DRAConsumableCapacity"},
		{with("shareID: s", "adminAccess: true"), "", "adminAccess"},
		{with("pool: node", "pool: far"), "", "the node far"},
		{gpu, "", "0 devices"},
		{fourCPUs, opaque("Claim", "dra.cpu", "memory: strikt"), "strikt"},
		{fourCPUs, strict + opaque("Claim", "dra.cpu", "memory: local"), "keep one"},
	} {
		_, err := ClaimOf(allocated(t, c.results, c.configs), "node")
		assert.Mentions(t, err, c.word)
	}
	_, err := ClaimOf(&resourcev1.ResourceClaim{}, "node")
	assert.Mentions(t, err, "not allocated")
}
