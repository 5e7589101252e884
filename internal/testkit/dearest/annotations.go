package dearest

import (
	"fmt"
	"strings"

	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/native"
)

const (
	specKey      = "scheduling.koordinator.sh/resource-spec"
	topologyKey  = "scheduling.koordinator.sh/numa-topology-spec"
	evictionKey  = "koordinator.sh/eviction-policy"
	statusKey    = "scheduling.koordinator.sh/resource-status"
	resourcesKey = "node.koordinator.sh/extended-resource-spec"
	burstKey     = "koordinator.sh/cpuBurst"
	memoryQoSKey = "koordinator.sh/memoryQOS"

	cpuEnhancementKey     = "katalyst.kubewharf.io/cpu_enhancement"
	memoryEnhancementKey  = "katalyst.kubewharf.io/memory_enhancement"
	networkEnhancementKey = "katalyst.kubewharf.io/network_enhancement"

	dedicatedKey = request.DedicatedKey
	planKey      = request.PlanKey
)

// These are the limits as the docs state them. The tests hold the sources to them.
const (
	ownKeys         = 1024
	placementBytes  = 1 << 10
	placementsBytes = 16 << 10

	dedicatedBytes = 8 << 10
	initContainers = 128
	planBytes      = 8 << 10
	planContainers = 256

	settingsBytes   = 1 << 10
	statusBytes     = 4 << 10
	statusNodes     = 64
	batchBytes      = 16 << 10
	batchContainers = 128

	enhancementBytes = 2 << 10
	enhancementKeys  = 64

	crioContainerKeys = 128
)

// longestName is the limit on the part of a key after its domain, which Kubernetes sets.
const longestName = 63

// placements returns so many of corral's own keys. The containers' names and values add up to size bytes.
func placements(pool string, keys, size int) map[string]string {
	annotations := map[string]string{
		native.PodKey:                      placement(pool, placementBytes),
		native.ContainerPrefix + Container: placement(pool, placementBytes),
	}
	size -= len(Container) + placementBytes
	for left := keys - len(annotations); left > 0; left-- {
		entrySize := size / left
		size -= entrySize
		name := fmt.Sprint("c", left)
		annotations[native.ContainerPrefix+name] = strings.Repeat("x", entrySize-len(name))
	}
	return annotations
}

// placement is a map, which needs the YAML parser as a bare name does not.
func placement(pool string, size int) string {
	text := "{pool: " + pool + "} #"
	return text + strings.Repeat("x", size-len(text))
}

func dedicated(containers, size int) string {
	return fit(size, func(width int) string {
		return `{"cpus":1,"init":[` + list(containers, func(i int) string { return quotedName(i, width) }) + "]}"
	})
}

// plan has its bytes in the lists of CPUs, which are kept as text.
func plan(containers, size int) string {
	return fit(size, func(width int) string {
		cpus := `"0-8191` + strings.Repeat(",1", width) + `"`
		return "{" + list(containers, func(i int) string { return containerName(i) + ":" + cpus }) + "}"
	})
}

func resourceSpec(size int) string {
	const known = `"preferredCPUBindPolicy":"SpreadByPCPUs","preferredCPUExclusivePolicy":"NUMANodeLevel"`
	return withUnknownFields(known, size)
}

func topologySpec(size int) string {
	return withUnknownFields(`"numaTopologyPolicy":"Restricted"`, size)
}

func evictionPolicy(size int) string {
	return fit(size, func(width int) string { return `["BECPUEvict"` + strings.Repeat(`,""`, width) + "]" })
}

func cpuBurst(size int) string {
	const known = `"policy":"auto","cpuBurstPercent":100,"cfsQuotaBurstPercent":300,"cfsQuotaBurstPeriodSeconds":60`
	return withUnknownFields(known, size)
}

func memoryQoS(size int) string {
	const known = `"minLimitPercent":100,"lowLimitPercent":100,"throttlingPercent":50,"oomKillGroup":1,` +
		`"wmarkRatio":95,"priorityEnable":1`
	return withUnknownFields(known, size)
}

func withUnknownFields(known string, size int) string {
	return fit(size, func(width int) string { return "{" + known + strings.Repeat(`,"":0`, width) + "}" })
}

func resourceStatus(nodes, size int) string {
	resources := list(nodes, func(i int) string { return fmt.Sprintf(`{"node":%d}`, i) })
	return fit(size, func(width int) string {
		return `{"cpuset":"0-8191` + strings.Repeat(",0-8191", width) + `","numaNodeResources":[` + resources + "]}"
	})
}

func batchResources(containers, size int) string {
	const amounts = `{"kubernetes.io/batch-cpu":"1k","kubernetes.io/batch-memory":"1Gi"}`
	// So many entries leave no room for a request beside each limit.
	entry := func(i, withRequests int) string {
		if i < withRequests {
			return containerName(i) + `:{"limits":` + amounts + `,"requests":` + amounts + "}"
		}
		return containerName(i) + `:{"limits":` + amounts + "}"
	}
	return fit(size, func(width int) string {
		return `{"containers":{` + list(containers, func(i int) string { return entry(i, width) }) + "}}"
	})
}

func enhancement(keys, size int) string {
	known := []string{`"cpu_burst_policy":"static"`, `"suppression_tolerance_rate":"2"`, `"rss_overuse_threshold":"2"`}
	return fit(size, func(width int) string {
		unknown := list(keys-len(known), func(i int) string { return quotedName(i, width) + `:""` })
		return "{" + strings.Join(known, ",") + "," + unknown + "}"
	})
}

// crioKeys name other containers, so CRI-O's hooks leave Container alone.
func crioKeys(count int) map[string]string {
	annotations := map[string]string{}
	for i := range count {
		annotations[fmt.Sprintf("cpu-load-balancing.crio.io/%0*d", longestName, i)] = "disable"
	}
	return annotations
}

// fit returns the widest JSON that fits a size, padded to exactly that. The text must grow with its width.
func fit(size int, json func(width int) string) string {
	text := json(0)
	for width := 1; ; width++ {
		wider := json(width)
		if len(wider) > size {
			return text + strings.Repeat(" ", size-len(text))
		}
		text = wider
	}
}

func list(count int, member func(i int) string) string {
	members := make([]string, count)
	for i := range members {
		members[i] = member(i)
	}
	return strings.Join(members, ",")
}

// containerName is in quotes. The first is Container.
func containerName(i int) string {
	if i == 0 {
		return `"` + Container + `"`
	}
	return quotedName(i, 0)
}

func quotedName(i, width int) string { return fmt.Sprintf(`"c%0*d"`, width, i) }
