package deviceplugin

import (
	"strings"
	"testing"

	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/units"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/testkit/recorded"
	"github.com/corral-nri/corral/topology"
)

// advertised returns the first pool file's resources by name, and how many devices each has, by pool.
func advertised(t *testing.T, m *topology.Machine, text string) (map[string]resource, map[string]int) {
	t.Helper()
	bundle, problems := config.ParseBundle("", []byte(text), func(config.DataMap) bool { return false })
	assert.OK(t, problems.Err())
	layout, _ := allocator.NewLayout(m, bundle.Files[0])
	counts := map[string]int{}
	all := resourcesOf(layout, units.Capacities(layout))
	for name, r := range all {
		_, pool, _ := strings.Cut(name, "/")
		counts[pool] = len(r.devices())
	}
	return all, counts
}

func environment(t *testing.T, r resource, ids ...string) map[string]string {
	t.Helper()
	variables, err := r.environment(ids)
	assert.OK(t, err)
	return variables
}

func TestUnits(t *testing.T) {
	all, counts := advertised(t, example.Example(), `
pools:
  rt: {type: exclusive, count: 8}
  web: {type: shared, count: 4}
  batch: {type: reclaimed}
  shared: {type: shared, min: 4}`)
	assert.Equal(t, "devices", counts, map[string]int{"rt": 8, "web": 400, "exclusive": 16})
	assert.Equal(t, "variables", environment(t, all["corral.nri.io/rt"], "0"), nil)
}

func TestKubeletIsSteeredToOneNode(t *testing.T) {
	all, _ := advertised(t, example.Example(), "nodeSelector: {}\npools: {default: {cpus: 0}, exclusive: {cpus: 6-11}}")
	r := all["nokia.k8s.io/exclusive"]
	assert.Equal(t, "the NUMA hint of CPU 8", r.devices()[2].Topology.Nodes[0].ID, 1)
	prefer := func(size int32, kept ...string) string {
		ids := r.prefer(&pluginapi.ContainerPreferredAllocationRequest{
			AvailableDeviceIDs:   []string{"6", "7", "8", "9", "10", "11"},
			MustIncludeDeviceIDs: kept,
			AllocationSize:       size,
		})
		return strings.Join(ids, " ")
	}
	assert.Equal(t, "three", prefer(3), "8 9 10")
	assert.Equal(t, "two, in the tighter place", prefer(2), "6 7")
	assert.Equal(t, "two, beside an init container's", prefer(2, "11"), "8 11")
}

func TestPoolerSamples(t *testing.T) {
	sample := string(assert.Sample(t, "cpu-pooler/cpu-pooler-config.yaml"))
	all, counts := advertised(t, recorded.Machine(t, "ryzen-1600-12t"), sample)
	assert.Equal(t, "the controller's devices", counts,
		map[string]int{"exclusive-pool": 2, "exclusive-pool-2": 2, "shared-pool": 1000})
	assert.Equal(t, "singleThreaded", environment(t, all["nokia.k8s.io/exclusive-pool"], "4"),
		map[string]string{"EXCLUSIVE_CPUS": "4"})
	assert.Equal(t, "multiThreaded", environment(t, all["nokia.k8s.io/exclusive-pool-2"], "2"),
		map[string]string{"EXCLUSIVE_CPUS": "2,8"})
	assert.Equal(t, "shared", environment(t, all["nokia.k8s.io/shared-pool"], "17"),
		map[string]string{"SHARED_CPUS": "1"})

	large := example.Generate(example.Shape{Sockets: 2, CoresPerSocket: 20, Threads: 2})
	for file, want := range map[string]string{
		"singleThreadExclusive.yaml": "22,35",
		"multiThreadExclusive.yaml":  "22,35,62,75",
	} {
		all, counts := advertised(t, large, string(assert.Sample(t, "cpu-pooler/"+file)))
		assert.Equal(t, file, counts, map[string]int{"exclusive_caas": 19, "shared_caas": 12000})
		variables := environment(t, all["nokia.k8s.io/exclusive_caas"], "35", "22")
		assert.Equal(t, file, variables["EXCLUSIVE_CPUS"], want)
	}
}
