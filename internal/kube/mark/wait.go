package mark

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/podspec"
)

const (
	// Required lists the plugins that a runtime whose validator is on waits for.
	Required = requiredBase + "/pod"
	// Tolerant exempts a pod on a node that fails closed, by the name that contrib's snippets give it.
	Tolerant = "tolerate-missing-plugins.noderesource.dev"

	// requiredBase is the key that those for the pod and for a container overrule.
	requiredBase = "required-plugins.noderesource.dev"
	plugin       = "corral"
)

var errMapping = errors.New("it has a mapping")

// Require makes a pod wait for corral. The plugins that it lists already stay.
func Require(pod *corev1.Pod) error {
	key := Required
	if _, set := pod.Annotations[key]; !set {
		key = requiredBase
	}
	plugins, err := decode(pod.Annotations[key])
	if err != nil {
		return fmt.Errorf(`the annotation %s is not a list; write one such as ["corral"]`, key)
	}
	if !slices.Contains(plugins, plugin) {
		plugins = append(plugins, plugin)
	}
	podspec.Set(&pod.Annotations, Required, encode(plugins))
	return nil
}

// Exempt lets a pod start without corral, unless its author has decided what it waits for.
func Exempt(pod *corev1.Pod) {
	if !hasKey(pod, requiredBase) && !hasKey(pod, Tolerant) {
		podspec.Set(&pod.Annotations, Tolerant, "true")
	}
}

// MayWait reports whether a pod's sandbox may have been made with a mark that names corral.
func MayWait(pod *corev1.Pod) bool { return hasKey(pod, requiredBase) }

// WithoutCorral returns the value of Required that no longer names corral. An empty list stays, since the
// pod's sandbox keeps the whole mark, and a later uninstall must know that.
func WithoutCorral(pod *corev1.Pod) string {
	value := pod.Annotations[Required]
	plugins, err := decode(value)
	if err != nil || !slices.Contains(plugins, plugin) {
		return value
	}
	return encode(slices.DeleteFunc(plugins, func(name string) bool { return name == plugin }))
}

func hasKey(pod *corev1.Pod, prefix string) bool {
	for key := range pod.Annotations {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}

// decode refuses a mapping before the YAML decoder sees it, which compares each of its keys with every other.
func decode(value string) ([]string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(value), &document); err != nil {
		return nil, err
	}
	if hasMapping(&document) {
		return nil, errMapping
	}
	var plugins []string
	err := document.Decode(&plugins)
	return plugins, err
}

func hasMapping(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode || slices.ContainsFunc(node.Content, hasMapping)
}

func encode(plugins []string) string {
	list, _ := json.Marshal(plugins) // strings cannot fail
	return string(list)
}
