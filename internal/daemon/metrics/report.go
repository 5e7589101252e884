package metrics

import (
	"strconv"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/topology"
)

var modes = []status.Mode{
	status.Active, status.Standby, status.StandingBack, status.Waiting, status.DryRun, status.Released,
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (s sink) report(r *status.Report) {
	s.gauge("connected", "1 while corral is connected to the runtime, and synchronized.", count(r.Connected))
	for _, mode := range modes {
		s.gauge("mode", "1 for the mode that corral is in.", count(r.Mode == mode), "mode", string(mode))
	}
	s.gauge("config_valid", "0 while the pool file is bad, and an older one is in force.", count(r.Config.Error == ""))
	for result, n := range map[string]uint64{"accepted": r.Config.Reloads, "rejected": r.Config.Rejections} {
		s.counter("config_reloads_total", "Changes of the pool file.", n, "result", result)
	}
	s.repairs(&r.Repairs)
	if r.Mode == status.StandingBack {
		return // the pools would look empty and free, and their CPUs are another manager's
	}
	s.pools(r)
	s.colocation(r.Colocation)
	s.locality(r)
	s.containers(r.Containers)
}

func (s sink) repairs(r *status.Repairs) {
	for setting, n := range map[string]uint64{"cpus": r.CPUs, "mems": r.Mems, "quota": r.Quota, "qos": r.QoS} {
		s.counter("drift_repairs_total", "Changes by other writers that corral put back.", n, "setting", setting)
	}
	s.gauge("contested_cgroups", "Cgroups that another writer keeps changing.", r.Contested)
	s.gauge("failing_cgroups", "Cgroups whose last write failed.", r.Failing)
}

func (s sink) pools(r *status.Report) {
	nodes := cpusByNode(r.Machine)
	for i := range r.Pools {
		s.pool(&r.Pools[i], nodes)
	}
}

// cpusByNode goes by the value of the label numa_node.
func cpusByNode(machine *topology.Machine) map[string]bitset.Set {
	nodes := map[string]bitset.Set{}
	elsewhere := bitset.From(machine.Online)
	for _, node := range machine.Nodes {
		if cpus := bitset.From(node.CPUs); !cpus.Empty() {
			nodes[strconv.Itoa(node.ID)] = cpus
			elsewhere = elsewhere.Minus(cpus)
		}
	}
	if !elsewhere.Empty() {
		nodes["none"] = elsewhere
	}
	return nodes
}

func (s sink) pool(p *status.Pool, nodes map[string]bitset.Set) {
	s.gauge("pool_containers", "Containers in a pool.", p.Containers, "pool", p.Name)
	for id, cpus := range nodes {
		s.gauge("pool_cpus", "CPUs that a pool has, or has borrowed.", p.CPUs.And(cpus).Len(),
			"numa_node", id, "pool", p.Name, "type", string(p.Type))
	}
	if p.Type == config.Shared {
		s.cpus("pool_excess_cpus", "By how much requests exceed a shared pool's CPUs.", p.ExcessMilliCPU, "pool", p.Name)
	}
	if p.Type != config.Exclusive {
		s.cpus("pool_requested_cpus", "Sum of the CPU requests in a shared pool.", p.RequestedMilliCPU, "pool", p.Name)
		return
	}
	for id, cpus := range nodes {
		s.gauge("pool_free_cpus", "CPUs that a new grant may choose from.", p.Free.And(cpus).Len(),
			"numa_node", id, "pool", p.Name)
	}
	for span, n := range map[string]int{"any": p.Largest, "one_node": p.LargestOneNode} {
		s.gauge("pool_largest_request_cpus", "The largest request for whole cores that would be met.", n,
			"pool", p.Name, "span", span)
	}
}

func (s sink) containers(containers []status.Container) {
	grants := noAlignments()
	waiting := 0
	unverified := 0
	unrestartable := 0
	untuned := 0
	for _, c := range containers {
		waiting += count(c.Waiting != "")
		unverified += count(c.State == status.Running && !c.Verified)
		unrestartable += count(c.RestartRefusal != nil)
		untuned += count(c.Tuning != nil && len(c.Tuning.Lacks) > 0)
		if c.Exclusive {
			grants[alignmentOf(c.NUMANodes, c.L3Caches)]++
		}
	}
	for alignment, n := range grants {
		s.gauge("grants", "Exclusive grants, by the smallest part of the machine that holds them.", n, "alignment", alignment)
	}
	s.gauge("waiting_containers", "Containers that run without the placement that they ask for.", waiting)
	s.gauge("unverified_containers", "Running containers whose placement corral has not read back from a cgroup.",
		unverified)
	s.gauge("unrestartable_containers", "Running containers that would be refused if they restarted now.", unrestartable)
	s.gauge("untuned_containers", "Running containers that lack some of their tuning.", untuned)
}

func noAlignments() map[string]int {
	return map[string]int{"one_l3": 0, "one_node": 0, "multi_node": 0}
}

// alignmentOf names the smallest part of the machine that holds some CPUs.
func alignmentOf(nodes bitset.Set, caches int) string {
	switch {
	case nodes.Len() > 1:
		return "multi_node"
	case caches > 1:
		return "one_node"
	default:
		return "one_l3"
	}
}

// podSeries ties each container that has exclusive CPUs to its pod.
func (s sink) podSeries(r *status.Report) {
	if r.Mode != status.Active {
		return // a dry run's grants pin nothing
	}
	for i := range r.Containers {
		c := &r.Containers[i]
		if !c.Exclusive || c.State == status.Held {
			continue
		}
		s.gauge("container_exclusive_cpus", "The exclusive CPUs of a container.", c.ExclusiveCPUs.Len(),
			"container", c.Name, "cpus", c.ExclusiveCPUs.String(), "namespace", c.Namespace,
			"numa_nodes", c.NUMANodes.String(), "pod", c.Pod, "pool", c.Pool)
	}
}
