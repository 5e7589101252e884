package cgroup

import (
	"os"
	"strconv"

	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

var knobFiles = map[target.Knob]struct{ v1, v2 string }{
	target.KnobBurst:      {v1: "cpu.cfs_burst_us", v2: "cpu.max.burst"},
	target.KnobIdle:       {v1: "cpu.idle", v2: "cpu.idle"},
	target.KnobQuota:      {v1: "cpu.cfs_quota_us", v2: "cpu.max"},
	target.KnobShares:     {v1: "cpu.shares", v2: "cpu.weight"},
	target.KnobMemoryMax:  {v1: "memory.limit_in_bytes", v2: "memory.max"},
	target.KnobMemoryHigh: {v2: "memory.high"},
	target.KnobMemoryLow:  {v2: "memory.low"},
	target.KnobMemoryMin:  {v2: "memory.min"},
	target.KnobOOMGroup:   {v2: "memory.oom.group"},
}

// KnobFile returns the path of a cgroup's knob, or "" if this version of cgroups has none.
func (f FS) KnobFile(dir string, knob target.Knob) string {
	names := knobFiles[knob]
	switch {
	case f.V2 && names.v2 != "":
		return f.cpu + dir + "/" + names.v2
	case names.v1 == "":
		return ""
	case knob == target.KnobMemoryMax:
		return f.controller("memory") + dir + "/" + names.v1
	}
	return f.cpu + dir + "/" + names.v1
}

// Has reports whether the kernel has a knob. On cgroup v2 the root has none, so it looks one level down too.
func (f FS) Has(knob target.Knob) bool {
	return atTop(f.cpu, func(dir string) bool { return exists(f.KnobFile(dir, knob)) })
}

// atTop reports whether something holds for the root of a hierarchy, or for one of its children.
func atTop(mount string, holds func(dir string) bool) bool {
	if holds("") {
		return true
	}
	children, _ := os.ReadDir(mount) // a mount that cannot be read has none
	for _, child := range children {
		if holds("/" + child.Name()) {
			return true
		}
	}
	return false
}

// Knob reads a knob that is a plain number in its file.
func (f FS) Knob(dir string, knob target.Knob) (int64, error) {
	text, err := kfile.Read(f.KnobFile(dir, knob))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(text, 10, 64)
}

// SetKnob writes a knob, unless it has that value. Shares become a weight as the kubelet's do.
func (f FS) SetKnob(dir string, knob target.Knob, value int64) (changed bool, err error) {
	if knob == target.KnobQuota {
		have, err := f.Quota(dir)
		if err != nil || have == value {
			return false, err
		}
		return true, f.SetQuota(dir, value)
	}
	return writeIfDifferent(f.KnobFile(dir, knob), f.knobText(knob, value))
}

func writeIfDifferent(file, text string) (changed bool, err error) {
	have, err := kfile.Read(file)
	if err != nil || have == text {
		return false, err
	}
	return true, kfile.Write(file, text)
}

// knobText spells a value as the kernel would show it.
func (f FS) knobText(knob target.Knob, value int64) string {
	if value == target.Unlimited {
		return "max"
	}
	switch knob {
	case target.KnobShares:
		if f.V2 {
			value = int64(workload.LinearWeight(uint64(value)))
		}
	case target.KnobMemoryMax, target.KnobMemoryHigh, target.KnobMemoryLow, target.KnobMemoryMin:
		value -= value % int64(os.Getpagesize())
	}
	return strconv.FormatInt(value, 10)
}
