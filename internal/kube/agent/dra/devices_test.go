package dra

import (
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/testkit/assert"
)

func TestDevicesHaveThePeersAttributesAndGoByWholeCores(t *testing.T) {
	got := Devices([]status.Pool{{}, {Groups: []status.Group{
		{Device: "cpudevnuma000", NUMANode: new(0), ThreadsPerCore: 2},
		{Device: "cpudevnuma003", NUMANode: new(3), Socket: 1, CPUs: bitset.Of(2, 3, 6, 7), ThreadsPerCore: 2},
		{Device: "cpudevsocket000", CPUs: bitset.Of(1), ThreadsPerCore: 1},
	}}})
	var want []resourcev1.Device
	assert.OK(t, yaml.UnmarshalStrict([]byte(`
- name: cpudevnuma003
  allowMultipleAllocations: true
  attributes:
    dra.cpu/socketID: {int: 1}
    dra.cpu/numCPUs: {int: 4}
    dra.cpu/smtEnabled: {bool: true}
    dra.cpu/numaNodeID: {int: 3}
    dra.net/numaNode: {int: 3}
    resource.kubernetes.io/numaNode: {int: 3}
  capacity:
    dra.cpu/cpu: {value: 4, requestPolicy: {default: 2, validRange: {min: 2, step: 2}}}
- name: cpudevsocket000
  allowMultipleAllocations: true
  attributes:
    dra.cpu/socketID: {int: 0}
    dra.cpu/numCPUs: {int: 1}
    dra.cpu/smtEnabled: {bool: false}
  capacity:
    dra.cpu/cpu: {value: 1, requestPolicy: {default: 1, validValues: [1]}}
`), &want))
	if !equality.Semantic.DeepEqual(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}
