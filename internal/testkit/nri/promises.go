package nri

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/utils/cpuset"
)

// checkAlone is P1: nobody else runs on a holder's CPUs, or on those that must idle.
func (o *Observer) checkAlone(v view) error {
	keptFor := o.keptCPUs(v)
	checkOutside := func(self *Container, name, cpus string) error {
		for _, cpu := range List(cpus).UnsortedList() {
			for _, holder := range keptFor[cpu] {
				if holder != self && !o.shareClaim(holder, self) {
					return fmt.Errorf("P1: %s runs on %s, but CPU %d is kept for %s, which has %s",
						name, cpus, cpu, holder, v.own[holder])
				}
			}
		}
		return nil
	}
	for c, actual := range v.actual {
		_, holds := v.own[c]
		if !holds && !c.Running() {
			continue
		}
		if err := checkOutside(c, c.String(), actual.CPUs); err != nil {
			return err
		}
	}
	if o.r.CRIO || o.r.Cgroups == NoCgroups {
		return nil // there is no pause container to look at
	}
	for _, p := range o.r.pods {
		cpus := p.Pause().Effective()
		if cpus.IsEmpty() {
			return fmt.Errorf("P1: the pause container of %s runs on all CPUs", p.Name)
		}
		if err := checkOutside(nil, "the pause container of "+p.Name, cpus.String()); err != nil {
			return err
		}
	}
	return nil
}

// keptCPUs returns, for each CPU, the holders that run on it or need it empty.
func (o *Observer) keptCPUs(v view) map[int][]*Container {
	keptFor := map[int][]*Container{}
	for c, own := range v.own {
		for _, cpu := range o.keptBy(c, own).UnsortedList() {
			keptFor[cpu] = append(keptFor[cpu], c)
		}
	}
	return keptFor
}

// keptBy returns a holder's own CPUs, with those that it needs empty.
func (o *Observer) keptBy(c *Container, own cpuset.CPUSet) cpuset.CPUSet {
	want := o.Wants[c]
	kept := own
	if want.OwnsCaches {
		kept = widen(kept, o.r.Machine.L3)
	}
	if !want.SharesCores {
		kept = widen(kept, o.r.Machine.Cores)
	}
	return kept
}

// widen adds to cpus every group that has one of them.
func widen(cpus cpuset.CPUSet, groups []cpuset.CPUSet) cpuset.CPUSet {
	members := cpus.UnsortedList()
	var touched []cpuset.CPUSet
	for _, group := range groups {
		if slices.ContainsFunc(members, group.Contains) {
			touched = append(touched, group)
		}
	}
	return cpus.Union(touched...)
}

// checkUnmoved is P3: a holder keeps its CPUs, though a resize may add to them or take from them.
func (o *Observer) checkUnmoved(v view) error {
	var errs []error
	for c, before := range o.last.own {
		want, live := o.Wants[c]
		if !live || want.Replaced {
			continue
		}
		own, holds := v.own[c]
		nested := own.IsSubsetOf(before) || before.IsSubsetOf(own)
		if !holds || !nested {
			errs = append(errs, fmt.Errorf("P3: %s moved from %s to %s", c, before, v.actual[c].CPUs))
		}
	}
	return errors.Join(errs...)
}

// checkFloor is P4: if the shared pool has lost a CPU since the last look, it still covers its requests.
func (o *Observer) checkFloor(v view) error {
	var requested int64
	for c, want := range o.Wants {
		_, holds := v.own[c]
		if holds || want.Replaced {
			continue
		}
		if want.MayWait || want.Pool == "shared" {
			requested += want.MilliCPU
		}
	}
	lostCPUs := !o.last.shared.IsSubsetOf(v.shared)
	if lostCPUs && int64(v.shared.Size())*1000 < requested {
		return fmt.Errorf("P4: a grant left the shared pool %s, for requests of %dm", v.shared, requested)
	}
	return nil
}

// checkOnOneNode checks that a container has all of its pool's CPUs on one NUMA node, and no others.
func (o *Observer) checkOnOneNode(c *Container, cpus, pool cpuset.CPUSet) error {
	for _, node := range o.r.Machine.Nodes {
		if cpus.Equals(pool.Intersection(node.CPUs)) {
			return nil
		}
	}
	return fmt.Errorf("P4: %s runs on %s, and should have the part of its pool's %s on one NUMA node", c, cpus, pool)
}

// checkNodeFloors is P4 for each NUMA node: if the shared pool has lost a CPU there, it covers what is bound to it.
func (o *Observer) checkNodeFloors(v view) error {
	for _, node := range o.r.Machine.Nodes {
		var requested int64
		for c, want := range o.Wants {
			bound := want.OneNode && want.Pool == "shared" && !want.Replaced && c.Running()
			if bound && List(v.actual[c].CPUs).IsSubsetOf(node.CPUs) {
				requested += want.MilliCPU
			}
		}
		left := v.shared.Intersection(node.CPUs)
		lostCPUs := !o.last.shared.Intersection(node.CPUs).IsSubsetOf(left)
		if lostCPUs && int64(left.Size())*1000 < requested {
			return fmt.Errorf("P4: a grant left NUMA node %d the shared CPUs %s, for requests of %dm",
				node.ID, left, requested)
		}
	}
	return nil
}

// checkQuotas is P5, for containers.
func (o *Observer) checkQuotas(v view) error {
	for c, actual := range v.actual {
		_, holds := v.own[c]
		if holds && actual.Quota >= 0 {
			return fmt.Errorf("P5: %s is exclusive, and has the quota %d", c, actual.Quota)
		}
		needsQuota := !holds && c.Running() && o.Wants[c].Limited
		if needsQuota && actual.Quota <= 0 {
			return fmt.Errorf("P5: %s is not exclusive, and has lost its quota", c)
		}
	}
	return nil
}

// CheckPods is P5, for the pods of the last look. The kubelet writes their
// quotas without an event, so this holds only eventually.
func (o *Observer) CheckPods() error {
	if o.r.Cgroups == NoCgroups {
		return nil
	}
	for c := range o.last.own {
		if quota := c.Pod.Cgroup.Get().Quota; quota >= 0 {
			return fmt.Errorf("P5: %s is exclusive, and its pod has the quota %d", c, quota)
		}
	}
	return nil
}

// CheckUnchanged is P6: every running container is bound as it was at the last look.
func (o *Observer) CheckUnchanged() error {
	for c, before := range o.last.actual {
		now := c.Actual()
		changed := now.CPUs != before.CPUs || now.Quota != before.Quota
		if c.Running() && changed {
			return fmt.Errorf("P6: a refusal changed %s from %+v to %+v", c, before, now)
		}
	}
	return nil
}
