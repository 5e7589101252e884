// Package pinning reads and writes the pod condition mark.Placed, which names a pod's exclusive CPUs.
package pinning

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/mark"
	"github.com/corral-nri/corral/internal/kube/podspec"
)

const separator = "; "

var entry = regexp.MustCompile(`^(\S+): (not pinned|stopped|CPUs (\S+), NUMA nodes (\S*), pool (.+))$`)

// A Pin is a container that has exclusive CPUs, or has had some.
type Pin struct {
	Container, Pool string
	CPUs, NUMANodes bitset.Set
	Stopped         bool // it had CPUs until it stopped
}

// Held reports whether the container has exclusive CPUs now.
func (p Pin) Held() bool { return !p.CPUs.Empty() }

// Lost reports whether the container has gone on to run without them.
func (p Pin) Lost() bool { return !p.Held() && !p.Stopped }

func (p Pin) String() string {
	if p.Stopped {
		return p.Container + ": stopped"
	}
	if p.Lost() {
		return p.Container + ": not pinned"
	}
	return fmt.Sprintf("%s: CPUs %s, NUMA nodes %s, pool %s", p.Container, p.CPUs, p.NUMANodes, p.Pool)
}

// Condition returns a pod's condition, or nil.
func Condition(pod *corev1.Pod) *corev1.PodCondition { return podspec.Condition(pod, mark.Placed) }

// Describe returns the condition of a pod with these pins.
func Describe(pins []Pin) *corev1.PodCondition {
	entries := make([]string, len(pins))
	for i, pin := range pins {
		entries[i] = pin.String()
	}
	c := &corev1.PodCondition{
		Type:    mark.Placed,
		Status:  corev1.ConditionFalse,
		Reason:  "Unpinned",
		Message: strings.Join(entries, separator),
	}
	switch {
	case len(pins) == 0:
		c.Message = "no container has CPUs to itself"
	case slices.ContainsFunc(pins, Pin.Held) && !slices.ContainsFunc(pins, Pin.Lost):
		c.Status = corev1.ConditionTrue
		c.Reason = "Pinned"
	}
	return c
}

// Doubt returns what a condition becomes while corral is away, when a container can restart anywhere.
func Doubt(c *corev1.PodCondition) *corev1.PodCondition {
	return &corev1.PodCondition{Type: c.Type, Status: corev1.ConditionUnknown, Reason: "CorralAway", Message: c.Message}
}

// Pins is the reverse of Describe. It accepts nil, and leaves out what it cannot read.
func Pins(c *corev1.PodCondition) []Pin {
	if c == nil {
		return nil
	}
	var pins []Pin
	for text := range strings.SplitSeq(c.Message, separator) {
		parts := entry.FindStringSubmatch(text)
		if parts == nil {
			continue
		}
		pin := Pin{Container: parts[1], Stopped: parts[2] == "stopped", Pool: parts[5]}
		var cpusErr, nodesErr error
		pin.CPUs, cpusErr = bitset.Parse(parts[3])
		pin.NUMANodes, nodesErr = bitset.Parse(parts[4])
		if cpusErr == nil && nodesErr == nil {
			pins = append(pins, pin)
		}
	}
	return pins
}

// A conditionPatch is an entry of a strategic merge patch, which leaves the kubelet's conditions alone.
type conditionPatch struct {
	corev1.PodCondition
	Directive string `json:"$patch,omitempty"`
}

// Set gives a pod a condition, or with nil takes it away, unless the pod has it so already.
func Set(ctx context.Context, api *client.Client, pod *corev1.Pod, want *corev1.PodCondition) error {
	have := Condition(pod)
	var change conditionPatch
	switch {
	case want == nil && have == nil:
		return nil
	case want == nil:
		change.Type = mark.Placed
		change.Directive = "delete"
	case have == nil || have.Status != want.Status:
		change.PodCondition = *want
		change.LastTransitionTime = metav1.Now()
	case have.Message != want.Message:
		change.PodCondition = *want
		change.LastTransitionTime = have.LastTransitionTime
	default:
		return nil
	}
	var patch struct {
		Metadata struct {
			UID types.UID `json:"uid"` // so that a namesake is left alone
		} `json:"metadata"`
		Status struct {
			Conditions []conditionPatch `json:"conditions"`
		} `json:"status"`
	}
	patch.Metadata.UID = pod.UID
	patch.Status.Conditions = []conditionPatch{change}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	pods := api.Pods(pod.Namespace)
	_, err = pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, data, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
