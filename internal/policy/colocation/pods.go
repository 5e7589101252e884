package colocation

import (
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// hasKnobsFor reports whether anything in a pod may get a knob.
func (p *Policy) hasKnobsFor(pod *placed.Pod) bool {
	if p.released {
		return false
	}
	forAll := p.settings.Burst != nil || p.settings.Classes != nil
	for _, c := range pod.All() {
		if forAll || c.Reclaimed || c.QoS.Memory != nil || c.QoS.BurstPercent != nil {
			return true
		}
	}
	return false
}

// addKnobs adds those of a pod that has containers, and theirs.
func (p *Policy) addKnobs(all map[target.Key]target.Knobs, pod *placed.Pod) {
	parent := p.parentOf(pod)
	for s, c := range pod.All() {
		if c.LeftAlone() {
			continue
		}
		m := p.memberOf(s, c)
		m.inIdlePod = parent.idle
		m.yields = m.batch && p.SetsTimeSlices
		m.memory = c.QoS.Memory.Over(p.settings.Classes[s.ClassOf(c)].Memory)
		m.kernelBurstPercent = p.kernelBurstPercent(c)
		if knobs := m.knobs(p.nodeMemory); knobs != nil {
			all[target.ContainerKey(c.ID)] = knobs
			parent.add(knobs, c.Period)
		}
	}
	if knobs := parent.knobs(); knobs != nil && pod.Cgroup.Dir != "" {
		all[target.PodKey(pod.Cgroup.Dir)] = knobs
	}
}

// memberOf returns a container's amounts.
func (p *Policy) memberOf(s *placed.Sandbox, c *placed.Container) member {
	m := member{native: c.Resources, batch: c.Reclaimed}
	if c.Exclusive() {
		m.native.Quota = 0
	}
	facts := p.facts.Pod(s.UID)
	switch {
	case facts != nil:
		m.memoryRequest = facts.Requests[c.Name].Memory
	case s.QoS == config.Guaranteed:
		m.memoryRequest = c.MemoryLimit
	}
	if !m.batch {
		m.raisedTo = p.limits.Bursts[c.ID]
		return m
	}
	m.suppressedTo = p.limits.Quotas[c.ID]
	m.lent = c.QoS.Batch
	if facts != nil {
		m.lent = facts.Batch.Containers[c.Name]
		m.lentIsChecked = true
	}
	return m
}

// burstOf returns the settings of a service with a CPU limit. Any other container's have nothing turned on.
func (p *Policy) burstOf(c *placed.Container) config.Burst {
	if p.settings.Burst == nil || !c.CanBurst() {
		return config.Burst{}
	}
	return c.QoS.BurstUnder(*p.settings.Burst)
}

func (p *Policy) kernelBurstPercent(c *placed.Container) int {
	if own := c.QoS.BurstPercent; own != nil && !c.Reclaimed {
		return *own
	}
	if burst := p.burstOf(c); burst.Kernel {
		return burst.KernelPercent
	}
	return 0
}

// parentOf returns a pod that has containers, without the sums of their knobs.
func (p *Policy) parentOf(pod *placed.Pod) parent {
	sandbox, container := newestOf(pod)
	result := parent{hasCPUIdle: p.HasCPUIdle, period: sandbox.CgroupPeriod}
	if result.period == 0 {
		result.period = sandbox.Resources.Period
	}
	allBatch := true
	limited := sandbox.Resources.Quota > 0
	var quotas int64
	for s, c := range pod.All() {
		allBatch = allBatch && c.Reclaimed
		limited = limited && !s.Unthrottled(c)
		result.milliCPU += c.MilliCPU
		quotas += inPeriod(c.Quota, c.Period, result.period)
	}
	facts := p.facts.Pod(sandbox.UID)
	// The containers may not all run yet, and the sandbox may have the figure from before a resize.
	requested := sandbox.Resources.MilliCPU
	if facts != nil {
		requested = facts.Request.MilliCPU
	}
	result.milliCPU = max(result.milliCPU, requested)
	if limited {
		result.quota = max(quotas+sandbox.Overhead.Quota, sandbox.CgroupQuota())
	}
	if !allBatch {
		return result
	}
	// An idle cgroup refuses the weight that the kubelet writes for a resize.
	result.idle = pod.Cgroup.Dir != "" && (facts == nil || !facts.Resizing)
	if sandbox.QoS == config.BestEffort { // any other has limits of the kubelet's
		result.lentLimit = lentLimitOf(facts, container)
	}
	return result
}

// newestOf returns the last container of a pod, and its sandbox.
func newestOf(pod *placed.Pod) (sandbox *placed.Sandbox, container *placed.Container) {
	for s, c := range pod.All() {
		sandbox = s
		container = c
	}
	return sandbox, container
}

// lentLimitOf returns a pod's limit of batch resources. The agent's word counts for more than the author's.
func lentLimitOf(facts *workload.PodFacts, c *placed.Container) workload.Amounts {
	if facts != nil {
		return facts.Batch.Limit
	}
	return c.QoS.PodBatchLimit
}
