package request

import (
	"slices"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/starter"
	"github.com/corral-nri/corral/internal/workload"
	"github.com/corral-nri/corral/topology"
)

// Launch is how a new container differs from its spec, beyond its cgroup.
type Launch struct {
	Variables []Variable
	Processes []Process // that replace its command, if any
	// StartedBy names what starts its processes, so that a second source can refuse to.
	StartedBy string
}

// Variable is one for a container's environment. An empty value clears what the pod's author has set.
type Variable struct {
	Name, Value string
	// IfUnset leaves a value of the pod's author alone.
	IfUnset bool
	// Lists stands for the Value of a variable whose CPUs have yet to be chosen.
	Lists CPUList
}

// A CPUList is a part of a container's CPUs. The zero value is none.
type CPUList uint8

// The parts.
const (
	OwnCPUs CPUList = iota + 1
	SharedCPUs
	HousekeepingCPUs
)

// FirstCore returns those of some CPUs that are on one core with the lowest.
func FirstCore(cpus bitset.Set, machine *topology.Machine) bitset.Set {
	lowest := cpus.First()
	for _, core := range machine.Cores {
		if core.Contains(lowest) {
			return bitset.From(core).And(cpus)
		}
	}
	return bitset.Set{}
}

// Environment returns the variables, now that a container has its own CPUs and those of a shared pool.
func (l *Launch) Environment(own, shared bitset.Set, machine *topology.Machine) []Variable {
	variables := slices.Clone(l.Variables)
	for i := range variables {
		switch v := &variables[i]; v.Lists {
		case OwnCPUs:
			v.Value = own.String()
		case SharedCPUs:
			v.Value = shared.String()
		case HousekeepingCPUs:
			v.Value = FirstCore(own, machine).String()
		}
	}
	return variables
}

// Process is a process whose CPUs may have yet to be chosen.
type Process struct {
	starter.Process
	Count int // of the container's exclusive CPUs, that it is to have to itself
}

// Pin deals out a grant core by core, so that processes share as few cores as they can.
func (l *Launch) Pin(granted bitset.Set, machine *topology.Machine) []starter.Process {
	if l.Processes == nil {
		return nil
	}
	var order []int
	for _, core := range machine.Cores {
		order = append(order, bitset.From(core).And(granted).List()...)
	}
	var pinned []starter.Process
	for _, p := range l.Processes {
		if count := min(p.Count, len(order)); count > 0 {
			p.CPUs = bitset.Of(order[:count]...)
			order = order[count:]
		}
		pinned = append(pinned, p.Process)
	}
	return pinned
}

// A Launcher is what one pod says to one source about the start of its containers.
type Launcher interface {
	// Launch adds the source's part for one container. An error refuses the container.
	Launch(Input, *Resolved, *Launch) error
}

// Launches is what a pod says about the start of its containers. It can be large, so a node does not keep it.
type Launches struct {
	launchers []Launcher
	err       error
}

// ReadLaunches parses that.
func (r Resolver) ReadLaunches(cfg *config.Config, pod *workload.Pod) Launches {
	var launches Launches
	for _, source := range r {
		if source.ReadLaunch == nil || !source.isOn(cfg) {
			continue
		}
		launcher, err := source.ReadLaunch(cfg, pod)
		if err != nil {
			return Launches{err: err}
		}
		if launcher != nil {
			launches.launchers = append(launches.launchers, launcher)
		}
	}
	return launches
}

// Of returns how to start one container. An error refuses it.
func (l Launches) Of(in Input, resolved *Resolved) (Launch, error) {
	var launch Launch
	for _, launcher := range l.launchers {
		if err := launcher.Launch(in, resolved, &launch); err != nil {
			return Launch{}, err
		}
	}
	return launch, l.err
}
