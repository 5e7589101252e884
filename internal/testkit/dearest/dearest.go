// Package dearest gives the pods that cost a node the most, of those that it accepts.
// Each annotation that corral parses or keeps is at all of its limits. They go with PoolFile.
package dearest

import (
	"maps"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request/katalyst"
	"github.com/corral-nri/corral/internal/request/koordinator"
	"github.com/corral-nri/corral/internal/request/volcano"
)

// PoolFile turns on all that those annotations can change. It suits any machine.
const PoolFile = `pools:
  batch: {type: reclaimed}
katalyst:
  aliases: {reclaimed_cores: {example.com/tier: batch}}
colocation:
  burst: {kernelPercent: 50}
  classes:
    service: {memory: {lowPercent: 50}}
    batch: {memory: {highPercent: 80}}
`

// Container is the name that the annotations have entries for. A container of any other name is accepted too.
const Container = "app"

// Pod is what a pod of one container needs to be among the dearest.
type Pod struct {
	Name                string
	Labels, Annotations map[string]string
	QoS                 config.QoS
	MilliCPU            int64  // its container's request, and in a Guaranteed pod its limit
	Pool                string // that the container gets
}

// Pods returns one for each type of pool, since dialects that ask for different types do not go together.
func Pods() []Pod { return []Pod{Batch(), Shared(), Exclusive()} }

// Batch returns the dearest pod of a reclaimed pool. It requests nothing, so a node takes any number of them.
func Batch() Pod {
	p := newPod("batch", "BE")
	p.QoS = config.BestEffort
	p.addKatalyst(katalyst.Reclaimed)
	p.Annotations[evictionKey] = evictionPolicy(settingsBytes)
	return p
}

// Shared returns the dearest pod of a shared pool. It too requests nothing.
func Shared() Pod {
	p := newPod(config.SharedPool, "LS")
	p.QoS = config.BestEffort
	p.addKatalyst(katalyst.Shared)
	p.Annotations[statusKey] = resourceStatus(statusNodes, statusBytes)
	return p
}

// Exclusive returns the dearest pod with a CPU of its own.
func Exclusive() Pod {
	p := newPod(config.ExclusivePool, "LSR")
	p.QoS = config.Guaranteed
	p.MilliCPU = 1000
	p.Annotations[statusKey] = resourceStatus(statusNodes, statusBytes)
	p.Annotations[specKey] = resourceSpec(settingsBytes)
	p.Annotations[topologyKey] = topologySpec(settingsBytes)
	p.Annotations[volcano.PolicyKey] = volcano.Restricted
	return p
}

func newPod(pool, class string) Pod {
	annotations := map[string]string{
		resourcesKey: batchResources(batchContainers, batchBytes),
		burstKey:     cpuBurst(settingsBytes),
		memoryQoSKey: memoryQoS(settingsBytes),
		dedicatedKey: dedicated(initContainers, dedicatedBytes),
		planKey:      plan(planContainers, planBytes),
	}
	maps.Copy(annotations, placements(pool, ownKeys-1, placementsBytes)) // dedicatedKey is one too
	maps.Copy(annotations, crioKeys(crioContainerKeys))
	return Pod{
		Name:        "dearest-" + pool,
		Labels:      map[string]string{koordinator.ClassLabel: class},
		Annotations: annotations,
		Pool:        pool,
	}
}

func (p *Pod) addKatalyst(level string) {
	p.Annotations[katalyst.LevelKey] = level
	p.Annotations[cpuEnhancementKey] = enhancement(enhancementKeys, enhancementBytes)
	p.Annotations[memoryEnhancementKey] = enhancement(enhancementKeys, enhancementBytes)
	p.Annotations[networkEnhancementKey] = "{}"
}
