package node

import (
	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/placed"
	"github.com/corral-nri/corral/internal/request"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// Changes returns the targets of the dirty pods, under an overlay.
func (d *Dirty) Changes(overlay *target.Overlay) target.Changes {
	size := 0
	for _, p := range d.Pods {
		size++
		for i := range p.Sandboxes {
			size += 1 + len(p.Sandboxes[i].Containers)
		}
	}
	changes := target.Changes{Set: make([]target.Target, 0, size), Gone: d.Gone, Online: d.Machine.Layout.Online()}
	for _, p := range d.Pods {
		changes.Set = AppendTargets(changes.Set, p, d.Machine, overlay)
	}
	return changes
}

// AppendTargets adds those of a pod: of its containers, of the runtime's helpers in it, and of its own cgroup.
func AppendTargets(targets []target.Target, p *placed.Pod, m *placed.Machine, overlay *target.Overlay) []target.Target {
	layer := layer{placed.Layer{Machine: m, Overlay: overlay}}
	if overlay.Released {
		return layer.appendReleased(targets, p)
	}
	cpuset := layer.cpusetOf(p)
	for s, c := range p.All() {
		targets = append(targets, layer.containerTarget(s, c, &cpuset))
	}
	for i := range p.Sandboxes {
		s := &p.Sandboxes[i]
		helper := target.Target{Follows: cpuset.uniform}
		helper.CPUs = cpuset.cpus
		if !cpuset.uniform {
			helper.CPUs = layer.helperCPUs(s)
		}
		targets = appendHelpers(targets, s, &helper)
	}
	if p.Cgroup.Dir == "" {
		return targets
	}
	return append(targets, layer.podTarget(p, &cpuset))
}

// bareTarget returns what a container's target has wherever it runs.
func bareTarget(s *placed.Sandbox, c *placed.Container) target.Target {
	t := target.Target{
		Key:           target.ContainerKey(c.ID),
		Cgroup:        c.Cgroup,
		Subgroup:      c.Subgroup,
		Pool:          c.Pool(),
		Started:       c.Started,
		Sandboxed:     s.Sandbox() != workload.NoSandbox,
		PodUnwritable: s.Unwritable,
		HookDevices:   c.HookDevices,
		LeftAlone:     c.LeftAlone(),
		RuntimeTunes:  crioHook(&s.Pod, &c.Container) != "",
	}
	if !t.LeftAlone {
		t.Quota = c.Quota
		t.StaleQuota = c.StaleQuota
		t.MayHaveRecords = c.MayHaveRecords
	}
	return t
}

func (l layer) containerTarget(s *placed.Sandbox, c *placed.Container, pod *podCpuset) target.Target {
	t := bareTarget(s, c)
	if t.LeftAlone {
		return t
	}
	t.Follows = pod.uniform
	t.CPUs, t.Own = l.CPUsOf(s, c)
	t.Knobs = l.Overlay.Knobs[t.Key]
	t.Trimmed = !s.Allowed.Empty() && !t.CPUs.Within(s.Allowed)
	if c.Grant != nil {
		t.Mems = c.Grant.Mems()
	}
	if t.Mems.Empty() {
		t.Mems = l.unboundMems(c)
	}
	if !c.Exclusive() {
		t.EndsRealTime = c.RealTime && c.Started
		return t
	}
	t.IdleSiblings = c.Grant.IdleSiblings()
	t.Nodes = c.Grant.Nodes()
	t.Unthrottled = s.Unthrottled(c)
	t.Tuning = c.Tuning
	if t.Tuning.Housekeeping {
		t.Housekeeping = request.FirstCore(t.Own, l.Layout.Machine())
	}
	t.Records = []target.Record{recordOf(c.Grant)}
	if pod.partition == "" && !sharesClaim(s, c) {
		t.Partition = l.partitionOf(c)
	}
	return t
}

// partitionOf returns the kind of partition that a holder's CPUs should be, if any.
func (l layer) partitionOf(c *placed.Container) target.PartitionState {
	switch {
	case !c.Tuning.Isolate || c.SharedPool() != "":
		return ""
	case c.Tuning.Unbalanced:
		return target.PartitionIsolated
	case c.Grant.CPUs().Intersects(l.Layout.Isolated()):
		return target.PartitionIsolated // the kernel will not balance load on the CPUs of isolcpus
	}
	return target.PartitionRoot
}

// appendHelpers adds the targets of a sandbox's pause container and of its containers' conmon, which are all alike.
func appendHelpers(targets []target.Target, s *placed.Sandbox, t *target.Target) []target.Target {
	t.Started = true
	if s.Pause.Dir != "" {
		t.Key = target.HelperKey(s.ID)
		t.Cgroup = s.Pause
		targets = append(targets, *t)
	}
	for i := range s.Containers {
		if c := &s.Containers[i]; c.Monitor.Dir != "" && c.Started {
			t.Key = target.HelperKey(c.ID)
			t.Cgroup = c.Monitor
			targets = append(targets, *t)
		}
	}
	return targets
}

// barePodTarget returns what the target of a pod's cgroup has whatever runs in it.
func barePodTarget(p *placed.Pod) target.Target {
	return target.Target{
		Key:            target.PodKey(p.Cgroup.Dir),
		Cgroup:         p.Cgroup,
		StaleQuota:     true,
		Started:        true,
		RuntimeTunes:   runtimeTunes(p),
		MayHaveRecords: p.MayHaveRecords,
	}
}

func (l layer) podTarget(p *placed.Pod, cpuset *podCpuset) target.Target {
	t := barePodTarget(p)
	t.Knobs = l.Overlay.Knobs[t.Key]
	t.Records = lastingRecords(p)
	t.CPUs = cpuset.cpus
	t.Own = cpuset.own
	t.Partition = cpuset.partition
	t.RestoreCPUs = ownsCgroup(p) && t.CPUs.Empty()
	for s, c := range p.All() {
		t.Unthrottled = t.Unthrottled || s.Unthrottled(c)
	}
	return t
}

func runtimeTunes(p *placed.Pod) bool {
	for i := range p.Sandboxes {
		if p.Sandboxes[i].CRIO.Tunes() {
			return true
		}
	}
	return false
}

// ownsCgroup is false once the last sandbox has ended, when the kubelet is about to remove the cgroup.
func ownsCgroup(p *placed.Pod) bool { return len(p.Sandboxes) > 0 && p.Sandboxes[0].OwnsCgroup }

var holders = map[allocator.Scope]target.Holder{
	allocator.ContainerScope: target.HeldByContainer,
	allocator.PodScope:       target.HeldByPod,
	allocator.PodBudgetScope: target.HeldByPodBudget,
	allocator.PodSetScope:    target.HeldByPodSet,
}

func recordOf(grant *allocator.Grant) target.Record {
	r := grant.Request()
	return target.Record{
		Holder:       holders[r.Scope],
		PodUID:       r.PodUID,
		Container:    r.Container,
		MilliCPU:     r.MilliCPU,
		Placement:    r.Placement,
		CPUs:         grant.CPUs(),
		IdleSiblings: grant.IdleSiblings(),
		Set:          grant.Set(),
		Slice:        grant.HasSlice(),
	}
}

// lastingRecordOf has all of a set, since the set is what outlasts the container.
func lastingRecordOf(grant *allocator.Grant) target.Record {
	record := recordOf(grant)
	if grant.InSet() {
		record.CPUs = record.Set
		record.Slice = false
	}
	return record
}

// lastingRecords returns the grants that must be known after their containers' cgroups have gone, each once.
func lastingRecords(p *placed.Pod) []target.Record {
	var records []target.Record
	var seen map[allocator.Holder]bool
	add := func(grant *allocator.Grant) {
		if seen == nil {
			seen = map[allocator.Holder]bool{}
		}
		if !seen[grant.Holder()] {
			seen[grant.Holder()] = true
			records = append(records, lastingRecordOf(grant))
		}
	}
	for i := range p.Sandboxes {
		for _, grant := range p.Sandboxes[i].Kept {
			add(grant)
		}
	}
	for _, c := range p.All() {
		if c.Outlives {
			add(c.Grant)
		}
	}
	return records
}
