// Package koordinator translates Koordinator's pod metadata and ConfigMap.
package koordinator

import (
	"fmt"
	"maps"
	"slices"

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
	domain = "koordinator.sh"

	topologyKey  = "scheduling.koordinator.sh/numa-topology-spec"
	evictionKey  = "koordinator.sh/eviction-policy"
	specKey      = "scheduling.koordinator.sh/resource-spec"
	statusKey    = "scheduling.koordinator.sh/resource-status"
	resourcesKey = "node.koordinator.sh/extended-resource-spec"
	burstKey     = "koordinator.sh/cpuBurst"
	memoryKey    = "koordinator.sh/memoryQOS"

	// systemPool takes the class SYSTEM, if the pool file has it.
	systemPool = "system"
)

// maxSettingsBytes is the limit on the annotations that have a few fields each.
const maxSettingsBytes = 1 << 10

var statusLimit = request.Limit{Bytes: 4 << 10, Entries: 64, Depth: 2, Noun: "NUMA nodes"}

var (
	podLabels      = request.Vocabulary{Noun: "label", Domain: domain, Keys: []string{ClassLabel}}
	podAnnotations = request.Vocabulary{
		Noun:   "annotation",
		Domain: domain,
		Keys:   []string{specKey, topologyKey, statusKey, resourcesKey, burstKey, memoryKey, evictionKey},
		Labels: podLabels.Keys,
	}
)

// classes maps the label's values to corral's classes.
var classes = map[string]config.Class{
	"LSE":    config.Critical,
	"LSR":    config.Critical,
	"LS":     config.Service,
	"BE":     config.Batch,
	"SYSTEM": config.System,
}

// Source is Koordinator's dialect.
var Source = request.Source{Dialect: config.Koordinator, Sign: sign, Read: read, Check: checkPod}

func sign(_ *config.Config, pod *workload.Pod) string {
	if classes[pod.Labels[ClassLabel]] != "" {
		return ClassLabel
	}
	return request.FirstAnnotation(pod, specKey, topologyKey, resourcesKey, burstKey, memoryKey, evictionKey)
}

type reading struct {
	class    config.Class // "" without the label
	origin   request.Origin
	spec     bindSpec
	topology topologySpec
	// These are where Koordinator's scheduler placed it. Anyone can write that, so it is only ever a preference.
	cpus, nodes bitset.Set

	batch  batchResources
	burst  *request.BurstPatch
	memory *request.MemoryPatch
	notes
}

func read(_ *config.Config, pod *workload.Pod) (request.Reading, error) {
	r, err := readPod(pod)
	if r == nil {
		return nil, err
	}
	return r, nil
}

// readPod returns nil for a pod that has no key of Koordinator's.
func readPod(pod *workload.Pod) (*reading, error) {
	label := pod.Labels[ClassLabel]
	unread := slices.Concat(podLabels.Unread(pod.Labels), podAnnotations.Unread(pod.Annotations))
	if label == "" && len(unread) == 0 && request.FirstAnnotation(pod, podAnnotations.Keys...) == "" {
		return nil, nil
	}
	r := &reading{class: classes[label], notes: unread}
	if r.class != "" {
		r.origin = request.Origin{Kind: request.ByPod, Text: "label " + ClassLabel + ": " + label}
	} else if err := oneOf("label "+ClassLabel, label, slices.Sorted(maps.Keys(classes))...); err != nil {
		r.add(err.Error())
	}
	r.checkEvictions(pod)
	steps := []func(*workload.Pod) error{r.readSpec, r.readTopology, r.readStatus, r.readBatch, r.readBurst, r.readMemory}
	for _, step := range steps {
		if err := step(pod); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// checkPod warns of what a node will, and of the resources that keep a pod from ever getting to one.
func checkPod(_ request.Resolver, _ *config.Config, pod *workload.Pod) []request.Finding {
	var all notes
	if r, _ := readPod(pod); r != nil { // resolving the pod reports an error
		all = r.notes
	}
	for _, resource := range []string{"kubernetes.io/mid-cpu", "kubernetes.io/mid-memory"} {
		if slices.ContainsFunc(pod.Containers, func(c workload.Container) bool { return c.Extended[resource] > 0 }) {
			all.add(fmt.Sprintf("corral does not offer %s, so the pod stays Pending unless something else does; "+
				"request cpu and memory, or %s and %s", resource, BatchCPU, BatchMemory))
		}
	}
	return request.Warnings(all)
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
	if !decode(&r.notes, statusKey, text, &placed) {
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

func (r *reading) Apply(d *request.Draft) error {
	d.QoS.Class = r.class
	d.QoS.Batch = r.batch.of(d.Container.Name)
	d.QoS.PodBatchLimit = r.batch.podLimit
	d.QoS.Burst = r.burst
	d.QoS.Memory = r.memory
	d.QoS.AddUnsupported(r.notes)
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
	if r.class == config.Critical || r.class == config.Service {
		if err := r.topology.align(d.Node.Hints, wish); err != nil {
			return err
		}
	}
	return d.Want(wish)
}
