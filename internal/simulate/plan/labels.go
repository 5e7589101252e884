package plan

import (
	"maps"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/internal/workload"
)

// NodeSelector is the reason of a pod that asks for labels which no machine has.
const NodeSelector allocator.Reason = "node-selector"

// commonLabels are on every node where corral places containers.
var commonLabels = map[string]string{"kubernetes.io/os": "linux", request.Domain + "/ready": "true"}

// NodeLabels returns a Machine's labels from those that a user gave it.
func NodeLabels(given map[string]string) map[string]string {
	labels := maps.Clone(commonLabels)
	maps.Copy(labels, given)
	return labels
}

// suits reports whether a pod's node selector and affinity allow the machine.
func (m *Machine) suits(p *workload.Pod) bool { return m.Labels == nil || p.Affinity.Allows(m.Labels) }

// doubtSelector warns of a pod that suits the machine only because its labels are not known.
func (m *Machine) doubtSelector(p *workload.Pod) []string {
	if m.Labels != nil || p.Affinity.Allows(commonLabels) {
		return nil
	}
	return []string{"its node selector or affinity is not checked on a machine without labels; give --node-label"}
}

func unselected(p *workload.Pod) *status.Refusal {
	message := "no machine has the labels that its pod requires, " + suggest.Quote(p.Affinity.String()) +
		"; correct the pod, or give them with --node-label"
	return refusalOf(p, p.Containers[0].Name, NodeSelector, message)
}
