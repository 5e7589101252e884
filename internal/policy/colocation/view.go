package colocation

import (
	"cmp"
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/workload"
)

// Input returns what the engine decides on.
func (p *Policy) Input(view *placed.Node) *Input {
	lendable := config.SharedPool
	if reclaimed := view.Layout.Config().FirstOf(config.Reclaimed); reclaimed != nil {
		lendable = reclaimed.Name
	}
	in := &Input{
		Settings: p.settings,
		Machine:  view.Layout.Machine(),
		Lendable: view.Pools[lendable],
		Facts:    p.facts,
		Pods:     make([]Pod, 0, len(view.Pods)),
	}
	for _, pod := range view.Pods {
		for i := range pod.Sandboxes {
			s := &pod.Sandboxes[i]
			if containers := p.runningIn(s); len(containers) > 0 {
				in.Pods = append(in.Pods, p.podOf(view.Machine, s, containers))
			}
		}
	}
	// Cgroups take turns to be measured by their place in the list.
	slices.SortFunc(in.Pods, func(a, b Pod) int { return cmp.Compare(a.UID, b.UID) })
	return in
}

func (p *Policy) runningIn(s *placed.Sandbox) []Container {
	running := make([]Container, 0, len(s.Containers))
	for i := range s.Containers {
		c := &s.Containers[i]
		if !c.Started || c.Cgroup.Dir == "" {
			continue
		}
		m := p.memberOf(s, c)
		container := Container{
			ID:        c.ID,
			Cgroup:    c.Cgroup.Dir,
			Class:     s.ClassOf(c),
			Batch:     c.Reclaimed,
			Range:     workload.Range{Request: m.request(), Limit: m.limit()},
			Exclusive: c.Exclusive(),
		}
		if burst := p.burstOf(c); burst.Quota && container.Limit.MilliCPU > 0 {
			container.Burst = new(burst)
		}
		running = append(running, container)
	}
	return running
}

func (p *Policy) podOf(m *placed.Machine, s *placed.Sandbox, running []Container) Pod {
	qos := s.Containers[0].QoS // these settings are the whole pod's
	pod := Pod{
		UID:          s.UID,
		Namespace:    s.Namespace,
		Name:         s.Name,
		Cgroup:       s.Cgroup.Dir,
		Containers:   running,
		Batch:        true,
		Tolerance:    qos.Tolerance,
		RSSThreshold: qos.RSSThreshold,
	}
	asked := true
	for i := range s.Containers {
		c := &s.Containers[i]
		pod.Batch = pod.Batch && c.Reclaimed
		pod.Exclusive = pod.Exclusive || c.Exclusive()
		asked = asked && c.Origin.Kind != request.ByQoSClass
	}
	pod.Evictable = pod.Batch && asked && p.absentAreBatch(m, s)
	for i := range running {
		pod.Request = pod.Request.Plus(running[i].Request)
	}
	if facts := p.facts.Pod(s.UID); facts != nil && facts.Batch.Containers != nil {
		pod.Request = facts.Batch.Request
	}
	return pod
}

// absentAreBatch keeps a service that is restarting, or has yet to start, from being evicted with its batch sidecar.
func (p *Policy) absentAreBatch(m *placed.Machine, s *placed.Sandbox) bool {
	facts := p.facts.Pod(s.UID)
	if facts == nil || len(facts.Requests) == len(s.Containers) {
		return true
	}
	node := request.NodeFacts{Layout: m.Layout, Hints: m.Hints}
	in := request.Input{Config: m.Layout.Config(), Pod: s.Read, Node: node}
	for name, amounts := range facts.Requests {
		in.Container = &workload.Container{Name: name, Resources: workload.Resources{MilliCPU: amounts.MilliCPU}}
		resolved, err := request.Resolve(in)
		if err != nil || !in.Config.IsReclaimed(resolved.Request.Pool) {
			return false
		}
	}
	return true
}
