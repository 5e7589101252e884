package cgroupsync

import (
	"fmt"
	"slices"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/systemd"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/internal/workload"
)

// Repairs counts the values that another writer had changed, and corral has put back.
type Repairs struct{ CPUs, Mems, Quota, QoS uint64 }

// State is what the writer knows of the host at one moment. It needs no lock.
type State struct {
	Repairs Repairs
	// Contested counts the cgroups that another writer keeps changing, and Failing those whose last write failed.
	Contested, Failing int
	Warnings           []string
	Containers         []ContainerState
}

// ContainerState is that of one container's cgroup.
type ContainerState struct {
	ID string

	fs       cgroup.FS
	cgroup   workload.Cgroup
	subgroup string
	specCPUs bitset.Set

	progress  progress
	holds     bool
	partition string // a warning, if it lacks the partition that it should have
}

// progress is how far a container's cgroup has come towards its target.
type progress uint8

const (
	// observed is for a writer that changes nothing.
	observed progress = iota
	// unseen is for a container that has no cgroup on the host.
	unseen
	// pending is for a write that has yet to succeed, or that a parent cgroup overrules.
	pending
	done
)

// State returns that, and reads no file.
func (w *Writer) State() State {
	state := State{Repairs: w.repairs}
	polled := 0
	for _, e := range w.entries {
		if e.repairs.contested() {
			state.Contested++
			state.Warnings = append(state.Warnings,
				fmt.Sprintf("another writer keeps changing the cgroup %s; run `corral doctor` to find it", e.want.Cgroup.Dir))
		}
		if e.files.failure != nil {
			state.Failing++
			state.Warnings = append(state.Warnings, e.files.failure.Error())
		}
		if e.files.polled {
			polled++
		}
		if e.want.Kind == target.KindContainer && !e.want.LeftAlone && (e.want.Started || w.mode == observing) {
			state.Containers = append(state.Containers, w.stateOf(e))
		}
	}
	slices.Sort(state.Warnings)
	if polled > 0 {
		state.Warnings = append(state.Warnings,
			fmt.Sprintf("without inotify, %d cgroups are polled, which costs CPU time; %s", polled, inotifyAdvice))
	}
	if w.units.failure != nil {
		state.Warnings = append(state.Warnings, systemdWarning(w.units.failure))
	}
	return state
}

func systemdWarning(failure error) string {
	warning := "systemd is not told of changes, so a daemon-reload undoes them until corral repairs it: " + failure.Error()
	if systemd.Denied(failure) {
		warning += "; give corral an SELinux type that may manage units, and restart it"
	}
	return warning
}

func (w *Writer) stateOf(e *entry) ContainerState {
	t := &e.want
	state := ContainerState{ID: t.ID, fs: w.fs, subgroup: t.Subgroup, specCPUs: e.runtime.CPUs, holds: !t.Own.Empty()}
	if !t.Sandboxed {
		state.cgroup = t.Cgroup
	}
	if w.mode != observing {
		state.progress = w.progressOf(e)
		state.partition = w.partitionWarning(e)
	}
	return state
}

func (w *Writer) progressOf(e *entry) progress {
	pod := w.pod(e.parent)
	podPending := pod != nil && !pod.want.CPUs.Empty() && pod.queued
	switch {
	case e.files.levels == nil:
		return unseen
	case e.files.agreement != settled || e.want.Trimmed || podPending:
		return pending
	}
	return done
}

// A Check is what a container's cgroup shows.
type Check struct {
	// Current is where it runs, if the writer changes nothing.
	Current  bitset.Set
	Verified bool
	Warnings []string
}

// Check looks at the container's cgroup.
func (c *ContainerState) Check() Check {
	if c.progress == observed {
		return Check{Current: c.current()}
	}
	var check Check
	if c.partition != "" {
		check.Warnings = append(check.Warnings, c.partition)
	}
	// A sandboxed runtime may make a cgroup, and run the container elsewhere.
	if c.progress == unseen || c.progress == done && c.holds && c.fs.Empty(c.fs.Innermost(c.cgroup, c.subgroup)) {
		check.Warnings = append(check.Warnings, "unverified: corral sees no cgroup that it runs in, as with Kata or gVisor")
		return check
	}
	check.Verified = c.progress == done
	return check
}

// current returns the CPUs that a container really has, as far as can be known.
func (c *ContainerState) current() bitset.Set {
	if !c.fs.Exists(c.cgroup.Dir) {
		return c.specCPUs
	}
	dir := c.fs.Innermost(c.cgroup, c.subgroup)
	cpus, err := c.fs.List(dir, cgroup.CPUs+".effective")
	if err != nil {
		cpus, _ = c.fs.List(dir, cgroup.CPUs) // cgroup v1 has no such file, and no need of one
	}
	return cpus
}
