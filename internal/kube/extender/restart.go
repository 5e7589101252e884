package extender

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/corral-nri/corral/internal/kube/podspec"
)

// doneContainers returns those of a trimmed pod that the kubelet will not start again.
func doneContainers(pod *corev1.Pod) map[string]bool {
	var exitCodes map[string]int32
	for i := range pod.Status.ContainerStatuses {
		if s := &pod.Status.ContainerStatuses[i]; s.State.Terminated != nil {
			podspec.Set(&exitCodes, s.Name, s.State.Terminated.ExitCode)
		}
	}
	var done map[string]bool
	for c, init := range podspec.Containers(pod) {
		if slices.ContainsFunc(c.RestartPolicyRules, restartsAll) {
			return nil // even the init containers may run again
		}
		exitCode, ended := exitCodes[c.Name]
		if ended && !restarts(c, init, pod.Spec.RestartPolicy, exitCode) {
			podspec.Set(&done, c.Name, true)
		}
	}
	return done
}

func restartsAll(rule corev1.ContainerRestartRule) bool {
	return rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers
}

// restarts goes by a container's rules, then by its own policy, and then by its pod's.
func restarts(c *corev1.Container, init bool, ofPod corev1.RestartPolicy, exitCode int32) bool {
	for _, rule := range c.RestartPolicyRules {
		if matches(rule.ExitCodes, exitCode) {
			return true
		}
	}
	policy := ptr.Deref(c.RestartPolicy, corev1.ContainerRestartPolicy(ofPod))
	switch {
	case policy == corev1.ContainerRestartPolicyNever:
		return false
	case init || policy == corev1.ContainerRestartPolicyOnFailure:
		return exitCode != 0
	}
	return true
}

func matches(codes *corev1.ContainerRestartRuleOnExitCodes, exitCode int32) bool {
	if codes == nil {
		return false
	}
	listed := slices.Contains(codes.Values, exitCode)
	if codes.Operator == corev1.ContainerRestartRuleOnExitCodesOpNotIn {
		return !listed
	}
	return listed
}
