// Package koordinator translates Koordinator's pod metadata and ConfigMap.
package koordinator

import (
	"encoding/json"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// The pod's label, and the batch resources.
const (
	ClassLabel  = "koordinator.sh/qosClass"
	BatchCPU    = "kubernetes.io/batch-cpu"
	BatchMemory = "kubernetes.io/batch-memory"
	// These are the deprecated spellings.
	OldBatchCPU    = "koordinator.sh/batch-cpu"
	OldBatchMemory = "koordinator.sh/batch-memory"
)

const (
	specKey      = "scheduling.koordinator.sh/resource-spec"
	statusKey    = "scheduling.koordinator.sh/resource-status"
	resourcesKey = "node.koordinator.sh/extended-resource-spec"
	burstKey     = "koordinator.sh/cpuBurst"
	memoryKey    = "koordinator.sh/memoryQOS"

	// systemPool takes the class SYSTEM, if the pool file has it.
	systemPool = "system"
)

// maxSettingsBytes is the limit on specKey, burstKey and memoryKey, which have a few fields each.
const maxSettingsBytes = 1 << 10

var statusLimit = request.Limit{Bytes: 4 << 10, Entries: 64, Depth: 2, Noun: "NUMA nodes"}

// classes maps the label's values to corral's classes.
var classes = map[string]config.Class{
	"LSE":    config.Critical,
	"LSR":    config.Critical,
	"LS":     config.Service,
	"BE":     config.Batch,
	"SYSTEM": config.System,
}

// Source is Koordinator's dialect.
var Source = request.Source{Dialect: config.Koordinator, Sign: sign, Read: read}

func sign(_ *config.Config, pod *workload.Pod) string {
	if classes[pod.Labels[ClassLabel]] != "" {
		return ClassLabel
	}
	return request.FirstAnnotation(pod, specKey, resourcesKey, burstKey, memoryKey)
}

type reading struct {
	class  config.Class // "" without the label
	origin request.Origin
	spec   bindSpec
	// These are where Koordinator's scheduler placed it. Anyone can write that, so it is only ever a preference.
	cpus, nodes bitset.Set

	batch       batchResources
	burst       *request.BurstPatch
	memory      *request.MemoryPatch
	unsupported []string
}

func read(_ *config.Config, pod *workload.Pod) (request.Reading, error) {
	label := pod.Labels[ClassLabel]
	tuned := pod.Annotations[resourcesKey] != "" || pod.Annotations[burstKey] != "" || pod.Annotations[memoryKey] != ""
	if classes[label] == "" && !tuned {
		return nil, nil
	}
	r := &reading{class: classes[label]}
	if r.class != "" {
		r.origin = request.Origin{Kind: request.ByPod, Text: "label " + ClassLabel + ": " + label}
	}
	for _, step := range []func(*workload.Pod) error{r.readSpec, r.readStatus, r.readBatch, r.readBurst, r.readMemory} {
		if err := step(pod); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *reading) readStatus(pod *workload.Pod) error {
	if r.class == "" || r.class == config.Batch {
		return nil
	}
	text, err := statusLimit.Annotation(pod, statusKey)
	if err != nil {
		return err
	}
	var placed struct {
		CPUSet            bitset.Set
		NUMANodeResources []struct{ Node uint8 }
	}
	if !decodes(text, &placed) {
		return nil
	}
	var nodes []int
	for _, resources := range placed.NUMANodeResources {
		nodes = append(nodes, int(resources.Node))
	}
	r.cpus = placed.CPUSet
	r.nodes = bitset.Of(nodes...)
	return nil
}

// decodes lays JSON over a value, and reports whether there was any and it was well formed.
func decodes[T any](text string, value *T) bool {
	return text != "" && json.Unmarshal([]byte(text), value) == nil
}

func (r *reading) Apply(d *request.Draft) error {
	d.QoS.Class = r.class
	d.QoS.Batch = r.batch.of(d.Container.Name)
	d.QoS.PodBatchLimit = r.batch.podLimit
	d.QoS.Burst = r.burst
	d.QoS.Memory = r.memory
	d.QoS.AddUnsupported(r.unsupported)
	if r.class == "" {
		return nil
	}
	wish := &request.Wish{Origin: r.origin, Type: config.Shared, Earlier: r.cpus}
	wish.Traits.Nodes = r.nodes
	switch r.class {
	case config.Critical:
		if err := r.spec.bind(d, wish); err != nil {
			return err
		}
	case config.Batch:
		wish.Type = config.Reclaimed
	case config.System:
		if pool := d.Config.Pool(systemPool); pool != nil && pool.Type == config.Shared {
			wish.Placement.Pool = pool.Name
		}
	}
	return d.Want(wish)
}
