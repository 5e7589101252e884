package cgroup

import (
	"errors"
	"fmt"

	"github.com/opencontainers/cgroups"
)

// Knob is a cgroup file that holds one number, where "max" reads as Unlimited.
type Knob struct{ file }

// The knobs of colocation. Those with no name under cgroup v1 exist only in v2.
var (
	Idle        = Knob{file{"cpu", "cpu.idle", "cpu.idle"}}
	Weight      = Knob{file{"cpu", "cpu.shares", "cpu.weight"}}
	Quota       = Knob{cpuQuota}
	Burst       = Knob{file{"cpu", "cpu.cfs_burst_us", "cpu.max.burst"}}
	MemoryLimit = Knob{memoryLimit}
	// SwapLimit counts the memory too on cgroup v1.
	SwapLimit  = Knob{file{"memory", "memory.memsw.limit_in_bytes", "memory.swap.max"}}
	MemoryMin  = Knob{file{"memory", "", "memory.min"}}
	MemoryLow  = Knob{file{"memory", "", "memory.low"}}
	MemoryHigh = Knob{file{"memory", "", "memory.high"}}
	OOMGroup   = Knob{file{"memory", "", "memory.oom.group"}}
)

// Of reads the knob in a process's cgroup.
func (k Knob) Of(pid int) (int64, error) { return k.limitOf(pid) }

// In reads the knob in a group.
func (k Knob) In(g Group) (int64, error) { return readLimit(k.pathIn(g.Path())) }

func (k Knob) String() string {
	if V2() {
		return k.v2Name
	}
	return k.v1Name
}

// V2 says whether the host has cgroup v2 alone.
func V2() bool { return cgroups.IsCgroup2UnifiedMode() }

// WeightOf is what Weight holds for that many shares, by the kubelet's formula.
func WeightOf(shares int64) int64 {
	if V2() {
		return 1 + (shares-2)*9999/262142
	}
	return shares
}

// ContainerWeightOf is WeightOf by the formula of today's runc and crun.
func ContainerWeightOf(shares int64) int64 {
	if V2() {
		return int64(cgroups.ConvertCPUSharesToCgroupV2Value(uint64(shares)))
	}
	return shares
}

// Values are what a cgroup's knobs should hold.
type Values map[Knob]int64

// CheckOf compares them with a process's cgroup.
func (v Values) CheckOf(pid int) error {
	return v.check("the container", func(k Knob) (int64, error) { return k.Of(pid) })
}

// CheckIn compares them with a group.
func (v Values) CheckIn(g Group) error {
	return v.check(g.Path(), func(k Knob) (int64, error) { return k.In(g) })
}

func (v Values) check(where string, read func(Knob) (int64, error)) (all error) {
	for knob, want := range v {
		got, err := read(knob)
		if err == nil && got != want {
			err = fmt.Errorf("%s of %s is %d, want %d", knob, where, got, want)
		}
		all = errors.Join(all, err)
	}
	return all
}
