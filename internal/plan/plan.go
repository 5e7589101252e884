// Package plan places manifests on a machine as the daemon would, without touching it.
package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/annotation"
	"github.com/corral-nri/corral/internal/cpupooler"
	"github.com/corral-nri/corral/internal/dialect"
	"github.com/corral-nri/corral/internal/manifest"
	"github.com/corral-nri/corral/internal/node"
	"github.com/corral-nri/corral/internal/status"
)

// Place starts the pods in their order, and reports where they end up.
func Place(layout *allocator.Layout, locate node.Locator, pods []manifest.Pod) *status.Report {
	n := node.New(layout, locate)
	k := &kubelet{layout: layout, given: map[allocator.Owner]cpupooler.Devices{}, taken: cpupooler.Devices{}}
	n.SetKubelet(k.devices)
	refusals := []status.Refusal{}
	for i, p := range pods {
		id := strconv.Itoa(i)
		if name, refusal := k.admit(id, p); refusal != nil {
			refusals = append(refusals, status.Refusal{Namespace: p.Namespace, Pod: p.Name, Name: name, Reason: string(refusal.Reason), Message: refusal.Message, Count: 1})
			continue
		}
		pod := node.Pod{
			ID: id, UID: id, Namespace: p.Namespace, Name: p.Name, RuntimeHandler: p.RuntimeHandler,
			Labels: p.Labels, Annotations: p.Annotations, QoS: p.QoS, MilliCPU: p.MilliCPU(),
		}
		if stamp := dialect.Stamp(layout.Config(), &p); stamp != "" { // as the webhook would
			pod.Annotations = maps.Clone(p.Annotations)
			pod.Annotations[annotation.DedicatedKey] = stamp
		}
		for _, c := range p.Containers {
			spec := containerOf(id, c)
			_, err := n.Create(pod, spec, time.Time{})
			refusal, refused := errors.AsType[*node.RefusalError](err)
			if refused {
				refusal.PodUID = ""
				refusals = append(refusals, refusal.Refusal)
			}
			if c.Init && refused {
				break // the kubelet starts nothing after it
			} else if c.Init {
				n.Stop(spec.ID)
			}
		}
	}
	report := n.Report()
	report.Mode, report.Refusals, report.Placements = status.Plan, refusals, nil
	report.Warnings = append(report.Warnings, strayAnnotations(pods)...)
	for i := range report.Containers {
		c := &report.Containers[i]
		if c.ID, c.PodUID = "", ""; c.State != status.Held {
			c.State = status.Planned
		}
	}
	for _, p := range report.Pools {
		if p.Type == config.Shared && p.RequestedMilliCPU > 1000*int64(p.CPUs.Len()) {
			report.Warnings = append(report.Warnings, fmt.Sprintf(
				"the containers of pool %q request %dm, more than its %d CPUs; they would run, but compete", p.Name, p.RequestedMilliCPU, p.CPUs.Len()))
		}
	}
	return report
}

// strayAnnotations warns of keys that name none of their pod's containers. The
// daemon cannot: NRI shows it one container at a time.
func strayAnnotations(pods []manifest.Pod) (warnings []string) {
	warned := map[string]bool{} // replicas repeat the mistake
	for _, p := range pods {
		var names []string
		for _, c := range p.Containers {
			names = append(names, c.Name)
		}
		for _, stray := range annotation.Strays(p.Annotations, names) {
			if !warned[stray.Key] {
				warned[stray.Key] = true
				warnings = append(warnings, fmt.Sprintf("%s/%s: %v", p.Namespace, p.Name, stray))
			}
		}
	}
	return warnings
}

func containerOf(podID string, c manifest.Container) node.Container {
	spec := node.Container{
		ID: podID + "/" + c.Name, Name: c.Name, Hugepages: c.Hugepages,
		Resources: node.Resources{MilliCPU: c.MilliCPU, MemoryLimit: c.MemoryLimit},
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		spec.Devices.AddVariable(name, c.Env[name])
	}
	return spec
}
