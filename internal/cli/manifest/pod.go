package manifest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
	"github.com/corral-nri/corral/internal/workload"
)

// readPod reads a Pod or a pod template. RuntimeHandler is still the name of
// the runtime class. Some controllers name the containers that have no name, as mayLackNames allows.
func readPod(template yamldoc.Value, mayLackNames bool) workload.Pod {
	metadata := template.Get("metadata").Pick("labels", "annotations")
	spec := template.Get("spec").Pick("initContainers", "containers", "runtimeClassName", "resources",
		"nodeSelector", "affinity", "resourceClaims")
	pod := workload.Pod{
		RuntimeHandler: text(spec["runtimeClassName"]),
		Labels:         readStrings(metadata["labels"]),
		Annotations:    readStrings(metadata["annotations"]),
		Affinity:       readAffinity(spec["nodeSelector"], spec["affinity"]),
	}
	inits := spec["initContainers"].Items()
	mains := spec["containers"].Items()
	if len(mains) == 0 {
		return pod
	}
	var containers []workload.ContainerSpec
	named := map[string]bool{}
	for i, item := range slices.Concat(inits, mains) {
		container := readContainer(item, i < len(inits))
		switch {
		case !item.IsMap(): // reading it has reported that
		case container.Name == "" && mayLackNames:
			container.Name = "container-" + strconv.Itoa(i)
		case container.Name == "":
			item.Failf("has no name; add one")
		case named[container.Name]:
			item.Failf("another container is also named %s; rename one of the two", suggest.Quote(container.Name))
		}
		named[container.Name] = true
		containers = append(containers, container)
	}
	pod.ClaimUses = readClaimUses(spec["resourceClaims"], slices.Concat(inits, mains))
	podLevel := readResources(spec["resources"]).written
	checkPodCovers(spec["resources"], podLevel, containers)
	pod.SetSpec(podLevel, containers)
	return pod
}

// checkPodCovers refuses, as the API server does, containers that request more CPU than their pod has.
func checkPodCovers(v yamldoc.Value, pod workload.Written, containers []workload.ContainerSpec) {
	const tooLittle = "the pod's CPU %s is %dm, and its containers request %dm; raise it, or lower theirs"
	switch requested := workload.PeakMilliCPU(containers); {
	case pod.HasCPURequest && requested > pod.Request.MilliCPU:
		v.Failf(tooLittle, "request", pod.Request.MilliCPU, requested)
	case pod.Limit.MilliCPU > 0 && requested > pod.Limit.MilliCPU:
		v.Failf(tooLittle, "limit", pod.Limit.MilliCPU, requested)
	}
}

func readContainer(item yamldoc.Value, amongInits bool) workload.ContainerSpec {
	fields := item.Pick("name", "restartPolicy", "resources", "env")
	asked := readResources(fields["resources"])
	container := workload.Container{
		Name:      text(fields["name"]),
		Hugepages: asked.hugepages,
		Extended:  asked.extended,
	}
	switch {
	case !amongInits:
		container.Role = workload.Main
	case strings.EqualFold(text(fields["restartPolicy"]), "Always"):
		container.Role = workload.Sidecar
	default:
		container.Role = workload.Init
	}
	for _, entry := range fields["env"].Items() {
		variable := entry.Pick("name", "value", "valueFrom")
		if variable["valueFrom"].Present() {
			continue
		}
		name := text(variable["name"])
		value := variable["value"].Text()
		container.Env = append(container.Env, name+"="+value)
		container.Devices.AddVariable(name, value)
	}
	return workload.ContainerSpec{Container: container, Written: asked.ofContainer()}
}

func readStrings(v yamldoc.Value) map[string]string {
	var values map[string]string
	for _, entry := range v.Entries() {
		if values == nil {
			values = map[string]string{}
		}
		switch {
		case entry.IsMap():
			entry.Failf("Kubernetes takes only text here; put the value in quotes")
		case entry.IsNull():
			values[entry.Key] = ""
		default:
			values[entry.Key] = entry.Text()
		}
	}
	return values
}
