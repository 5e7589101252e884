// Package podspec reads Kubernetes' own pods as the node will see them.
package podspec

import (
	"iter"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"cmp"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/quantity"
	"github.com/corral-nri/corral/internal/workload"
)

// Containers yields a pod's containers in their order of starting, and whether each ends before the next starts.
func Containers(pod *corev1.Pod) iter.Seq2[*corev1.Container, bool] {
	return func(yield func(*corev1.Container, bool) bool) {
		for i := range pod.Spec.InitContainers {
			c := &pod.Spec.InitContainers[i]
			sidecar := c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
			if !yield(c, !sidecar) {
				return
			}
		}
		for i := range pod.Spec.Containers {
			if !yield(&pod.Spec.Containers[i], false) {
				return
			}
		}
	}
}

// Read returns what placement needs of a pod. handler is that of its runtime class.
func Read(pod *corev1.Pod, handler string) workload.Pod {
	read := workload.Pod{
		UID:            RuntimeUID(pod),
		Namespace:      pod.Namespace,
		Name:           pod.Name,
		RuntimeHandler: handler,
		Labels:         pod.Labels,
		Annotations:    pod.Annotations,
	}
	specs := make([]workload.ContainerSpec, 0, len(pod.Spec.InitContainers)+len(pod.Spec.Containers))
	for c, init := range Containers(pod) {
		spec := readContainer(c)
		if init {
			spec.Role = workload.Init
		} else if len(specs) < len(pod.Spec.InitContainers) {
			spec.Role = workload.Sidecar
		}
		specs = append(specs, spec)
	}
	read.SetSpec(written(pod.Spec.Resources), specs)
	if pod.Status.QOSClass != "" {
		read.QoS = config.QoS(pod.Status.QOSClass)
	}
	return read
}

// RuntimeUID returns the UID by which the runtime knows a pod. For a static pod that is the one that its mirror
// records, in an annotation which any pod's author can write too.
func RuntimeUID(pod *corev1.Pod) string {
	return cmp.Or(pod.Annotations[corev1.MirrorPodAnnotationKey], string(pod.UID))
}

func readContainer(c *corev1.Container) workload.ContainerSpec {
	spec := workload.ContainerSpec{Container: workload.Container{Name: c.Name}, Written: written(&c.Resources)}
	for name, amount := range c.Resources.Limits {
		size, huge := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix)
		switch {
		case strings.Contains(string(name), "/"):
			Set(&spec.Extended, string(name), amount.Value())
		case huge && !amount.IsZero():
			// The API server checks the size only after the mutating webhooks have run.
			if pageSize, ok := quantity.Parse(size, 1); ok && pageSize > 0 {
				Set(&spec.Hugepages, pageSize, amount.Value())
			}
		}
	}
	return spec
}

// written reads a `resources` field, which may be nil.
func written(r *corev1.ResourceRequirements) workload.Written {
	if r == nil {
		return workload.Written{}
	}
	_, hasCPU := r.Requests[corev1.ResourceCPU]
	_, hasMemory := r.Requests[corev1.ResourceMemory]
	return workload.Written{
		Range:            workload.Range{Request: Native(r.Requests), Limit: Native(r.Limits)},
		HasCPURequest:    hasCPU,
		HasMemoryRequest: hasMemory,
	}
}

// QoS returns a pod's class, also before the API server has set it.
func QoS(pod *corev1.Pod) config.QoS { return Read(pod, "").QoS }

// Ended reports whether none of a pod's containers will run again.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Condition returns a pod's condition of some type, or nil.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == kind {
			return c
		}
	}
	return nil
}

// Set writes to a map that may be nil.
func Set[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}
