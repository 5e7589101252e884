package webhook

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/request/native"
)

// A subject is a pod, or a workload's template as one.
type subject struct {
	corev1.Pod
	template bool
	// misplaced warns of an annotation that a workload has, and its template lacks.
	misplaced string
}

// An outerObject is what has annotations around a pod's template.
type outerObject[Spec any] struct {
	Metadata struct{ Annotations map[string]string }
	Spec     Spec
}

type jobSpec struct{ Template *corev1.Pod }

type workloadSpec struct {
	Template    *corev1.Pod
	JobTemplate outerObject[jobSpec]
}

func decode(request *question, raw []byte) (*subject, error) {
	if raw == nil {
		return nil, nil
	}
	s := &subject{template: request.Kind.Kind != "Pod"}
	var workload outerObject[workloadSpec]
	workload.Spec.Template = &s.Pod
	workload.Spec.JobTemplate.Spec.Template = &s.Pod
	var err error
	if s.template {
		err = json.Unmarshal(raw, &workload)
	} else {
		err = json.Unmarshal(raw, &s.Pod)
	}
	s.Namespace = request.Namespace
	s.findMisplaced(request.Kind.Kind, workload.Metadata.Annotations)
	s.findMisplaced("jobTemplate", workload.Spec.JobTemplate.Metadata.Annotations)
	return s, err
}

func (s *subject) findMisplaced(place string, annotations map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(native.Own(annotations))) {
		if _, copied := s.Annotations[key]; !copied {
			s.misplaced = fmt.Sprintf("the annotation %s does nothing on a %.40s; move it to the metadata of its pods' template",
				suggest.Quote(key), place)
			return
		}
	}
}
