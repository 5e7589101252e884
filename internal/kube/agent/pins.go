package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/pinning"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/status"
)

// A pinKeeper keeps each pinned pod's condition. The condition is also its memory of what a pod
// has had, so it notices a loss that happened while the agent was down.
type pinKeeper struct {
	agent   *agent
	lookout lookout
}

// A pinUpdate is the condition that a pod should have, which may be nil, and the events that go with the change.
type pinUpdate struct {
	condition *corev1.PodCondition
	notices   []notice
}

func (k *pinKeeper) reconcile(ctx context.Context) error {
	a := k.agent
	seen := a.sighting()
	corral := k.lookout.judge(seen)
	if corral == undecided {
		return nil
	}
	containers := containersByPod(seen.report)
	var failures []error
	for _, pod := range a.pods.All() {
		if pod.DeletionTimestamp != nil {
			continue // not worth a write
		}
		update := updatePins(pod, corral, containers[keyOf(pod)])
		if err := pinning.Set(ctx, a.api, pod, update.condition); err != nil {
			failures = append(failures, err)
			continue
		}
		for _, n := range update.notices {
			a.post(n)
		}
	}
	return errors.Join(failures...)
}

// A podKey has the names beside the runtime's UID, since a pod's author can claim a static pod's UID.
type podKey struct{ namespace, name, uid string }

func keyOf(pod *corev1.Pod) podKey {
	return podKey{namespace: pod.Namespace, name: pod.Name, uid: podspec.RuntimeUID(pod)}
}

// containersByPod accepts nil. Of a container and its successor, it keeps the one that has the CPUs.
func containersByPod(report *status.Report) map[podKey][]*status.Container {
	if report == nil {
		return nil
	}
	byPod := map[podKey][]*status.Container{}
	for i := range report.Containers {
		c := &report.Containers[i]
		key := podKey{namespace: c.Namespace, name: c.Pod, uid: c.PodUID}
		own := byPod[key]
		at := slices.IndexFunc(own, func(other *status.Container) bool { return other.Name == c.Name })
		switch {
		case at < 0:
			byPod[key] = append(own, c)
		case c.Exclusive:
			own[at] = c
		}
	}
	return byPod
}

func updatePins(pod *corev1.Pod, corral presence, containers []*status.Container) pinUpdate {
	have := pinning.Condition(pod)
	switch {
	case have == nil && (corral != present || podspec.Ended(pod)):
		return pinUpdate{}
	case corral == left:
		return dropPins(pod)
	case podspec.Ended(pod):
		return pinUpdate{condition: pinning.Describe(nil)}
	case corral == away:
		return pinUpdate{condition: pinning.Doubt(have)}
	default:
		return comparePins(pod, containers)
	}
}

func dropPins(pod *corev1.Pod) pinUpdate {
	var update pinUpdate
	for _, pin := range pinning.Pins(pinning.Condition(pod)) {
		if pin.Held() && !podspec.Ended(pod) {
			words := fmt.Sprintf("no longer has CPU %s from corral, which has left this node", pin.CPUs)
			update.notices = append(update.notices, pinNotice(pod, pin.Container, unpinned, words))
		}
	}
	return update
}

func comparePins(pod *corev1.Pod, containers []*status.Container) pinUpdate {
	have := pinning.Condition(pod)
	pins := remembered(pod)
	var update pinUpdate
	for _, c := range containers {
		had, listed := pins[c.Name]
		switch {
		case c.Exclusive:
			pins[c.Name] = pinning.Pin{Container: c.Name, Pool: c.Pool, CPUs: c.ExclusiveCPUs, NUMANodes: c.NUMANodes}
			if listed && had.Lost() {
				words := fmt.Sprintf("is pinned again, to CPU %s of pool %q", c.ExclusiveCPUs, c.Pool)
				update.notices = append(update.notices, pinNotice(pod, c.Name, repinned, words))
			}
		case listed && !had.Lost():
			pins[c.Name] = pinning.Pin{Container: c.Name}
			update.notices = append(update.notices, pinNotice(pod, c.Name, unpinned, describeLoss(c)))
		}
	}
	if have != nil || len(pins) > 0 {
		byName := func(a, b pinning.Pin) int { return cmp.Compare(a.Container, b.Container) }
		update.condition = pinning.Describe(slices.SortedFunc(maps.Values(pins), byName))
	}
	return update
}

// remembered returns what becomes of a pod's pins unless a report has their containers. One that has
// stopped stays listed, since it may come back unpinned. An init container does not come back.
func remembered(pod *corev1.Pod) map[string]pinning.Pin {
	pins := map[string]pinning.Pin{}
	for _, pin := range pinning.Pins(pinning.Condition(pod)) {
		pins[pin.Container] = pinning.Pin{Container: pin.Container, Stopped: !pin.Lost()}
	}
	for c, init := range podspec.Containers(pod) {
		if init {
			delete(pins, c.Name)
		}
	}
	return pins
}

func describeLoss(c *status.Container) string {
	words := fmt.Sprintf("no longer has CPUs to itself, and runs in pool %q", c.Pool)
	if c.MilliCPU%1000 != 0 {
		words += fmt.Sprintf("; it requests %dm, and only whole CPUs are pinned", c.MilliCPU)
	}
	return words
}

func pinNotice(pod *corev1.Pod, container string, why reason, words string) notice {
	name := status.Name{Namespace: pod.Namespace, Pod: pod.Name, Name: container}
	return notice{
		about:   aboutContainer(name, string(pod.UID)),
		warning: why == unpinned,
		reason:  why,
		message: fmt.Sprintf("Container %s %s", container, words),
		// A round that comes before the mirror shows the write makes the same event.
		occasion: fmt.Sprint(pod.Generation, pinning.Condition(pod).LastTransitionTime.Unix()),
	}
}

// trimPod keeps the one condition that the agent writes.
func trimPod(pod *corev1.Pod) {
	own := pinning.Condition(pod)
	needsReadyNode := mark.NeedsReadyNode(pod)
	podspec.Trim(pod)
	if needsReadyNode {
		mark.RequireReadyNode(pod)
	}
	if own != nil {
		pod.Status.Conditions = []corev1.PodCondition{*own}
	}
}
