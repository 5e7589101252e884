// Package report defines what the probe prints: one JSON value a line.
package report

import "time"

// Placement is where a container finds itself.
type Placement struct {
	// Name tells the processes of one container apart.
	Name string `json:"name,omitempty"`
	// CPUs is the affinity of the container's main process.
	CPUs []int `json:"cpus"`
	// Env holds the CORRAL_* variables, and CPU-Pooler's.
	Env map[string]string `json:"env"`
}

// WakeDelay says how late a periodic worker woke up.
type WakeDelay struct {
	Samples int           `json:"samples"`
	Median  time.Duration `json:"median"`
	P99     time.Duration `json:"p99"`
}

// Start is what a container finds as its first act.
type Start struct {
	CPUs []int `json:"cpus"`
	// Policy and Priority are the kernel's numbers for the main thread's scheduling.
	Policy   uint32 `json:"policy"`
	Priority uint32 `json:"priority"`
	// Files holds the content of the files that were asked for, by path.
	Files map[string]string `json:"files"`
}

// Gap is the longest time between two readings of the clock by a worker that does nothing else.
type Gap struct {
	Longest time.Duration `json:"longest"`
}
