package webhook

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// Validate checks a new pod or, more gently, a template: other webhooks may yet
// add containers to its pods, and a LimitRange their requests.
func (p *Policy) Validate(pod *corev1.Pod, template bool) (warnings []string, err error) {
	read := p.read(pod)
	resolved := read
	if template {
		stamps := p.stamps(read)
		maps.Copy(stamps, read.Annotations)
		read.Annotations = stamps
		resolved = withAmpleRequests(read)
	}
	claims := p.readClaims(pod)
	byFile := p.resolve(resolved, claims.claimed)
	if err := checkContainers(read, byFile, template); err != nil {
		return nil, err
	}
	if err := p.checkPriority(pod); err != nil {
		return nil, err
	}
	warnings, err = p.checkWholePod(read, template)
	if err != nil {
		return nil, err
	}
	if err := p.checkClaims(pod, read, claims, template); err != nil {
		return nil, err
	}
	if !template { // a workload's claims may well come after it, and its pods are checked in turn
		warnings = append(warnings, claims.unread...)
	}
	warnings = append(warnings, claims.capacityWarnings(pod)...)
	warnings = append(warnings, p.conversionWarnings(pod)...)
	if err := p.validateForPooler(pod); err != nil || template {
		return warnings, err
	}
	if err := p.checkNamedNode(pod, byFile); err != nil {
		return nil, err
	}
	return warnings, p.checkCharged(pod, p.needs(pod, byFile))
}

// checkContainers returns the fault of the first container that no pool file accepts.
func checkContainers(pod *workload.Pod, byFile [][]request.Result, template bool) error {
	for i := range pod.Containers {
		c := &pod.Containers[i]
		own := answersFor(byFile, i)
		if template && c.MilliCPU == 0 && beyondAmple(own[0].Written) {
			continue
		}
		if err := own.fault(); err != nil {
			return fmt.Errorf("container %s: %w", c.Name, err)
		}
	}
	return nil
}

// withAmpleRequests returns a template whose containers without a CPU request have the largest that shares can tell.
func withAmpleRequests(template *workload.Pod) *workload.Pod {
	raise := func(r *workload.Resources) {
		r.MilliCPU = workload.MostMilliCPU
		r.Quota = r.QuotaOf(workload.MostMilliCPU)
	}
	pod := *template
	pod.Containers = slices.Clone(template.Containers)
	for i := range pod.Containers {
		if c := &pod.Containers[i]; c.MilliCPU == 0 {
			raise(&c.Resources)
			raise(&pod.Resources)
		}
	}
	return &pod
}

// beyondAmple reports whether an annotation, which may be nil, wants more CPUs than withAmpleRequests gives.
func beyondAmple(written *config.Placement) bool {
	return written != nil && 1000*int64(written.CPUs) > workload.MostMilliCPU
}

// checkWholePod denies a pod only if it is wrong under every pool file.
func (p *Policy) checkWholePod(pod *workload.Pod, template bool) (warnings []string, err error) {
	var denial error
	admitted := false
	for _, file := range p.Files {
		warnings, err = judge(p.Resolver.Check(file, pod), template)
		if len(warnings) > 0 {
			return warnings, nil
		}
		admitted = admitted || err == nil // a later file may be the one with its pool, and warn
		if denial == nil {
			denial = err
		}
	}
	if admitted {
		return nil, nil
	}
	return nil, denial
}

func judge(findings []request.Finding, template bool) (warnings []string, err error) {
	for _, finding := range findings {
		mayBeMeant := finding.Kind == request.Unmet || template && finding.Kind == request.Stray
		if !mayBeMeant {
			return nil, errors.New(finding.Message)
		}
		warnings = append(warnings, finding.Message)
	}
	return warnings, nil
}
