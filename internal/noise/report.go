// Package noise works out what else ran on a pod's CPUs, from the kernel's counters. It does no I/O.
package noise

import (
	"time"

	"github.com/corral-nri/corral/internal/base/bitset"
)

// Report is the JSON of `corral noise`.
type Report struct {
	Subject
	Duration time.Duration `json:"durationNs"`
	Samples  int           `json:"samples"`
	Time     Time          `json:"time"`
	// PodWaited is how long the pod's threads waited for a CPU, behind others or behind each other.
	PodWaited time.Duration `json:"podWaitedNs"`
	// UnattributedRuns is nil if the kernel does not count a CPU's runs.
	UnattributedRuns *uint64 `json:"unattributedRuns,omitempty"`

	Threads    []Intruder  `json:"threads"`    // the longest first
	Interrupts []Interrupt `json:"interrupts"` // the most frequent first
	Softirqs   []Interrupt `json:"softirqs"`   // likewise
	Tick       *Interrupt  `json:"tick,omitempty"`

	// Limits has a sentence for each thing that the watch could not see or avoid.
	Limits []string `json:"limits,omitempty"`
}

// Subject is the containers that are watched, and their CPUs.
type Subject struct {
	Namespace  string     `json:"namespace"`
	Pod        string     `json:"pod"`
	Containers []string   `json:"containers"`
	Pinned     bool       `json:"pinned"`
	CPUs       bitset.Set `json:"cpus"`
	Idle       bitset.Set `json:"idle,omitzero"`
}

// Watched returns the subject's CPUs with their idle siblings.
func (s Subject) Watched() bitset.Set { return s.CPUs.Or(s.Idle) }

// Time divides the time of the watched CPUs.
type Time struct {
	Total        time.Duration `json:"totalNs"`
	Pod          time.Duration `json:"podNs"`
	Others       time.Duration `json:"othersNs"`
	Idle         time.Duration `json:"idleNs"`
	Stolen       time.Duration `json:"stolenNs"` // by a hypervisor
	Unattributed time.Duration `json:"unattributedNs"`
	// Margin is how far Unattributed can be off, since the counters are coarse and are not read at one instant.
	Margin time.Duration `json:"marginNs"`
}

// Intruder is a thread that is not the subject's, and was seen on the watched CPUs.
type Intruder struct {
	TID     int        `json:"tid"`
	PID     int        `json:"pid"`
	Name    string     `json:"name"`
	Process string     `json:"process,omitempty"`
	Kind    Kind       `json:"kind"`
	Owner   Owner      `json:"owner,omitzero"`
	CPUs    bitset.Set `json:"cpus"`

	// These are from the samples in which it cannot have been on any other CPU.
	Runs uint64        `json:"runs"`
	Ran  time.Duration `json:"ranNs"`
	// These are from the samples in which it moved, so any part of them may have been elsewhere.
	MaybeRuns uint64        `json:"maybeRuns,omitempty"`
	MaybeRan  time.Duration `json:"maybeRanNs,omitempty"`

	Remedy Remedy `json:"remedy"`
}

// Interrupt is a row of /proc/interrupts or /proc/softirqs, as far as it rose on the watched CPUs.
type Interrupt struct {
	ID     string     `json:"id"`
	Name   string     `json:"name,omitempty"`
	CPUs   bitset.Set `json:"cpus"`
	Count  uint64     `json:"count"`
	Remedy Remedy     `json:"remedy"`
}

// Remedy is what removes some noise. With neither Key nor Boot, nothing does.
type Remedy struct {
	Key  string `json:"key,omitempty"`  // of a pool or a pod, with its value
	Boot string `json:"boot,omitempty"` // a parameter of the kernel
	// AlreadySet means that the noise came in spite of it.
	AlreadySet bool   `json:"alreadySet,omitempty"`
	Note       string `json:"note"`
}
