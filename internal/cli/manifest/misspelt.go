package manifest

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/base/yamldoc"
)

// metadataKeys are all that Kubernetes has.
var metadataKeys = []string{
	"annotations", "labels", "name", "namespace", "generateName", "ownerReferences", "creationTimestamp",
	"deletionGracePeriodSeconds", "deletionTimestamp", "finalizers", "generation", "managedFields",
	"resourceVersion", "selfLink", "uid",
}

// lookalikes are keys of Kubernetes that resemble one that placement needs.
var lookalikes = []string{"priorityClassName", "resizePolicy"}

// misspellings are keys that the API server would drop or refuse. It minds their letter case.
type misspellings []misplacement

func findMisspelt(object yamldoc.Value, templates []podTemplate, t typeMeta) []misplacement {
	var found misspellings
	object = object.Quiet()
	found.addNearMisses(object, "apiVersion", "kind", "metadata", "spec")
	if t.kind != "Pod" {
		found.addNearMisses(object.Get("metadata"), "name", "namespace")
	}
	if t.builtIn() && t.kind != "Pod" {
		spec := object.Get("spec")
		found.addNearMisses(spec, "replicas", "parallelism", "completions", "template", "jobTemplate")
		found.addNearMisses(spec.Get("jobTemplate").Get("spec"), "parallelism", "completions", "template")
	}
	for _, template := range templates {
		pod := template.pod.Quiet()
		if t.kind != "Pod" {
			found.addNearMisses(pod, "metadata", "spec")
		}
		found.addUnknown(pod.Get("metadata"), metadataKeys)
		found.addOfPodSpec(pod.Get("spec"))
	}
	return found
}

func (m *misspellings) addOfPodSpec(spec yamldoc.Value) {
	m.addNearMisses(spec, "containers", "initContainers", "runtimeClassName", "resources", "nodeSelector", "affinity")
	m.addOfResources(spec.Get("resources"))
	for _, container := range slices.Concat(spec.Get("initContainers").Items(), spec.Get("containers").Items()) {
		m.addNearMisses(container, "name", "restartPolicy", "resources", "env")
		m.addOfResources(container.Get("resources"))
	}
}

func (m *misspellings) addOfResources(resources yamldoc.Value) {
	m.addNearMisses(resources, "requests", "limits")
	m.addNearMisses(resources.Get("requests"), "cpu", "memory")
	m.addNearMisses(resources.Get("limits"), "cpu", "memory")
}

// addNearMisses is for a map that may have other keys too.
func (m *misspellings) addNearMisses(v yamldoc.Value, keys ...string) {
	for _, entry := range v.Entries() {
		if slices.Contains(keys, entry.Key) || slices.Contains(lookalikes, entry.Key) {
			continue
		}
		// Many real keys start with another, as envFrom does.
		if nearest, likely := suggest.Nearest(entry.Key, keys); likely && len(entry.Key) <= len(nearest)+2 {
			m.add(entry, keys)
		}
	}
}

func (m *misspellings) addUnknown(v yamldoc.Value, keys []string) {
	for _, entry := range v.Entries() {
		if !slices.Contains(keys, entry.Key) {
			m.add(entry, keys)
		}
	}
}

func (m *misspellings) add(entry yamldoc.Value, keys []string) {
	message := fmt.Sprintf("has the unknown key %s; %s", suggest.Quote(entry.Key), suggest.Fix(entry.Key, keys))
	*m = append(*m, misplacement{entry: entry, message: message})
}
