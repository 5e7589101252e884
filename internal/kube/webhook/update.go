package webhook

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/cpupooler/processes"
	"github.com/corral-nri/corral/internal/request/native"
	"github.com/corral-nri/corral/internal/workload"
)

const fixByNewPod = "change the pod's template, or make a new pod"

// ValidateUpdate keeps a pod within what it was admitted with.
func (p *Policy) ValidateUpdate(before, pod *corev1.Pod) error {
	if err := p.checkMetadata(before, pod); err != nil {
		return err
	}
	was := p.read(before)
	read := p.read(pod)
	if len(was.Containers) != len(read.Containers) {
		return nil // the API server refuses another list of containers
	}
	isResize := resized(was, read)
	// Labels and annotations take effect with the next sandbox, which a running pod may never have.
	running := before.Status.Phase == corev1.PodRunning
	if !isResize && (podspec.Ended(before) || running && len(p.Quotas(pod.Namespace)) == 0) {
		return nil
	}

	claimed := p.readClaims(before).claimed
	if err := p.checkStillCovered(was, read, claimed); err != nil {
		return err
	}

	// One figure can change what several containers get, so all are compared.
	oldRequests := p.resolve(was, claimed)
	oldNeeds := p.needs(before, oldRequests)
	requests := p.resolve(read, claimed)
	needs := p.needs(pod, requests)
	for i := range read.Containers {
		c := &read.Containers[i]
		old := answersFor(oldRequests, i)
		own := answersFor(requests, i)
		if isResize && !slices.EqualFunc(old, own, sameSize) {
			if err := checkResizable(old, own); err != nil {
				return fmt.Errorf("container %s: %w", c.Name, err)
			}
		}
		if err := checkUnits(c, oldNeeds[i], needs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *Policy) checkMetadata(before, pod *corev1.Pod) error {
	if err := p.checkSameClass(before, pod); err != nil {
		return err
	}
	if err := p.checkSameRules(before, pod); err != nil {
		return err
	}
	changed := func(key string) bool { return before.Annotations[key] != pod.Annotations[key] }
	// A sandbox that is made anew would read them, and the extender counts on its plan.
	ownChanged := !maps.Equal(native.Own(before.Annotations), native.Own(pod.Annotations))
	if ownChanged || changed(processes.Key) || changed(request.PlanKey) {
		return errors.New("corral's annotations are read when a pod starts, and cannot change; " + fixByNewPod)
	}
	return nil
}

// resized reports whether any CPU figure differs, of the pod or of a container.
func resized(was, pod *workload.Pod) bool {
	sameCPU := func(a, b workload.Resources) bool { return a.MilliCPU == b.MilliCPU && a.Quota == b.Quota }
	sameContainer := func(a, b workload.Container) bool { return sameCPU(a.Resources, b.Resources) }
	return !sameCPU(was.Resources, pod.Resources) || !slices.EqualFunc(was.Containers, pod.Containers, sameContainer)
}

func sameSize(a, b *request.Result) bool {
	sameOutcome := (a.Err == nil) == (b.Err == nil)
	samePay := a.Request.MostCores == b.Request.MostCores
	return sameOutcome && samePay && a.Request.CPUs == b.Request.CPUs && a.Request.MilliCPU == b.Request.MilliCPU
}

func checkResizable(old, own answers) error {
	if err := own.fault(); err != nil {
		return err
	}
	for file, now := range own {
		if now.Err == nil && now.Request.Scope == allocator.PodScope {
			return fmt.Errorf("its pod's containers share CPUs that were counted when it started, by %s; make a new pod",
				now.Origin.Text)
		}
		if now.Err == nil && paysLessForCaches(&old[file].Request, &now.Request) {
			return errors.New("its pod keeps whole caches, and would no longer pay for them; make a new pod")
		}
		if !getsExclusiveCPUs(old[file]) || getsExclusiveCPUs(now) {
			continue
		}
		if now.Err != nil {
			return now.Err
		}
		return fmt.Errorf("the resize would take away the exclusive CPUs that it has by %s; "+
			"request a whole number of CPUs, or make a new pod", old[file].Origin.Text)
	}
	return nil
}

// paysLessForCaches reports a resize that a node cannot refuse: it learns of a pod's lower request only afterwards.
func paysLessForCaches(old, now *allocator.Request) bool {
	return now.L3 == config.L3Exclusive && now.Scope != allocator.ContainerScope && now.MostCores < old.MostCores
}

// checkUnits lets a container grow only within its units. One that has too few, as from
// before its pool was counted, may stay as it is, or shrink.
func checkUnits(c *workload.Container, old, own need) error {
	if c.Role == workload.Init {
		return nil // it cannot be resized, and often has no units of its own
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		has := c.Extended[string(name)]
		if own[name] > max(has, old[name]) {
			return fmt.Errorf("container %s would need %d of %s and has %d, which Kubernetes cannot resize; "+
				"make a new pod, and to leave it room to grow, write a higher limit of %[3]s",
				c.Name, own[name], name, has)
		}
	}
	return nil
}
