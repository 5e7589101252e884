package native

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// firstRule returns the first rule that applies to a container, or nil.
func firstRule(d *request.Draft) *config.Rule {
	for i := range d.Config.Rules {
		rule := &d.Config.Rules[i]
		if matches(d, &rule.Match) && canUse(d, rule) {
			return rule
		}
	}
	return nil
}

func canUse(d *request.Draft, rule *config.Rule) bool {
	if !isExclusive(d.Config, rule.Use) {
		return true
	}
	// A rule that was not written for gVisor must not keep its pods from starting.
	if d.Pod.Sandbox() == workload.GVisor && rule.Match.RuntimeHandler == "" {
		return false
	}
	if rule.Use.WholePod {
		return rule.Use.CPUs > 0 || d.PodMilliCPU >= 1000
	}
	return rule.Use.CPUs > 0 || d.WholeCPUs()
}

func matches(d *request.Draft, m *config.Match) bool {
	pod := d.Pod
	for key, want := range m.Labels {
		if got, found := pod.Labels[key]; !found || got != want {
			return false
		}
	}
	return (m.QoS == "" || m.QoS == pod.QoS) &&
		(m.WholeCPUs == nil || *m.WholeCPUs == d.WholeCPUs()) &&
		m.Namespaces.Include(pod.Namespace) &&
		(m.Container == "" || m.Container == d.Container.Name) &&
		(m.RuntimeHandler == "" || m.RuntimeHandler == pod.RuntimeHandler)
}
