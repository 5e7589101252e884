package plan

import (
	"math"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/simulate/curve"
	"github.com/corral-nri/corral/internal/status"
)

// A Comparison is corral's scheduling beside the default spreading.
type Comparison struct {
	Mode status.Mode `json:"mode"`
	Outcome
	Spreading Outcome  `json:"spreading"`
	Warnings  []string `json:"warnings,omitempty"`
}

// CountWarnings includes those of the containers that corral's scheduling has placed.
func (c *Comparison) CountWarnings() int {
	count := len(c.Warnings)
	for i := range c.Containers {
		count += len(c.Containers[i].Warnings)
	}
	return count
}

// An Outcome is where one way of scheduling leaves the pods.
type Outcome struct {
	Machines   []Usage     `json:"machines"`
	Containers []Container `json:"containers"`
	Refusals   []Refusal   `json:"refusals"`
	Pods       PodCounts   `json:"pods"`

	Exclusive int `json:"exclusive"` // containers
	OneNode   int `json:"oneNode"`   // those of them on one NUMA node

	Watts         float64 `json:"watts"`
	WattsEmptyOff float64 `json:"wattsEmptyOff"` // without the machines that have no pod
}

// PodCounts has each pod once.
type PodCounts struct {
	Placed   int `json:"placed"`
	Refused  int `json:"refused"`  // by the node that it was sent to
	Unplaced int `json:"unplaced"` // sent nowhere
}

// Usage is what was sent to a machine, and its estimated power.
type Usage struct {
	Name              string  `json:"name"`
	CPUs              int     `json:"cpus"`
	Pods              int     `json:"pods"`
	RequestedMilliCPU int64   `json:"requestedMilliCPU"`
	Watts             float64 `json:"watts"`
}

// A Container is placed on a machine.
type Container struct {
	Machine string `json:"machine"`
	status.Container
}

// A Refusal is a machine's or, without one, the scheduler's.
type Refusal struct {
	Machine string `json:"machine,omitempty"`
	status.Refusal
}

// addPod counts a pod that was sent to a machine.
func (o *Outcome) addPod(machine string, refusals []status.Refusal) {
	if len(refusals) == 0 {
		o.Pods.Placed++
		return
	}
	o.Pods.Refused++
	for _, r := range refusals {
		o.Refusals = append(o.Refusals, Refusal{Machine: machine, Refusal: r})
	}
}

func (o *Outcome) addMachine(m *member, report *status.Report) {
	load := float64(loadOf(report)) / float64(1000*m.cpus())
	usage := Usage{
		Name:              m.Name,
		CPUs:              m.cpus(),
		Pods:              len(m.pods),
		RequestedMilliCPU: m.requestedMilliCPU,
		Watts:             tenths(curve.Static(m.cpus()).Watts(load)),
	}
	o.Machines = append(o.Machines, usage)
	o.Watts = tenths(o.Watts + usage.Watts)
	if usage.Pods > 0 {
		o.WattsEmptyOff = tenths(o.WattsEmptyOff + usage.Watts)
	}
	for _, c := range report.Containers {
		o.Containers = append(o.Containers, Container{Machine: m.Name, Container: c})
		if c.Exclusive {
			o.Exclusive++
		}
		if c.Exclusive && c.NUMANodes.Len() == 1 {
			o.OneNode++
		}
	}
}

// loadOf returns the thousandths of a CPU that the running containers hold, or request of a shared pool.
func loadOf(report *status.Report) int64 {
	var held bitset.Set
	for i := range report.Containers {
		if c := &report.Containers[i]; c.State != status.Held {
			held = held.Or(c.ExclusiveCPUs).Or(c.PodCPUs)
		}
	}
	load := 1000 * int64(held.Len())
	for _, p := range report.Pools {
		load += p.RequestedMilliCPU
	}
	return load
}

func tenths(watts float64) float64 { return math.Round(watts*10) / 10 }
