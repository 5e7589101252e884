package admission

import (
	"encoding/json"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/corral-nri/corral/internal/annotation"
	"github.com/corral-nri/corral/internal/dialect"
	"github.com/corral-nri/corral/internal/kube/podspec"
)

// requiredPlugins makes a runtime whose validator is on wait for corral.
const requiredPlugins = "required-plugins.noderesource.dev/pod"

// Mutate changes a new pod in place. A second call changes nothing more.
func (p *Policy) Mutate(pod *corev1.Pod) error {
	delete(pod.Annotations, dialect.PlanKey) // as in a copy of a pod that was bound
	needsCorral, err := p.mutateForPooler(pod)
	if err != nil {
		return err
	}
	read, i, counted := podspec.Read(pod, p.Handler(pod)), -1, false
	if stamp := dialect.Stamp(p.filesFor(nil)[0], &read); stamp != "" {
		pod.Annotations[annotation.DedicatedKey] = stamp
	}
	for c := range podspec.Containers(pod) {
		if i++; read.Containers[i].UsesPooler() {
			continue
		}
		// Validate reports the errors, once every webhook has had its say.
		choices, _ := p.choices(read.Subject(&read.Containers[i]))
		needsCorral = needsCorral || slices.ContainsFunc(choices, func(c dialect.Choice) bool { return c.Annotated && c.Placement.CPUs > 0 })
		if len(choices) > 0 && choices[0].Traits.PodWide {
			if counted || read.Containers[i].Init {
				continue // its pod's CPUs count once
			}
			counted = true
		}
		for name, count := range p.due(choices, read.Containers[i].MilliCPU) {
			// A larger number stays: it is room to grow in place.
			amount := *resource.NewQuantity(max(count, c.Resources.Limits.Name(name, resource.DecimalSI).Value()), resource.DecimalSI)
			podspec.Set(&c.Resources.Requests, name, amount)
			podspec.Set(&c.Resources.Limits, name, amount)
		}
	}
	if !needsCorral {
		return nil
	}
	return requireCorral(pod)
}

// requireCorral keeps the plugins that the pod lists, under the key that this one overrules too.
func requireCorral(pod *corev1.Pod) error {
	key := requiredPlugins
	if _, set := pod.Annotations[key]; !set {
		key = "required-plugins.noderesource.dev"
	}
	var plugins []string
	if err := yaml.Unmarshal([]byte(pod.Annotations[key]), &plugins); err != nil {
		return fmt.Errorf(`the annotation %s is not a list; write one such as ["corral"]`, key)
	}
	if !slices.Contains(plugins, "corral") {
		plugins = append(plugins, "corral")
	}
	list, err := json.Marshal(plugins)
	podspec.Set(&pod.Annotations, requiredPlugins, string(list))
	return err
}
