package kubectl

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/kube/units"
	"github.com/corral-nri/corral/internal/request"
)

// A verdict is one word for where a pod stands.
type verdict string

const (
	pinned      verdict = "pinned"
	notPinned   verdict = "not-pinned"
	unknown     verdict = "unknown" // its node's daemon is away
	unscheduled verdict = "unscheduled"
	refused     verdict = "refused"
	starting    verdict = "starting"
	ended       verdict = "ended"
)

// judge goes by the pod's status, which its author can read, but cannot write.
func judge(pod *corev1.Pod) (verdict, []string) {
	placed := podspec.Condition(pod, mark.Placed)
	refusals := refusalsOf(pod)
	switch {
	case podspec.Ended(pod):
		return ended, []string{"It has ended, and holds no CPUs."}
	case pod.Spec.NodeName == "":
		return unscheduled, whyUnscheduled(pod, nil)
	case refusals != nil:
		return refused, append(refusals, "The kubelet keeps trying on this node. Delete the pod to have it scheduled anew.")
	case placed != nil && placed.Status == corev1.ConditionTrue:
		return pinned, []string{placed.Message}
	case placed != nil && placed.Status == corev1.ConditionUnknown:
		return unknown, []string{"corral does not answer on its node. The last that it reported is: " + placed.Message}
	case pod.Status.Phase == corev1.PodPending:
		return starting, whyStarting(pod)
	case placed != nil:
		return notPinned, []string{placed.Message}
	default:
		return notPinned, []string{"corral reports no exclusive CPUs for any of its containers."}
	}
}

// refusalWords finds corral's own sentence in a runtime's error, or the validator's on a corral that is down.
var refusalWords = regexp.MustCompile(`\bcorral [a-z].*|required plugin.*"corral".*`)

// refusalsOf says why each container was not created, if that is because of corral.
func refusalsOf(pod *corev1.Pod) []string {
	var refusals []string
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := c.State.Waiting
		if waiting == nil || waiting.Reason != "CreateContainerError" {
			continue
		}
		if words := refusalWords.FindString(waiting.Message); words != "" {
			refusals = append(refusals, fmt.Sprintf("Container %s: %s", c.Name, words))
		}
	}
	return refusals
}

// whyStarting quotes the kubelet on each container that waits.
func whyStarting(pod *corev1.Pod) []string {
	why := []string{"It has a node, but not all of its containers have started."}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := c.State.Waiting
		if waiting == nil || waiting.Reason == "" {
			continue
		}
		sentence := fmt.Sprintf("Container %s waits: %s", c.Name, waiting.Reason)
		if waiting.Message != "" {
			sentence += ": " + waiting.Message
		}
		why = append(why, sentence)
	}
	return why
}

// whyUnscheduled quotes the scheduler, and then says what its words mean for corral's pools.
func whyUnscheduled(pod *corev1.Pod, most ceilings) []string {
	scheduled := podspec.Condition(pod, corev1.PodScheduled)
	if scheduled == nil {
		scheduler := cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName)
		return []string{fmt.Sprintf("The scheduler %q has not tried it. If this lasts, that one is not running.", scheduler)}
	}
	why := []string{"The scheduler says: " + scheduled.Message}
	for _, resource := range poolResources(pod) {
		nodes := countBefore(scheduled.Message, "Insufficient "+string(resource))
		if nodes == "" {
			continue
		}
		why = append(why, most.poolShortage(resource, podspec.Requested(pod, resource), nodes))
	}
	if nodes := countBefore(scheduled.Message, "Insufficient cpu"); nodes != "" {
		why = append(why, most.cpuShortage(podspec.Sum(pod).MilliCPU, nodes))
	}
	if nodes := countBefore(scheduled.Message, claimsDoNotFit); nodes != "" {
		why = append(why, claimShortage(nodes))
	}
	mismatched := countBefore(scheduled.Message, "node(s) didn't match Pod's node affinity/selector")
	if mismatched != "" && mark.NeedsReadyNode(pod) {
		why = append(why, fmt.Sprintf(
			"It may run only where corral places containers. Either corral does not on %s, "+
				"or the pod's own selector or affinity excludes them.", mismatched))
	}
	return why
}

// countBefore returns such as "2 nodes", for one of the reasons in a scheduler's message, or "" if that is not there.
func countBefore(message, reason string) string {
	match := regexp.MustCompile(`(\d+) ` + regexp.QuoteMeta(reason) + `(,|\. |\.?$)`).FindStringSubmatch(message)
	switch {
	case match == nil:
		return ""
	case match[1] == "1":
		return "1 node"
	default:
		return match[1] + " nodes"
	}
}

// poolResources returns the resources of corral's pools that a pod requests.
func poolResources(pod *corev1.Pod) []corev1.ResourceName {
	found := map[corev1.ResourceName]bool{}
	for c := range podspec.Containers(pod) {
		for name := range c.Resources.Requests {
			if units.IsResource(string(name)) {
				found[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// asksOf returns a pod's annotations and resources that are in corral's own words, and its claims.
func asksOf(pod *corev1.Pod) []string {
	var asks []string
	for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
		if strings.HasPrefix(key, request.Domain+"/") {
			asks = append(asks, key+": "+pod.Annotations[key])
		}
	}
	for _, resource := range poolResources(pod) {
		asks = append(asks, fmt.Sprintf("%s: %d", resource, podspec.Requested(pod, resource)))
	}
	return append(asks, claimsOf(pod)...)
}
