// Package crio reads the annotations by which CRI-O places or tunes containers itself, as CRI-O reads them.
// CRI-O deletes those that it will not act on, so it acts on any that NRI shows.
package crio

import (
	"cmp"
	"slices"
	"strings"
)

// Name is what CRI-O calls itself over NRI.
const Name = "cri-o"

const workloadPrefix = "target.workload.openshift.io/"

// The annotations of CRI-O's hooks.
const (
	// SharedKey is followed by a container's name. It adds CRI-O's shared_cpuset to that container's CPUs.
	SharedKey = "cpu-shared.crio.io"

	// These are for a pod or, followed by its name, for one container.

	LoadBalancingKey = "cpu-load-balancing.crio.io"
	IRQKey           = "irq-load-balancing.crio.io"
	QuotaKey         = "cpu-quota.crio.io"

	// These are only for a pod.

	CStatesKey  = "cpu-c-states.crio.io"
	GovernorKey = "cpu-freq-governor.crio.io"
)

// Keys lists them.
var Keys = []string{SharedKey, LoadBalancingKey, IRQKey, QuotaKey, CStatesKey, GovernorKey}

// Their values.
const (
	Enable       = "enable"
	Disable      = "disable"
	Housekeeping = "housekeeping"

	oldDisable = "true"
)

const (
	// MaxContainerKeys is the limit on the annotations that name a container.
	MaxContainerKeys = 128
	// keptBytes is more than any value has that means something.
	keptBytes = 64
)

// A Setting is one of the annotations.
type Setting struct {
	Name      string
	Container string // empty if it is for the whole pod
	Value     string
}

// Parse splits any annotation into the parts of a setting.
func Parse(key, value string) Setting {
	name, container, _ := strings.Cut(key, "/")
	return Setting{Name: name, Container: container, Value: value}
}

// Key returns the annotation's key.
func (s Setting) Key() string {
	if s.Container == "" {
		return s.Name
	}
	return s.Name + "/" + s.Container
}

// IsRead reports whether CRI-O looks its key up.
func (s Setting) IsRead() bool {
	switch s.Name {
	case LoadBalancingKey, IRQKey, QuotaKey:
		return true
	case SharedKey:
		return s.Container != ""
	case CStatesKey, GovernorKey:
		return s.Container == ""
	}
	return false
}

// IsOn reports whether it makes a hook act.
func (s Setting) IsOn() bool {
	if !s.IsRead() {
		return false
	}
	switch s.Name {
	case SharedKey:
		return s.Value == Enable
	case CStatesKey:
		return true // a bad value fails the start
	case GovernorKey:
		return s.Value != ""
	}
	return s.Value == Disable || s.Value == oldDisable || s.Name == IRQKey && s.Value == Housekeeping
}

// detached shares no memory with the annotation, which would otherwise stay.
func (s Setting) detached() Setting {
	return Setting{
		Name:      Keys[slices.Index(Keys, s.Name)],
		Container: strings.Clone(s.Container),
		Value:     strings.Clone(s.Value[:min(len(s.Value), keptBytes)]),
	}
}

// Pod is what a pod asks of CRI-O. The zero value asks nothing.
type Pod struct {
	// Partitioned means that it names a workload, whose cpuset CRI-O gives its containers.
	Partitioned bool
	// PastLimit means that it has more than MaxContainerKeys, and then no setting is kept.
	PastLimit bool
	// Settings are sorted by container and name. It has none unless one of them is on.
	Settings []Setting
}

// Read parses a pod's annotations.
func Read(annotations map[string]string) Pod {
	var p Pod
	named := 0
	for key, value := range annotations {
		p.Partitioned = p.Partitioned || strings.HasPrefix(key, workloadPrefix)
		s := Parse(key, value)
		if !s.IsRead() {
			continue
		}
		if s.Container != "" {
			named++
		}
		if named <= MaxContainerKeys {
			p.Settings = append(p.Settings, s.detached())
		}
	}
	p.PastLimit = named > MaxContainerKeys
	if p.PastLimit || !slices.ContainsFunc(p.Settings, Setting.IsOn) {
		p.Settings = nil
	}
	slices.SortFunc(p.Settings, compare)
	return p
}

func compare(a, b Setting) int {
	return cmp.Or(strings.Compare(a.Container, b.Container), strings.Compare(a.Name, b.Name))
}

// Tunes reports whether CRI-O's hooks may write the cgroups of the pod.
func (p *Pod) Tunes() bool { return p.PastLimit || p.Settings != nil }

// For returns the settings that are on for a container, in the order of Keys. Its own win over its pod's.
func (p *Pod) For(container string) []Setting {
	var on []Setting
	for _, name := range Keys {
		at, found := slices.BinarySearchFunc(p.Settings, Setting{Name: name, Container: container}, compare)
		if !found {
			at, found = slices.BinarySearchFunc(p.Settings, Setting{Name: name}, compare)
		}
		if found && p.Settings[at].IsOn() {
			on = append(on, p.Settings[at])
		}
	}
	return on
}

// ActsOn reports whether CRI-O's hooks act on a container at all: one of a Guaranteed pod, that requests whole CPUs.
func ActsOn(guaranteed bool, milliCPU int64) bool {
	return guaranteed && milliCPU > 0 && milliCPU%1000 == 0
}

// Hook returns the name of the first annotation for which CRI-O's hooks act on a container's CPUs, or "".
func (p *Pod) Hook(container string, guaranteed bool, milliCPU int64) string {
	if p.Settings == nil || !ActsOn(guaranteed, milliCPU) {
		return ""
	}
	if on := p.For(container); on != nil {
		return on[0].Name
	}
	return ""
}
