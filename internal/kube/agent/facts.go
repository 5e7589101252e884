package agent

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/kube/podspec"
	"github.com/corral-nri/corral/internal/request/koordinator"
	"github.com/corral-nri/corral/internal/workload"
)

// longestUID is well above the 36 bytes of an object's UID, and the 32 of a static pod's hash.
const longestUID = 128

// A factSender tells the daemon what only the API server knows of the node and its pods.
type factSender struct {
	sender[*workload.Facts]
	pools poolFile
}

func newFactSender(a *agent) *factSender {
	return &factSender{sender: sender[*workload.Facts]{agent: a, send: a.daemon.SetFacts}}
}

func (s *factSender) reconcile(ctx context.Context) error {
	a := s.agent
	node := a.node()
	report := a.report.Load()
	if node == nil || report == nil || !a.pods.Synced() {
		return nil
	}
	settings, known := a.koordinator(node)
	if !known {
		return nil
	}
	pools := s.pools.read(report.Config.File)
	facts := &workload.Facts{
		Settings:    settings.Settings,
		Hints:       settings.Hints,
		Unsupported: settings.Unsupported,
		Reserved:    reserved(node),
		Pods:        map[string]*workload.PodFacts{},

		ColocationOff: !a.Colocation,
	}
	for uid, pod := range byRuntimeUID(a.pods.All()) {
		own := factsOf(pod, pools.Colocation.Evict.Exempt)
		if pools.Speaks(config.Koordinator) {
			own.Spared = koordinator.Spared(pod.Annotations)
		}
		if !a.Colocation || a.spared.has(pod.UID) {
			own.Protected = true
		}
		facts.Pods[uid] = own
	}
	return s.sendIfNew(ctx, facts)
}

// reserved returns what the kubelet keeps from pods.
func reserved(node *corev1.Node) workload.Amounts {
	all := podspec.Native(node.Status.Capacity)
	usable := podspec.Native(node.Status.Allocatable)
	return workload.Amounts{MilliCPU: all.MilliCPU - usable.MilliCPU, Memory: all.Memory - usable.Memory}
}

// byRuntimeUID returns the pods that have not ended, by the UID that the runtime knows. For a static pod that is
// in an annotation, which any pod's author can write, so it never displaces an object's own UID.
func byRuntimeUID(pods []*corev1.Pod) map[string]*corev1.Pod {
	byUID := make(map[string]*corev1.Pod, len(pods))
	for _, pod := range pods {
		if podspec.Ended(pod) {
			continue
		}
		staticUID := pod.Annotations[corev1.MirrorPodAnnotationKey]
		switch {
		case staticUID == "" || len(staticUID) > longestUID:
			byUID[string(pod.UID)] = pod
		case byUID[staticUID] == nil:
			byUID[staticUID] = pod
		}
	}
	return byUID
}

func factsOf(pod *corev1.Pod, exempt []string) *workload.PodFacts {
	spec := podspec.Read(pod, "")
	facts := &workload.PodFacts{
		Priority:  podspec.Priority(pod),
		Protected: podspec.Protected(pod, exempt),
		Leaving:   pod.DeletionTimestamp != nil,
		Request:   podspec.Sum(pod),
		Batch:     podspec.Batch(pod, podspec.BatchDialects...),
		Hugepages: spec.Hugepages,
	}
	for i := range spec.Containers {
		if c := &spec.Containers[i]; len(c.Hugepages) > 0 {
			podspec.Set(&facts.ContainerHugepages, c.Name, c.Hugepages)
		}
	}
	for c, init := range podspec.Containers(pod) {
		podspec.Set(&facts.Requests, c.Name, podspec.Native(c.Resources.Requests))
		if init {
			facts.Inits = append(facts.Inits, c.Name)
		}
	}
	for _, running := range pod.Status.ContainerStatuses {
		wanted, inSpec := facts.Requests[running.Name]
		if !inSpec || running.Resources == nil {
			continue
		}
		if podspec.Native(running.Resources.Requests).MilliCPU != wanted.MilliCPU {
			facts.Resizing = true
		}
	}
	return facts
}
