package cpupooler_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/cli/manifest"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/request/cpupooler"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/internal/simulate/plan"
	"github.com/corral-nri/corral/internal/testkit/assert"
	"github.com/corral-nri/corral/internal/workload"
)

const configMap = "cpu-pooler-config.yaml"

// sample returns the path of one of nokia/CPU-Pooler's own files, or skips the test.
func sample(t *testing.T, name string) string {
	t.Helper()
	assert.Sample(t, "cpu-pooler/"+name)
	return filepath.Join(assert.SharedDir, "samples/cpu-pooler", name)
}

// layOut uses a machine whose CPU n has the sibling n+cores.
func layOut(t *testing.T, file, nodeType string, cores int) *allocator.Layout {
	t.Helper()
	labels := map[string]string{}
	if nodeType != "" {
		labels["nodeType"] = nodeType
	}
	cfg, problems := config.LoadFor(sample(t, file), labels)
	assert.OK(t, problems.Err())
	layout, problems := allocator.NewLayout(example.Generate(example.Shape{CoresPerSocket: cores, Threads: 2}), cfg)
	assert.OK(t, problems.Err())
	return layout
}

func TestSampleDevices(t *testing.T) {
	for _, c := range []struct {
		file, nodeType      string
		cores               int
		pool, devices, want string
	}{
		{configMap, "controller", 6, "exclusive-pool", "4", "4"},
		{configMap, "controller", 6, "exclusive-pool-2", "2", "2,8"},
		{configMap, "dpdk", 6, "exclusive-pool", "2-7", "2-7"},
		{"singleThreadExclusive.yaml", "", 40, "exclusive_caas", "22,35", "22,35"},
		{"multiThreadExclusive.yaml", "", 40, "exclusive_caas", "22,35", "22,35,62,75"},
		{"testpoolconfig1.yaml", "", 40, "exclusive_caas", "12", "12"},
	} {
		listed, err := bitset.Parse(c.devices)
		assert.OK(t, err)
		layout := layOut(t, c.file, c.nodeType, c.cores)
		share, err := cpupooler.ShareOf(layout, cpupooler.Devices{config.PoolerDomain + c.pool: listed})
		assert.OK(t, err)
		assert.Equal(t, fmt.Sprintf("%+v", c), share.Exclusive.String(), c.want)
	}
}

func TestSamplePoolFiles(t *testing.T) {
	cfg, _ := config.LoadFor(sample(t, configMap), map[string]string{"nodeType": "other"})
	assert.Equal(t, "the file of a node that none selects", cfg, nil)
	withoutDefault := layOut(t, "testpoolconfig2.yaml", "", 40)
	ordinary := allocator.New(withoutDefault).CPUsOf(config.SharedPool)
	for _, pool := range withoutDefault.Config().Pools {
		overlap := ordinary.And(bitset.From(pool.CPUs))
		assert.Equal(t, "ordinary containers' CPUs in pool "+pool.Name, overlap.String(), "")
	}
}

func TestSamplePods(t *testing.T) {
	for file, want := range map[string][]string{
		"cpu-test.yaml":                  {"0", "1-3", "1"},
		"cpu-test-exclusive.yaml":        {"2-3"},
		"cpu-test-shared-exclusive.yaml": {"1-3"},
	} {
		pods, _, err := manifest.Load([]string{sample(t, file)}, nil, manifest.Options{})
		assert.OK(t, err)
		report := plan.Place(all.Sources, plan.Machine{Layout: layOut(t, configMap, "dpdk", 8)}, pods)
		var cpus []string
		for _, c := range report.Containers {
			cpus = append(cpus, c.CPUs.String())
		}
		assert.Equal(t, fmt.Sprint(file, ", with the refusals ", report.Refusals), cpus, want)
	}
}

// reviewedPod returns the pod of a sample AdmissionReview.
func reviewedPod(t *testing.T, name string) *workload.Pod {
	t.Helper()
	var review struct {
		Request struct{ Object map[string]any }
	}
	assert.OK(t, json.Unmarshal(assert.Sample(t, "cpu-pooler/pod-spec-"+name+".json"), &review))
	review.Request.Object["kind"] = "Pod" // some leave it out
	object, err := json.Marshal(review.Request.Object)
	assert.OK(t, err)
	pods, _, err := manifest.Parse(name, object)
	assert.OK(t, err)
	return &pods[0]
}

func TestSampleAnnotations(t *testing.T) {
	cfg := layOut(t, configMap, "dpdk", 8).Config()
	check := func(name string) error {
		findings := cpupooler.Source.Check(nil, cfg, reviewedPod(t, name))
		if len(findings) == 0 {
			return nil
		}
		assert.Equal(t, "the kind", findings[0].Kind, request.Invalid)
		return errors.New(findings[0].Message)
	}
	assert.OK(t, check("shared-pool-req"))
	assert.OK(t, check("exclusive-pool-req"))
	assert.OK(t, check("wrong-excl-pool-value-req"))
	assert.Mentions(t, check("pool-req-missing"), "has no nokia.k8s.io/ limit")
	assert.Mentions(t, check("wrong-pool-value-req"), "160 of shared pools, but its limit is 120")
	assert.Mentions(t, check("excl-pool-req-missing"), "not among its limits")
}

func TestBadAnnotations(t *testing.T) {
	limits := map[string]map[string]int64{"a": {"nokia.k8s.io/exclusive": 1}}
	entry := func(process string) string { return `{"container": "a", "processes": [{` + process + `}]}` }
	good := entry(`"process": "x", "pool": "exclusive", "cpus": 2`)
	assert.OK(t, cpupooler.Validate("["+good+"]", limits))
	assert.Mentions(t, cpupooler.Validate(good, limits), "cannot unmarshal object")
	for want, entries := range map[string]string{
		"1.5":                  entry(`"process": "x", "cpus": 1.5`),
		"string":               entry(`"process": "x", "cpus": "1"`),
		"1 or more":            entry(`"process": "x", "cpus": -1`),
		`no "process"`:         entry(`"cpus": 1`),
		"not among its limits": entry(`"process": "x", "cpus": 1`),
		"more than twice":      entry(`"process": "x", "pool": "exclusive", "cpus": 3`),
		`no "processes"`:       `{"container": "a"}`,
		`no "container"`:       `{}`,
		"listed twice":         good + "," + good,
	} {
		assert.Mentions(t, cpupooler.Validate("["+entries+"]", limits), want)
	}
}
