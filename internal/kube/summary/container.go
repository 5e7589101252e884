package summary

import (
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/status"
)

// Container is one that has exclusive CPUs, waits for its place, or could not restart.
// Its fields mean what those of status.Container do, but its CPUs leave out its pod's span.
type Container struct {
	status.Name
	PodUID        string     `json:"podUID"`
	Held          bool       `json:"held,omitempty"`
	Pool          string     `json:"pool"`
	CPUs          bitset.Set `json:"cpus"`
	ExclusiveCPUs bitset.Set `json:"exclusiveCPUs,omitzero"`
	Idle          bitset.Set `json:"idle,omitzero"`
	PodCPUs       bitset.Set `json:"podCPUs,omitzero"`
	NUMANodes     bitset.Set `json:"numaNodes,omitzero"`
	Mems          bitset.Set `json:"mems,omitzero"`
	Claims        []string   `json:"claims,omitempty"`
	Why           []string   `json:"why,omitempty"`
	Waiting       string     `json:"waiting,omitempty"`
	Warnings      []string   `json:"warnings,omitempty"`

	RestartRefusal *status.RestartRefusal `json:"restartRefusal,omitempty"`
}

// containersOf keeps a container of every grant, so the map is whole however many it leaves out.
func containersOf(report *status.Report) []Container {
	var containers []Container
	var shown bitset.Set
	others := 0
	for i := range report.Containers {
		c := &report.Containers[i]
		switch {
		case !c.Exclusive && c.Waiting == "" && c.RestartRefusal == nil:
			continue
		case !c.ExclusiveCPUs.Within(shown):
			shown = shown.Or(c.ExclusiveCPUs)
		case others == mostContainers:
			continue
		default:
			others++
		}
		containers = append(containers, containerOf(c))
	}
	return containers
}

func containerOf(c *status.Container) Container {
	return Container{
		Name:           c.FullName(),
		PodUID:         c.PodUID,
		Held:           c.State == status.Held,
		Pool:           c.Pool,
		CPUs:           c.SteadyCPUs(),
		ExclusiveCPUs:  c.ExclusiveCPUs,
		Idle:           c.Idle,
		PodCPUs:        c.PodCPUs,
		NUMANodes:      c.NUMANodes,
		Mems:           c.Mems,
		Claims:         c.Claims,
		Why:            c.Why,
		Waiting:        clip(c.Waiting),
		Warnings:       clipAll(c.Warnings),
		RestartRefusal: c.RestartRefusal,
	}
}

// Status returns the container as a report has it. Only one that is held has a state.
func (c Container) Status() status.Container {
	full := status.Container{
		Namespace:      c.Namespace,
		Pod:            c.Pod,
		Name:           c.Name.Name,
		PodUID:         c.PodUID,
		Pool:           c.Pool,
		CPUs:           c.CPUs,
		Exclusive:      !c.ExclusiveCPUs.Empty(),
		ExclusiveCPUs:  c.ExclusiveCPUs,
		Idle:           c.Idle,
		PodCPUs:        c.PodCPUs,
		NUMANodes:      c.NUMANodes,
		Mems:           c.Mems,
		Claims:         c.Claims,
		Why:            c.Why,
		Waiting:        c.Waiting,
		Warnings:       c.Warnings,
		RestartRefusal: c.RestartRefusal,
	}
	if c.Held {
		full.State = status.Held
	}
	return full
}
