package openshift

import (
	"fmt"
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/request/bounded"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/internal/workload/crio"
)

// notesOn tells of the annotations that CRI-O passes over in silence, as far as a node can see.
func notesOn(pod *workload.Pod, settings *crio.Pod) []string {
	var mistaken []string
	for key, value := range pod.Annotations {
		if isMistaken(crio.Parse(key, value)) {
			mistaken = append(mistaken, key)
		}
	}
	var notes []string
	if mistaken != nil {
		for _, key := range bounded.First(slices.Values(mistaken), request.MaxNamed) {
			notes = append(notes, noEffect(key, whyMistaken(crio.Parse(key, pod.Annotations[key]))))
		}
	}
	at := slices.IndexFunc(settings.Settings, crio.Setting.IsOn)
	if at >= 0 && pod.QoS != config.Guaranteed {
		const why = "the pod is not Guaranteed; give each container CPU and memory limits that equal its requests"
		notes = append(notes, noEffect(settings.Settings[at].Key(), why))
	}
	return notes
}

func noEffect(key, why string) string {
	return fmt.Sprintf("annotation %s has no effect: %s", suggest.Quote(key), why)
}

// isMistaken reports whether an annotation looks like one of the hooks', and neither turns one on nor leaves it off.
func isMistaken(s crio.Setting) bool {
	if !s.IsRead() {
		return looksLikeKey(s.Name)
	}
	return !s.IsOn() && !slices.Contains([]string{crio.Enable, crio.Disable, "false", ""}, s.Value)
}

// looksLikeKey passes over CRI-O's many annotations that are not about CPUs. It sees every annotation
// of a pod, so it counts no edits.
func looksLikeKey(name string) bool {
	const domain = ".crio.io"
	isAboutCPUs := startsAs(name, "cpu") || startsAs(name, "irq")
	if endsAs(name, domain) {
		topic := name[:len(name)-len(domain)]
		return isAboutCPUs || slices.ContainsFunc(topicEnds, func(end string) bool { return endsAs(topic, end) })
	}
	_, written, _ := strings.Cut(name, ".")
	return isAboutCPUs && startsAs(written, "cri") && len(written) <= len("cri-o.com")
}

// topicEnds tell a key whose start is misspelt.
var topicEnds = []string{"-quota", "-balancing", "-states", "-governor", "-shared"}

func startsAs(text, start string) bool {
	return strings.EqualFold(text[:min(len(text), len(start))], start)
}

func endsAs(text, end string) bool { return strings.EqualFold(text[max(0, len(text)-len(end)):], end) }

func whyMistaken(s crio.Setting) string {
	switch {
	case !slices.Contains(crio.Keys, s.Name):
		return suggest.Fix(s.Name, crio.Keys)
	case !s.IsRead() && s.Name == crio.SharedKey:
		return "it is for one container; add /NAME to it"
	case !s.IsRead():
		return "it is for the whole pod; remove the container's name"
	}
	values := []string{crio.Disable, crio.Enable}
	if s.Name == crio.IRQKey {
		values = append(values, crio.Housekeeping)
	}
	return fmt.Sprintf("unknown value %s; %s", suggest.Quote(s.Value), suggest.Fix(s.Value, values))
}

// check adds to the notes what only a pod's spec shows.
func check(_ request.Resolver, _ *config.Config, pod *workload.Pod) []request.Finding {
	settings := crio.Read(pod.Annotations)
	return request.Warnings(slices.Concat(notesOn(pod, &settings), notesOnContainers(pod, &settings)))
}

// notesOnContainers tells of the settings that reach none of a Guaranteed pod's containers.
func notesOnContainers(pod *workload.Pod, settings *crio.Pod) []string {
	if pod.QoS != config.Guaranteed || !settings.Tunes() {
		return nil
	}
	reaches := map[string]bool{} // by a setting's Container, so "" stands for any
	for i := range pod.Containers {
		c := &pod.Containers[i]
		reaches[c.Name] = crio.ActsOn(true, c.MilliCPU)
		reaches[""] = reaches[""] || reaches[c.Name]
	}
	var notes []string
	for _, s := range settings.Settings {
		switch reached, exists := reaches[s.Container]; {
		case reached || !s.IsOn() || len(notes) == request.MaxNamed:
		case exists:
			notes = append(notes, noEffect(s.Key(), "it needs a container that requests a whole number of CPUs"))
		default:
			notes = append(notes, noEffect(s.Key(), "the pod has no such container"))
		}
	}
	return notes
}
