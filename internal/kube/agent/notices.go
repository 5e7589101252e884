package agent

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/corral-nri/corral/internal/kube/agent/resize"
	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/status"
)

const (
	// repeatAfter is within an event's usual life of an hour, so a refusal that goes on stays in view.
	repeatAfter    = 30 * time.Minute
	longestMessage = 1000
)

// A notice is an event to record once.
type notice struct {
	about    corev1.ObjectReference
	warning  bool
	reason   reason
	message  string
	occasion string // tells it from others of the same words
}

func aboutPod(pod *corev1.Pod) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

func aboutContainer(name status.Name, podUID string) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: "v1",
		Kind:       "Pod",
		Namespace:  name.Namespace,
		Name:       name.Pod,
		UID:        types.UID(podUID),
		FieldPath:  "spec.containers{" + name.Name + "}",
	}
}

// notices returns all that a report has to tell.
func notices(report *status.Report, node *corev1.Node) []notice {
	var all []notice
	if report.Config.Error != "" {
		all = append(all, notice{
			about:    client.AboutNode(node),
			warning:  true,
			reason:   poolsRejected,
			message:  "corral keeps its last good pools: " + report.Config.Error,
			occasion: fmt.Sprint(report.Started, report.Config.Rejections),
		})
	}
	if report.Mode == status.StandingBack {
		all = append(all, notice{
			about:    client.AboutNode(node),
			warning:  true,
			reason:   standingBack,
			message:  "corral leaves this node alone: " + report.StandingBack,
			occasion: report.Started.UTC().String(),
		})
	}
	if report.Mode == status.Active {
		all = append(all, poolNotices(report, node)...)
		all = append(all, containerNotices(report)...)
	}
	return all
}

// poolNotices leave out the excess, or each further pod would make another event.
func poolNotices(report *status.Report, node *corev1.Node) []notice {
	const words = "The containers of pool %q request more than its CPUs, of which it has %d; " +
		"only corral's extender keeps a scheduler from that"
	var all []notice
	for _, pool := range report.Pools {
		if pool.ExcessMilliCPU > 0 {
			all = append(all, notice{
				about:   client.AboutNode(node),
				warning: true,
				reason:  poolOverfilled,
				message: fmt.Sprintf(words, pool.Name, pool.CPUs.Len()),
			})
		}
	}
	return all
}

func containerNotices(report *status.Report) []notice {
	var all []notice
	for _, p := range report.Placements {
		where := fmt.Sprintf("runs in pool %q", p.Pool)
		if !p.CPUs.Empty() {
			where = fmt.Sprintf("has CPU %s of pool %q to itself, on NUMA node %s", p.CPUs, p.Pool, p.Nodes)
		}
		message := fmt.Sprintf("Container %s %s, by %s", p.Name.Name, where, p.Source)
		if p.PassedOver != "" {
			message += ". " + p.PassedOver
		}
		all = append(all, notice{
			about:    aboutContainer(p.Name, p.PodUID),
			reason:   placed,
			message:  message,
			occasion: p.ID,
		})
	}
	for _, r := range report.Refusals {
		all = append(all, notice{
			about:    aboutContainer(r.FullName(), r.PodUID),
			warning:  true,
			reason:   refused,
			message:  fmt.Sprintf("Container %s: %s", r.Name, r.Message),
			occasion: r.Time.Truncate(repeatAfter).UTC().String(),
		})
	}
	for i := range report.Containers {
		if n, troubled := troubleOf(&report.Containers[i]); troubled {
			all = append(all, n)
		}
	}
	return all
}

func troubleOf(c *status.Container) (n notice, troubled bool) {
	switch {
	case c.Waiting != "":
		const words = "Container %s runs without what it asks for, until it can be placed; see `kubectl corral explain`"
		n = notice{reason: unplaced, message: fmt.Sprintf(words, c.Name)}
	case c.RestartRefusal != nil:
		const words = "Container %s keeps running, but would be refused if it restarted: %s"
		n = notice{reason: restartAtRisk, message: fmt.Sprintf(words, c.Name, c.RestartRefusal.Message)}
	case len(c.Warnings) > 0:
		n = notice{reason: degraded, message: fmt.Sprintf("Container %s: %s", c.Name, strings.Join(c.Warnings, ". "))}
	default:
		return notice{}, false
	}
	n.about = aboutContainer(c.FullName(), c.PodUID)
	n.warning = true
	n.occasion = c.ID
	return n, true
}

// ignoredResizes tells each pod that has Katalyst's resize annotation why nothing comes of it.
func ignoredResizes(pods []*corev1.Pod, why string) []notice {
	const words = "corral ignores the annotation %s, since %s; use `kubectl patch --subresource=resize`"
	var all []notice
	for _, pod := range pods {
		wanted := resize.AnnotationsOf(pod).Resources
		if wanted == "" || podspec.Ended(pod) {
			continue
		}
		all = append(all, notice{
			about:    aboutPod(pod),
			warning:  true,
			reason:   resizeIgnored,
			message:  fmt.Sprintf(words, resize.ResourcesKey, why),
			occasion: wanted,
		})
	}
	return all
}
