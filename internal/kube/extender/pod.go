package extender

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/simulate/fit"
)

// A pod is one of the API server's, and what the extender has read of it.
type pod struct {
	*fit.Pod
	object  *corev1.Pod
	assumed bool // the API server has yet to show it as bound
}

// noPlan is for a pod that is not bound. Whatever plan it carries was not made for it.
const noPlan = ""

// read returns a pod as a trial needs it, with plan in place of the object's own annotation.
func (c *Cluster) read(object *corev1.Pod, plan string) *pod {
	spec := podspec.Read(object, c.handler(object))
	if spec.Annotations[request.PlanKey] != plan {
		spec.Annotations = maps.Clone(spec.Annotations)
		podspec.Set(&spec.Annotations, request.PlanKey, plan)
	}
	p := &pod{Pod: fit.NewPod(c.resolver, spec), object: object}
	p.Batch = batchOf(object)
	p.Claims = c.readClaims(object)
	p.Done = doneContainers(object)
	for i := range object.Status.ContainerStatuses {
		if s := &object.Status.ContainerStatuses[i]; s.State.Running != nil {
			podspec.Set(&p.Started, s.Name, s.State.Running.StartedAt.Time)
		}
	}
	return p
}
