package webhook

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/workload"
)

// Mutate changes a new pod in place. A second call changes nothing more.
func (p *Policy) Mutate(pod *corev1.Pod) error {
	delete(pod.Annotations, request.PlanKey) // as in a copy of a pod that was bound
	hasPoolerCPUs, err := p.mutateForPooler(pod)
	if err != nil {
		return err
	}
	for key, value := range p.stamps(p.read(pod)) {
		podspec.Set(&pod.Annotations, key, value)
	}
	p.convert(pod)
	// Validate reports the errors, once every webhook has had its say.
	claimed := p.readClaims(pod).claimed
	byFile := p.resolve(p.read(pod), claimed)
	charge(pod, p.needs(pod, byFile))
	p.steer(pod, byFile)
	if hasPoolerCPUs || claimed != nil || anyResult(byFile, asksForExclusiveCPUs) {
		return mark.Require(pod)
	}
	if networking(pod) {
		mark.Exempt(pod)
	}
	return nil
}

// stamps returns the annotations that a new pod needs on some node. One that would place a container
// is left out if some file has a place for it already, since its units may be the webhook's own.
func (p *Policy) stamps(pod *workload.Pod) map[string]string {
	stamps := map[string]string{}
	files := map[string]int{} // that want each key
	for _, file := range p.Files {
		for key, value := range p.Resolver.Stamps(file, pod) {
			stamps[key] = value
			files[key]++
		}
	}
	maps.DeleteFunc(stamps, func(key, _ string) bool {
		return strings.HasPrefix(key, native.ContainerPrefix) && files[key] < len(p.Files)
	})
	return stamps
}

func asksForExclusiveCPUs(r *request.Result) bool {
	return r.Err == nil && byAnnotation(r) && r.Exclusive()
}
